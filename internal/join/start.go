package join

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Between a meeting and its first rank, node 0 calls AwaitOthers and Start, and
// the others call Start. A node that cannot run calls Withdraw instead. A method
// that returns a Cause has told the other nodes, and has closed the group.

// AwaitOthers returns, at node 0, when all the others are in Start. Elsewhere it returns at once.
func (g *Group) AwaitOthers(ctx context.Context) *Cause {
	if g.Self != 0 {
		return nil
	}
	return g.awaitReady(ctx)
}

// Start returns when every node may start its ranks.
func (g *Group) Start(ctx context.Context) *Cause {
	if ctx.Err() != nil {
		return g.Cancel(ctx)
	}
	g.Send(ready{})
	if g.Self == 0 {
		return nil
	}
	return g.awaitReady(ctx)
}

// awaitReady waits for the nodes that this one is connected to, for as long as the meeting did.
func (g *Group) awaitReady(ctx context.Context) *Cause {
	awaited := map[int]bool{}
	for node, l := range g.links {
		if l != nil {
			awaited[node] = true
		}
	}
	late := func(waited time.Duration) *Cause {
		return g.Withdraw(causef(statusFailed, "%s joined, but did not get ready to start within the %v of -join-timeout",
			g.names(slices.Sorted(maps.Keys(awaited))), waited))
	}
	timeout, asked := after(g.timeout), false
	for len(awaited) > 0 {
		select {
		case <-ctx.Done():
			return g.Cancel(ctx)
		case <-timeout:
			if g.Self == 0 || asked {
				return late(g.timeout)
			}
			g.Send(giveUp{g.timeout, true})
			timeout, asked = time.After(ExplainTime), true
		case a := <-g.inbox:
			if a.from.cut {
				continue
			}
			switch m := a.message.(type) {
			case ready:
				delete(awaited, a.from.node.Number)
				continue
			case giveUp:
				if !m.Ready { // it was sent before its node got the welcome
					continue
				}
				return late(m.After)
			case refusal:
				if m.Cause.fits() {
					return g.Withdraw(&m.Cause)
				}
			}
			return g.Withdraw(g.cutOff(a))
		}
	}
	return nil
}

// Cancel is Withdraw, for the cause that has ended ctx.
func (g *Group) Cancel(ctx context.Context) *Cause { return g.Withdraw(causeOf(ctx)) }

// Withdraw tells the others why the job cannot start, closes the group, and returns c.
func (g *Group) Withdraw(c *Cause) *Cause {
	g.Send(refusal{*c})
	g.Close()
	return c
}
