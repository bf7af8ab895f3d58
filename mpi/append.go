package mpi

import (
	"cmp"
	"sync"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
)

// RecvAppend is [Recv] of a message of any length, which it appends to dst
// (MPI_Mprobe and MPI_Mrecv). On an error it returns dst as it was.
func RecvAppend[T any](c *Comm, dst []T, from, tag int) ([]T, Status, error) {
	var op p2p.Op
	op.Set("RecvAppend", from, tag, p2p.Receive)
	err := c.prepare(&op, layout.Bytes(dst[len(dst):cap(dst)]), layout.Elem[T]())
	return appendTo(dst, &op, err, func() (Status, error) { return c.recv(&op) })
}

// SendrecvAppend is [Sendrecv] that receives as [RecvAppend] does (MPI_Sendrecv
// with no limit on the count). src may lie in dst, or in its spare capacity.
func SendrecvAppend[T any](c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) ([]T, Status, error) {
	var in, out p2p.Op
	in.Set("SendrecvAppend", from, recvTag, p2p.Receive)
	out.Set("SendrecvAppend", to, sendTag, 0)
	err := cmp.Or(c.prepare(&in, layout.Bytes(dst[len(dst):cap(dst)]), layout.Elem[T]()), c.prepare(&out, layout.Bytes(src), layout.Elem[T]()))
	return appendTo(dst, &in, err, func() (Status, error) { return c.sendrecv(&in, &out, nil) })
}

// IrecvAppend starts a [RecvAppend] to *dst, which must not be used until the
// request is done (MPI_Irecv with no limit on the count).
func IrecvAppend[T any](c *Comm, dst *[]T, from, tag int) Request {
	var op p2p.Op
	op.Set("IrecvAppend", from, tag, p2p.Receive)
	op.Grower = (*core.Growing[T])(dst)
	if dst == nil {
		return failed(c.check(&op, errs.New(ErrArg, "dst is nil; pass the address of a slice")))
	}
	if err := c.prepare(&op, nil, layout.Elem[T]()); err != nil {
		return failed(err)
	}
	return Request(c.channel().Irecv(&op))
}

// tails are slice headers on the heap for a blocking receive to grow, so that the header
// of its caller can stay on the stack. They hold bytes, to serve every type; Go aligns
// the memory of a grown slice of bytes for any of them.
var tails = sync.Pool{New: func() any { return new(core.Growing[byte]) }}

// appendTo runs a receive that extends dst, unless err is the error in its arguments.
func appendTo[T any](dst []T, op *p2p.Op, err error, run func() (Status, error)) ([]T, Status, error) {
	if err != nil {
		return dst, noStatus(), err
	}
	tail, _ := tails.Get().(*core.Growing[byte])
	*tail = layout.Bytes(dst[:cap(dst)])[:len(layout.Bytes(dst))]
	op.Grower = tail
	status, err := run()
	if err == nil && status.Count > 0 {
		dst = layout.Elements[T]((*tail)[:cap(*tail)])[:len(dst)+status.Count]
	}
	*tail = nil
	tails.Put(tail)
	return dst, status, err
}
