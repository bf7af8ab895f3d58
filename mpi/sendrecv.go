package mpi

import (
	"cmp"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// Sendrecv sends and receives at once, so that a ring of them cannot deadlock
// (MPI_Sendrecv). dst may be src, or overlap it (MPI_Sendrecv_replace).
func Sendrecv[T any](c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) (Status, error) {
	var in, out p2p.Op
	in.Set("Sendrecv", from, recvTag, p2p.Receive)
	out.Set("Sendrecv", to, sendTag, 0)
	return c.sendrecv(&in, &out, cmp.Or(c.prepare(&in, layout.Bytes(dst), layout.Elem[T]()), c.prepare(&out, layout.Bytes(src), layout.Elem[T]())))
}

// sendrecv runs a receive and a send, unless err is the error in their arguments.
func (c *Comm) sendrecv(in, out *p2p.Op, err error) (Status, error) {
	if err != nil {
		return noStatus(), err
	}
	// The send goes first, as it is what the other side is waiting for.
	if c.channel().TrySend(out) {
		return c.recv(in)
	}
	if in.Rank != ProcNull && out.Rank != ProcNull && layout.Overlap(in.Buf.Span(), out.Buf.Span()) {
		packed := scratch.Get(out.Buf.Size())
		defer packed.Put()
		out.Buf.Pack(packed.Bytes, 0)
		out.Buf = layout.Dense(packed.Bytes, out.Buf.Item())
	}
	sent := c.channel().Isend(out)
	status, err := c.recv(in)
	_, sendErr := sent.Wait()
	return status, cmp.Or(err, sendErr)
}
