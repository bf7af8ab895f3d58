package mpi

import (
	"cmp"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// Sendrecv sends and receives at once, so that a ring of them cannot deadlock
// (MPI_Sendrecv). dst may be src, or overlap it (MPI_Sendrecv_replace).
func Sendrecv[T any](c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) (Status, error) {
	const call = "Sendrecv"
	if elem := layout.For[T](); elem != nil && c.exists() && c.addressable(from, recvTag, true) &&
		c.channel().TrySend(layout.Bytes(src), elem, len(src), to, sendTag) {
		return recv(c, call, dst, from, recvTag)
	}
	in, out := receiving(call, whole(dst), from, recvTag), sending(call, whole(src), to, sendTag)
	return c.exchange(&in, in.Buf.Span(), &out)
}

// exchange runs a receive, which may write anywhere in written, and a send. If
// either has a bad argument, neither starts.
func (c *Comm) exchange(in *operation, written []byte, out *operation) (Status, error) {
	if err := cmp.Or(c.check(in), c.check(out)); err != nil {
		return noStatus(), err
	}
	if in.Rank != ProcNull && out.Rank != ProcNull && layout.Overlap(written, out.Buf.Span()) {
		packed := scratch.Get(out.Buf.Size())
		defer packed.Put()
		out.Buf.Pack(packed.Bytes, 0)
		out.Buf = layout.Dense(packed.Bytes, out.Buf.Item())
	}
	// The send goes first, as it is what the other side is waiting for.
	sent := c.channel().Start(&out.Op)
	status, err := c.channel().Do(&in.Op)
	_, sendErr := sent.Wait()
	return Status(status), cmp.Or(err, sendErr)
}
