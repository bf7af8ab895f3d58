package mpi

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
)

// Every point-to-point call fills in a p2p.Op on its own stack, has it checked
// here, and hands it to the engine.

// prepare gives op its context and its buffer, a slice of elem, and returns the error in
// its arguments, if any. Wildcards, ProcNull and errors take the slower way, through
// check.
func (c *Comm) prepare(op *p2p.Op, mem []byte, elem *layout.Type) error {
	op.Buf.SetDense(mem, elem)
	if c.exists() && uint(op.Rank) < uint(c.channel().Size()) && uint(op.Tag) <= MaxTag && elem.Err() == nil {
		if ctx := c.core().Context(); ctx != nil {
			op.Ctx = ctx
		}
		return nil
	}
	return c.check(op, elem.Err())
}

// prepareView is prepare for a view.
func (c *Comm) prepareView(op *p2p.Op, v *View) error {
	op.Buf.Set(v.buffer())
	return c.check(op, v.err())
}

// check gives op its context, and returns the error in its arguments, if any. cause is
// the error that the caller has found in op's buffer, or nil.
func (c *Comm) check(op *p2p.Op, cause error) error {
	if !c.exists() {
		return c.explain(op.Call, errNoComm)
	}
	op.Ctx = c.core().Context()
	if cause == nil {
		cause = op.CheckAddress(c.Size())
	}
	if cause == nil {
		return nil
	}
	return op.Explain(c.Rank(), cause)
}

// failed returns the request of a call that was refused.
func failed(err error) Request { return Request(ch3.Failed(err)) }
