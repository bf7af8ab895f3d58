package join

import (
	"context"
	"errors"
	"time"
)

// recallPause comes before a node calls a node 0 that has hung up on it, and may be started again.
const recallPause = 100 * time.Millisecond

// errTimedOut ends the context of a caller whose Timeout has.
var errTimedOut = errors.New("timed out")

// call is the side of a meeting of any node but 0.
func (m *Meeting) call(ctx context.Context, timeout <-chan time.Time) (*Group, *Cause) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-timeout:
			cancel(errTimedOut)
		case <-ctx.Done():
		}
	}()
	for {
		conn, err := m.Network.Call(ctx)
		if err == nil {
			var g *Group
			if g, err = m.attend(ctx, conn); err == nil {
				return g, nil
			}
		}
		if cause, ok := errors.AsType[*Cause](err); ok {
			return nil, cause
		}
		select {
		case <-time.After(recallPause):
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), errTimedOut) {
				return nil, causef(statusFailed, "node 0 did not join within the %v of -join-timeout: %v", m.Timeout, err)
			}
			return nil, causeOf(ctx)
		}
	}
}

// attend says hello, and waits for the welcome. Its error is a *Cause, unless it is worth calling again.
func (m *Meeting) attend(ctx context.Context, conn Conn) (*Group, error) {
	g := m.newGroup(1)
	g.addLink(newLink(conn))
	g.Send(hello{protocol, m.Self})
	ended := ctx.Done()
	var patience <-chan time.Time
	for {
		select {
		case <-ended:
			if !errors.Is(context.Cause(ctx), errTimedOut) {
				return nil, g.Withdraw(causeOf(ctx))
			}
			g.Send(giveUp{After: m.Timeout})
			ended, patience = nil, time.After(ExplainTime)
		case <-patience:
			g.Close()
			return nil, errors.New("it does not answer")
		case a := <-g.inbox:
			switch message := a.message.(type) {
			case nil:
				g.Close()
				return nil, a.err
			case ping:
				g.Send(pong{time.Now().UnixNano()})
				continue
			case clock:
				g.ClockAhead = message.Ahead
				continue
			case welcome:
				if message.Job.fits(&m.Self) {
					g.Job = message.Job
					return g, nil
				}
			case refusal:
				if message.Cause.fits() {
					g.Close()
					return nil, &message.Cause
				}
			}
			return nil, g.Withdraw(g.cutOff(a))
		}
	}
}
