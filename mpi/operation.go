package mpi

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// Every point-to-point call fills in a ch3.Op on its own stack, has it checked
// here, and hands it to the engine.

// prepare gives op its buffer, a slice of elem, and returns the error in its arguments, if any.
func (c *Comm) prepare(op *ch3.Op, mem []byte, elem *layout.Type) error {
	op.Buf.SetDense(mem, elem)
	if c != nil && uint(op.Rank) < uint(c.channel().Size()) && uint(op.Tag) <= MaxTag && elem.Err() == nil {
		return nil
	}
	return c.check(op, elem.Err())
}

// prepareView is prepare for a view.
func (c *Comm) prepareView(op *ch3.Op, v *View) error {
	op.Buf.Set(v.buffer())
	return c.check(op, v.err())
}

// check returns the error in op's arguments, if any. cause is that in its buffer.
func (c *Comm) check(op *ch3.Op, cause error) error {
	switch receive := op.Mode&ch3.Receive != 0; {
	case !c.exists():
		return c.explain(op.Call, errNoComm)
	case cause != nil:
	case uint(op.Rank) >= uint(c.Size()) && op.Rank != ProcNull && (!receive || op.Rank != AnySource):
		cause = errs.New(ErrArg, "rank %d is not in this communicator, whose ranks are 0 to %d; use ProcNull for nobody", op.Rank, c.Size()-1)
	case uint(op.Tag) > MaxTag && (!receive || op.Tag != AnyTag):
		cause = errs.New(ErrArg, "tag %d is not in 0 to %d", op.Tag, MaxTag)
	default:
		return nil
	}
	return op.Explain(c.Rank(), cause)
}

// failed returns the request of a call that was refused.
func failed(err error) Request { return Request(ch3.Failed(err)) }
