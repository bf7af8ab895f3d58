package mpi

import (
	"slices"
	"sync"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// RecvAppend is [Recv] of a message of any length, which it appends to dst
// (MPI_Mprobe and MPI_Mrecv). On an error it returns dst as it was.
func RecvAppend[T any](c *Comm, dst []T, from, tag int) ([]T, Status, error) {
	if elem := layout.For[T](); elem != nil && c.exists() {
		if n, got := c.channel().TryRecv(layout.Bytes(dst[len(dst):cap(dst)]), elem, 0, from, tag); got {
			count := layout.Count[T](n)
			return dst[:len(dst)+count], Status{from, tag, count, n}, nil
		}
	}
	op := receiving("RecvAppend", whole[T](nil), from, tag)
	return appendTo(dst, &op, func() (Status, error) { return c.do(&op) })
}

// SendrecvAppend is [Sendrecv] that receives as [RecvAppend] does (MPI_Sendrecv
// with no limit on the count). src may lie in dst, or in its spare capacity.
func SendrecvAppend[T any](c *Comm, dst []T, from, recvTag int, src []T, to, sendTag int) ([]T, Status, error) {
	const call = "SendrecvAppend"
	in, out := receiving(call, whole(dst[len(dst):cap(dst)]), from, recvTag), sending(call, whole(src), to, sendTag)
	return appendTo(dst, &in, func() (Status, error) { return c.exchange(&in, in.Buf.Span(), &out) })
}

// IrecvAppend starts a [RecvAppend] to *dst, which must not be used until the
// request is done (MPI_Irecv with no limit on the count).
func IrecvAppend[T any](c *Comm, dst *[]T, from, tag int) Request {
	op := receiving("IrecvAppend", whole[T](nil), from, tag)
	if dst == nil {
		op.err = errs.New(ErrArg, "dst is nil; pass the address of a slice")
	}
	op.Grower = (*growing[T])(dst)
	return c.start(&op)
}

// growing is a slice that a receive extends in place.
type growing[T any] []T

func (g *growing[T]) Grow(n int) []byte {
	had, count := len(*g), layout.Count[T](n)
	*g = slices.Grow(*g, count)[:had+count]
	return layout.Bytes((*g)[had:])
}

// tails lend a blocking receive a slice header on the heap, so that its
// caller's own can stay on the stack. They hold bytes, to serve every type; Go
// aligns the memory of a grown slice of bytes for any of them.
var tails = sync.Pool{New: func() any { return new(growing[byte]) }}

// appendTo runs a receive that extends dst.
func appendTo[T any](dst []T, op *operation, run func() (Status, error)) ([]T, Status, error) {
	tail, _ := tails.Get().(*growing[byte])
	if op.err == nil {
		*tail = layout.Bytes(dst[:cap(dst)])[:len(layout.Bytes(dst))]
	}
	op.Grower = tail
	status, err := run()
	if err == nil && status.Count > 0 {
		dst = layout.Elements[T]((*tail)[:cap(*tail)])[:len(dst)+status.Count]
	}
	*tail = nil
	tails.Put(tail)
	return dst, status, err
}
