package mpi

import (
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// Send sends src to the rank to, and returns once src may be changed (MPI_Send).
//
// A message of over 1 KiB may wait for its receive, so two ranks that both send first
// can deadlock; use [Sendrecv] or [Isend] there. A shorter one waits only if the
// receiver is stopped, or already holds too many messages that it has not received.
func Send[T any](c *Comm, src []T, to, tag int) error {
	var op p2p.Op
	op.Set("Send", to, tag, 0)
	if err := c.prepare(&op, layout.Bytes(src), layout.Elem[T]()); err != nil {
		return err
	}
	return c.channel().Send(&op)
}

// Ssend is [Send] that returns only once the receive has matched (MPI_Ssend).
func Ssend[T any](c *Comm, src []T, to, tag int) error {
	var op p2p.Op
	op.Set("Ssend", to, tag, p2p.Synchronous)
	if err := c.prepare(&op, layout.Bytes(src), layout.Elem[T]()); err != nil {
		return err
	}
	return c.channel().Send(&op)
}

// Bsend is [Send] that never waits for the receiver (MPI_Bsend). It copies src
// if the message cannot leave at once, and needs no buffer to be attached.
func Bsend[T any](c *Comm, src []T, to, tag int) error {
	var op p2p.Op
	op.Set("Bsend", to, tag, p2p.Buffered)
	if err := c.prepare(&op, layout.Bytes(src), layout.Elem[T]()); err != nil {
		return err
	}
	return c.channel().Detach(&op)
}

// SendValue is [Send] of one value (MPI_Send with a count of 1).
func SendValue[T any](c *Comm, v T, to, tag int) error {
	var op p2p.Op
	op.Set("SendValue", to, tag, 0)
	if err := c.prepare(&op, nil, layout.Elem[T]()); err != nil {
		return err
	}
	// The engine may keep the memory, which would move v to the heap.
	held := scratch.Get(op.Buf.Item().Size())
	copy(held.Bytes, layout.BytesOf(&v))
	op.Buf.SetDense(held.Bytes, op.Buf.Item())
	err := c.channel().Send(&op)
	held.Put()
	return err
}

// Isend starts a [Send] (MPI_Isend). src must not change until the request is done.
func Isend[T any](c *Comm, src []T, to, tag int) Request {
	var op p2p.Op
	op.Set("Isend", to, tag, 0)
	if err := c.prepare(&op, layout.Bytes(src), layout.Elem[T]()); err != nil {
		return failed(err)
	}
	return Request(c.channel().Isend(&op))
}

// Issend starts an [Ssend] (MPI_Issend). src must not change until the request is done.
func Issend[T any](c *Comm, src []T, to, tag int) Request {
	var op p2p.Op
	op.Set("Issend", to, tag, p2p.Synchronous)
	if err := c.prepare(&op, layout.Bytes(src), layout.Elem[T]()); err != nil {
		return failed(err)
	}
	return Request(c.channel().Isend(&op))
}
