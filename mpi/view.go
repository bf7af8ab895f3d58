package mpi

import (
	"cmp"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/internal/layout"
)

// A View selects elements of a slice, which need not be next to each other: it is a
// buffer, a count and an MPI_Datatype in one. Make one with [Whole], [Strided], [Picked]
// or [Typed]. It refers to the slice, and holds no copy of the elements. The zero View
// is empty.
//
// A view that does not fit its slice is still returned, and the call that uses it gives
// the error.
type View layout.View

func newView(buf layout.Buffer, err error) View { return View(layout.NewView(buf, err)) }

func (v *View) buffer() *layout.Buffer { return (*layout.View)(v).Buffer() }

func (v *View) err() error { return (*layout.View)(v).Err() }

// Whole returns the view of all of buf (a buffer with a predefined MPI_Datatype).
func Whole[T any](buf []T) View {
	elem := layout.For[T]()
	if elem == nil {
		return newView(layout.Buffer{}, layout.PointerError[T]())
	}
	return newView(layout.Dense(layout.Bytes(buf), elem), nil)
}

// Strided returns the view of count blocks of block elements each, whose starts are
// stride elements apart (MPI_Type_vector). buf needs (count-1)*stride+block elements.
// Status.Count is in elements. Column j of a row-major matrix is
//
//	mpi.Strided(matrix[j:], rows, 1, cols)
func Strided[T any](buf []T, count, block, stride int) View {
	v := Whole(buf)
	if v.err() == nil {
		return newView(layout.Strided(v.buffer().Span(), v.buffer().Item(), count, block, stride))
	}
	return v
}

// Picked returns the view of buf's elements at those indices, in that order
// (MPI_Type_create_indexed_block). It copies indices. An index may repeat: a send
// reads its element again, and in a receive the later value stays. Status.Count is
// in elements.
func Picked[T any](buf []T, indices []int) View {
	v := Whole(buf)
	if v.err() == nil {
		return newView(layout.Picked(v.buffer().Span(), len(buf), v.buffer().Item(), indices))
	}
	return v
}

// Typed returns the view of count items of t, whose offset 0 is the start of buf (a
// buffer with a derived MPI_Datatype). Sender and receiver are matched by the basic
// types in t, whatever T is. Status.Count is in whole items of t.
func Typed[T any](buf []T, count int, t *datatype.Type) View {
	v := Whole(buf)
	if v.err() == nil {
		return newView(layout.Typed(v.buffer().Span(), count, (*layout.Type)(t)))
	}
	return v
}

// SendView is [Send] of a view (MPI_Send with a derived datatype).
func SendView(c *Comm, src View, to, tag int) error {
	var op p2p.Op
	op.Set("SendView", to, tag, 0)
	if err := c.prepareView(&op, &src); err != nil {
		return err
	}
	return c.channel().Send(&op)
}

// RecvView is [Recv] into a view (MPI_Recv with a derived datatype). It writes
// nothing in the view's gaps.
func RecvView(c *Comm, dst View, from, tag int) (Status, error) {
	var op p2p.Op
	op.Set("RecvView", from, tag, p2p.Receive)
	if err := c.prepareView(&op, &dst); err != nil {
		return noStatus(), err
	}
	return c.recv(&op)
}

// SendrecvView is [Sendrecv] of views (MPI_Sendrecv with derived datatypes). dst and src
// may overlap or interleave, in which case src may be copied first.
func SendrecvView(c *Comm, dst View, from, recvTag int, src View, to, sendTag int) (Status, error) {
	var in, out p2p.Op
	in.Set("SendrecvView", from, recvTag, p2p.Receive)
	out.Set("SendrecvView", to, sendTag, 0)
	return c.sendrecv(&in, &out, cmp.Or(c.prepareView(&in, &dst), c.prepareView(&out, &src)))
}

// IsendView starts a [SendView] (MPI_Isend with a derived datatype).
func IsendView(c *Comm, src View, to, tag int) Request {
	var op p2p.Op
	op.Set("IsendView", to, tag, 0)
	if err := c.prepareView(&op, &src); err != nil {
		return failed(err)
	}
	return Request(c.channel().Isend(&op))
}

// IrecvView starts a [RecvView] (MPI_Irecv with a derived datatype).
func IrecvView(c *Comm, dst View, from, tag int) Request {
	var op p2p.Op
	op.Set("IrecvView", from, tag, p2p.Receive)
	if err := c.prepareView(&op, &dst); err != nil {
		return failed(err)
	}
	return Request(c.channel().Irecv(&op))
}
