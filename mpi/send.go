package mpi

import (
	"bytes"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// Send sends src to a rank, and returns once src may be changed (MPI_Send). It
// may wait for the receiver; up to 1 KiB, it waits only for flow control.
func Send[T any](c *Comm, src []T, to, tag int) error {
	if elem := layout.For[T](); elem != nil && c.exists() && c.channel().TrySend(layout.Bytes(src), elem, len(src), to, tag) {
		return nil
	}
	return c.send("Send", whole(src), to, tag, 0)
}

// Ssend is [Send] that returns only once the receive has matched (MPI_Ssend).
func Ssend[T any](c *Comm, src []T, to, tag int) error {
	return c.send("Ssend", whole(src), to, tag, ch3.Synchronous)
}

func (c *Comm) send(call string, src View, to, tag int, mode ch3.Mode) error {
	op := sending(call, src, to, tag)
	op.Mode = mode
	_, err := c.do(&op)
	return err
}

// Bsend is [Send] that never waits for the receiver (MPI_Bsend). It copies src
// if the message cannot leave at once, and needs no buffer to be attached.
func Bsend[T any](c *Comm, src []T, to, tag int) error {
	op := sending("Bsend", whole(src), to, tag)
	if err := c.check(&op); err != nil {
		return err
	}
	mem, elem := layout.Bytes(src), op.Buf.Item()
	if c.channel().TrySend(mem, elem, len(src), to, tag) {
		return nil
	}
	op.Buf = layout.Dense(bytes.Clone(mem), elem)
	return c.channel().Detach(&op.Op)
}

// SendValue is [Send] of one value (MPI_Send with a count of 1).
func SendValue[T any](c *Comm, v T, to, tag int) error {
	const call = "SendValue"
	elem := layout.For[T]()
	if elem == nil {
		return c.send(call, whole[T](nil), to, tag, 0)
	}
	if c.exists() && c.channel().TrySend(layout.BytesOf(&v), elem, 1, to, tag) {
		return nil
	}
	// The engine may keep the memory, which would move v to the heap.
	held := scratch.Get(elem.Size())
	defer held.Put()
	copy(held.Bytes, layout.BytesOf(&v))
	return c.send(call, newView(layout.Dense(held.Bytes, elem), nil), to, tag, 0)
}

// Isend starts a [Send] (MPI_Isend). src must not change until the request is done.
func Isend[T any](c *Comm, src []T, to, tag int) Request {
	if elem := layout.For[T](); elem != nil && c.exists() {
		if r, sent := c.channel().TryIsend(layout.Bytes(src), elem, len(src), to, tag); sent {
			return Request(r)
		}
	}
	op := sending("Isend", whole(src), to, tag)
	return c.start(&op)
}

// Issend starts an [Ssend] (MPI_Issend). src must not change until the request is done.
func Issend[T any](c *Comm, src []T, to, tag int) Request {
	op := sending("Issend", whole(src), to, tag)
	op.Mode = ch3.Synchronous
	return c.start(&op)
}
