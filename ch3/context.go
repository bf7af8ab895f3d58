package ch3

import (
	"cmp"
	"context"

	"github.com/nempi/nempi/progress"
)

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
