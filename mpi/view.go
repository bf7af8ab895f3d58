package mpi

import (
	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/internal/layout"
)

// A View is part of a slice: a buffer, a count and an MPI_Datatype in one. It is
// packed straight into the transport, with no copy of its own. It is checked
// against the slice's length when it is made, and an error comes out of the
// call that uses it. The zero View is empty.
type View layout.View

func newView(buf layout.Buffer, err error) View { return View(layout.NewView(buf, err)) }

func (v *View) buffer() *layout.Buffer { return (*layout.View)(v).Buffer() }

func (v *View) err() error { return (*layout.View)(v).Err() }

// Strided returns the view of count blocks of block elements, which start
// stride elements apart (MPI_Type_vector). buf needs (count-1)*stride+block
// elements. Status.Count is in elements.
func Strided[T any](buf []T, count, block, stride int) View {
	v := whole(buf)
	if v.err() == nil {
		return newView(layout.Strided(v.buffer().Span(), v.buffer().Item(), count, block, stride))
	}
	return v
}

// Typed returns the view of count items of t, whose offset 0 is the start of
// buf. The view's kinds are those of t, whatever T is. Status.Count is in whole
// items of t. It stands for a buffer, a count and an MPI_Datatype as arguments.
func Typed[T any](buf []T, count int, t *datatype.Type) View {
	v := whole(buf)
	if v.err() == nil {
		return newView(layout.Typed(v.buffer().Span(), count, (*layout.Type)(t)))
	}
	return v
}

// SendView is [Send] of a view (MPI_Send with a derived datatype).
func SendView(c *Comm, src View, to, tag int) error {
	if c.exists() && c.trySendView(&src, to, tag) {
		return nil
	}
	return c.send("SendView", src, to, tag, 0)
}

func (c *Comm) trySendView(src *View, to, tag int) bool {
	mem, dense := src.buffer().Contiguous()
	item := src.buffer().Item()
	return dense && src.err() == nil && c.channel().TrySend(mem, item, len(mem)/max(item.Size(), 1), to, tag)
}

// RecvView is [Recv] into a view (MPI_Recv with a derived datatype). It writes
// nothing in the view's gaps.
func RecvView(c *Comm, dst View, from, tag int) (Status, error) {
	return c.recvView("RecvView", &dst, from, tag)
}

func (c *Comm) recvView(call string, dst *View, from, tag int) (Status, error) {
	if mem, dense := dst.buffer().Contiguous(); dense && dst.err() == nil && c.exists() {
		item := dst.buffer().Item()
		if n, got := c.channel().TryRecv(mem, item, 0, from, tag); got {
			return Status{from, tag, n / max(item.Size(), 1), n}, nil
		}
	}
	op := receiving(call, *dst, from, tag)
	return c.do(&op)
}

// SendrecvView is [Sendrecv] of views (MPI_Sendrecv with derived datatypes). If
// the stretches of memory that the two lie in overlap, src is packed first.
func SendrecvView(c *Comm, dst View, from, recvTag int, src View, to, sendTag int) (Status, error) {
	const call = "SendrecvView"
	if c.exists() && dst.err() == nil && c.addressable(from, recvTag, true) && c.trySendView(&src, to, sendTag) {
		return c.recvView(call, &dst, from, recvTag)
	}
	in, out := receiving(call, dst, from, recvTag), sending(call, src, to, sendTag)
	return c.exchange(&in, dst.buffer().Span(), &out)
}

// IsendView starts a [SendView] (MPI_Isend with a derived datatype).
func IsendView(c *Comm, src View, to, tag int) Request {
	op := sending("IsendView", src, to, tag)
	return c.start(&op)
}

// IrecvView starts a [RecvView] (MPI_Irecv with a derived datatype).
func IrecvView(c *Comm, dst View, from, tag int) Request {
	op := receiving("IrecvView", dst, from, tag)
	return c.start(&op)
}
