package ch3

import (
	"cmp"
	"context"

	"github.com/nempi/nempi/progress"
)

// Await polls until cond holds. It fails if the channel refuses operations first.
func (c *Channel) Await(cond progress.Condition) error {
	e := c.engine
	e.loop.Lock()
	err := e.until(cond, c)
	e.uncork()
	e.loop.Unlock()
	return err
}

func (e *Engine) until(cond progress.Condition, c *Channel) error {
	w := e.loop.NewWaiter()
	w.Condition, w.Subject = cond, c
	var err error
	for !cond.Holds() {
		if err = c.refusal(); err != nil {
			break
		}
		e.block(w, "", c)
	}
	e.loop.Recycle(w)
	return err
}

// AwaitContext is Await that also ends with ctx, and then returns its error. A
// wait that ctx can end is never taken for a deadlock.
func (c *Channel) AwaitContext(ctx context.Context, cond progress.Condition) error {
	if ctx.Done() == nil {
		return c.Await(cond)
	}
	e := c.engine
	e.loop.Lock()
	defer e.loop.Unlock()
	w := e.loop.NewWaiter()
	defer e.loop.Recycle(w)
	w.Condition = cond
	for !cond.Holds() {
		if err := cmp.Or(c.refusal(), ctx.Err()); err != nil {
			return err
		}
		e.awaitOrEnd(ctx, w)
	}
	return nil
}
