package mpi

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// A Status describes a message (MPI_Status).
type Status struct {
	Source, Tag int
	Count       int // elements received; from a probe, elements as the sender counted them
	Bytes       int
}

func noStatus() Status { return Status(ch3.NoStatus()) }

// CountOf returns how many Ts the message fills (MPI_Get_count). It is Undefined
// if the message would end inside a T, or T holds pointers.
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

// Recv waits for a message, and puts it at the start of dst (MPI_Recv). from may
// be AnySource, and tag AnyTag. A message longer than dst fills it, and gives
// [ErrTruncated].
func Recv[T any](c *Comm, dst []T, from, tag int) (Status, error) {
	return recv(c, "Recv", dst, from, tag)
}

func recv[T any](c *Comm, call string, dst []T, from, tag int) (Status, error) {
	if elem := layout.For[T](); elem != nil && c.exists() {
		if n, got := c.channel().TryRecv(layout.Bytes(dst), elem, 0, from, tag); got {
			return Status{from, tag, layout.Count[T](n), n}, nil
		}
	}
	op := receiving(call, whole(dst), from, tag)
	return c.do(&op)
}

// RecvValue is [Recv] of exactly one value (MPI_Recv with a count of 1). An
// empty message gives [ErrTypeMismatch]; ProcNull gives the zero value.
func RecvValue[T any](c *Comm, from, tag int) (T, Status, error) {
	var v T
	op, elem := receiving("RecvValue", whole[T](nil), from, tag), layout.For[T]()
	if elem == nil || !c.exists() {
		return v, noStatus(), c.check(&op)
	}
	if n, got := c.channel().TryRecv(layout.BytesOf(&v), elem, elem.Size(), from, tag); got {
		return v, Status{from, tag, layout.Count[T](n), n}, nil
	}
	// The engine may keep the memory, which would move v to the heap.
	held := scratch.Get(elem.Size())
	defer held.Put()
	op.Buf, op.Mode = layout.Dense(held.Bytes, elem), ch3.Receive|ch3.NonEmpty
	status, err := c.do(&op)
	copy(layout.BytesOf(&v), held.Bytes[:status.Bytes])
	return v, status, err
}

// Irecv starts a [Recv] (MPI_Irecv). dst must not be used until the request is done.
func Irecv[T any](c *Comm, dst []T, from, tag int) Request {
	if elem := layout.For[T](); elem != nil && c.exists() {
		if r, started := c.channel().TryIrecv("Irecv", layout.Bytes(dst), elem, from, tag); started {
			return Request(r)
		}
	}
	op := receiving("Irecv", whole(dst), from, tag)
	return c.start(&op)
}
