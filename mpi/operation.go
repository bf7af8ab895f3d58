package mpi

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// An operation is a send or a receive as the program asked for it. Every
// point-to-point call that cannot take a fast path becomes one.
type operation struct {
	ch3.Op
	err error // in the buffer
}

// whole returns the view of all of s.
func whole[T any](s []T) View {
	elem := layout.For[T]()
	if elem == nil {
		return newView(layout.Buffer{}, layout.PointerError[T]())
	}
	return newView(layout.Dense(layout.Bytes(s), elem), nil)
}

func sending(call string, src View, to, tag int) operation {
	return operation{ch3.Op{Call: call, Buf: *src.buffer(), Rank: to, Tag: tag}, src.err()}
}

func receiving(call string, dst View, from, tag int) operation {
	return operation{ch3.Op{Call: call, Buf: *dst.buffer(), Rank: from, Tag: tag, Mode: ch3.Receive}, dst.err()}
}

// check returns the error in op's arguments, if any.
func (c *Comm) check(op *operation) error {
	if !c.exists() {
		return c.explain(op.Call, errNoComm)
	}
	if op.err == nil && c.addressable(op.Rank, op.Tag, op.Mode&ch3.Receive != 0) {
		return nil
	}
	return op.Explain(c.Rank(), c.fault(op))
}

func (c *Comm) addressable(rank, tag int, receive bool) bool {
	return c.hasRank(rank, receive) && (uint(tag) <= MaxTag || receive && tag == AnyTag)
}

func (c *Comm) hasRank(rank int, receive bool) bool {
	return uint(rank) < uint(c.Size()) || rank == ProcNull || receive && rank == AnySource
}

func (c *Comm) fault(op *operation) error {
	switch {
	case op.err != nil:
		return op.err
	case !c.hasRank(op.Rank, op.Mode&ch3.Receive != 0):
		return errs.New(ErrArg, "rank %d is not in this communicator, whose ranks are 0 to %d; use ProcNull for nobody", op.Rank, c.Size()-1)
	}
	return errs.New(ErrArg, "tag %d is not in 0 to %d", op.Tag, MaxTag)
}

// do runs op to its end.
func (c *Comm) do(op *operation) (Status, error) {
	if err := c.check(op); err != nil {
		return noStatus(), err
	}
	status, err := c.channel().Do(&op.Op)
	return Status(status), err
}

// start begins op.
func (c *Comm) start(op *operation) Request {
	if err := c.check(op); err != nil {
		return Request(ch3.Failed(err))
	}
	return Request(c.channel().Start(&op.Op))
}
