package mpi

import (
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// A Status describes a message that was received or probed (MPI_Status).
type Status struct {
	Source, Tag int // the sender's rank, and the tag that it gave
	Count       int // elements received; after a probe, elements of the sender's type
	Bytes       int // the same length, in bytes
}

func noStatus() Status { return Status(p2p.NoStatus()) }

// CountOf returns how many elements of type T the message holds (MPI_Get_count). It is
// [Undefined] if that is not a whole number, or if T holds pointers.
func CountOf[T any](s Status) int {
	switch elem := layout.For[T](); {
	case elem != nil && s.Bytes == 0:
		return 0
	case elem == nil || elem.Size() == 0 || s.Bytes%elem.Size() != 0:
		return Undefined
	default:
		return s.Bytes / elem.Size()
	}
}

// Recv waits for a message from that rank with that tag, and puts it at the start of dst
// (MPI_Recv). from may be [AnySource], and tag [AnyTag]. A shorter message leaves the
// rest of dst alone. A longer one fills dst, and gives [ErrTruncated].
func Recv[T any](c *Comm, dst []T, from, tag int) (Status, error) {
	var op p2p.Op
	op.Set("Recv", from, tag, p2p.Receive)
	if err := c.prepare(&op, layout.Bytes(dst), layout.Elem[T]()); err != nil {
		return noStatus(), err
	}
	return c.recv(&op)
}

func (c *Comm) recv(op *p2p.Op) (status Status, err error) {
	err = c.channel().Recv(op, (*p2p.Status)(&status))
	return status, err
}

// RecvValue is [Recv] of exactly one value (MPI_Recv with a count of 1). An
// empty message gives [ErrTypeMismatch]; ProcNull gives the zero value.
func RecvValue[T any](c *Comm, from, tag int) (T, Status, error) {
	var v T
	var op p2p.Op
	op.Set("RecvValue", from, tag, p2p.Receive|p2p.NonEmpty)
	if err := c.prepare(&op, nil, layout.Elem[T]()); err != nil {
		return v, noStatus(), err
	}
	// The engine may keep the memory, which would move v to the heap.
	held := scratch.Get(op.Buf.Item().Size())
	op.Buf.SetDense(held.Bytes, op.Buf.Item())
	status, err := c.recv(&op)
	copy(layout.BytesOf(&v), held.Bytes[:status.Bytes])
	held.Put()
	return v, status, err
}

// Irecv starts a [Recv] (MPI_Irecv). dst must not be used until the request is done.
func Irecv[T any](c *Comm, dst []T, from, tag int) Request {
	var op p2p.Op
	op.Set("Irecv", from, tag, p2p.Receive)
	if err := c.prepare(&op, layout.Bytes(dst), layout.Elem[T]()); err != nil {
		return failed(err)
	}
	return Request(c.channel().Irecv(&op))
}
