package ch3

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/progress"
)

// wait is the loop's Await, for the named call on c. Either may be unknown.
func (e *Engine) wait(ctx context.Context, g *progress.Goal, call string, c *Channel) error {
	if e.observer == nil || g.Role == progress.Server {
		return e.loop.Await(ctx, g)
	}
	e.observer.WaitBegins(c, call)
	defer e.observer.WaitEnds()
	return e.loop.Await(ctx, g)
}

// await returns once a pending request is complete. The caller goes on to wait for others, up to last.
func (e *Engine) await(h, last Request) {
	r := h.request()
	if r.stage == stageGeneralized {
		e.report(r)
		r.owner.Await(h)
		return
	}
	// It has no RunningElsewhere: in an exchange of many requests, the ranks that share this core have work too.
	g := progress.Goal{Reached: func() bool { return !h.Pending() }, Enlist: func(w *progress.Waiter) { e.need(r, w) }}
	if r.op.Mode&p2p.Standing != 0 {
		g.Role = progress.Server
	}
	e.requests.awaited = last
	_ = e.wait(context.Background(), &g, r.op.Call, r.channel)
	e.requests.awaited = Request{}
}

// watch has w signalled when r completes.
func (r *request) watch(w *progress.Waiter) {
	r.waiters, r.watched = append(r.waiters, w), true
	w.MayEnd = w.MayEnd || r.binding != nil
}

// need is watch for a goroutine that waits for r alone. It ends r if only an absent rank could complete it.
func (e *Engine) need(r *request, w *progress.Waiter) {
	r.watch(w)
	r = r.proxy()
	if r != nil {
		r.needed, r.watched = true, true
		e.review(r)
	}
}

// proxy returns the send, receive or probe that decides whether a pending request
// can end. It is nil for a generalized one that decides that itself.
func (r *request) proxy() *request {
	if r.stage != stageGeneralized {
		return r
	}
	if h := r.owner.Proxy(); h.Pending() {
		return h.request()
	}
	return nil
}

func (r *request) unwatch(w *progress.Waiter) {
	r.waiters = slices.DeleteFunc(r.waiters, func(other *progress.Waiter) bool { return other == w })
}

// finish waits for a request, and spends it.
func (e *Engine) finish(h Request) (p2p.Status, error) {
	if h.Pending() {
		e.await(h, h)
	}
	if !h.complete() { // another goroutine's copy was first
		return p2p.NoStatus(), nil
	}
	r := h.request()
	err := e.spend(r)
	return r.status, err
}

// Wait returns the outcome of the operation, once it has one, and spends it.
func (h Request) Wait() (p2p.Status, error) {
	if h.Spent() {
		return p2p.NoStatus(), nil
	}
	e := h.engine()
	e.loop.Lock()
	status, err := e.finish(h)
	e.leaveFlushed()
	return status, err
}

// Test is Wait if the operation is complete after one poll.
func (h Request) Test() (bool, p2p.Status, error) {
	if !h.poll() {
		return false, p2p.NoStatus(), nil
	}
	status, err := h.Wait()
	return true, status, err
}

// TestAll is WaitAll if each request is complete after one poll, and otherwise spends none.
func TestAll[H Handle](requests []H) (bool, error) {
	for _, request := range requests {
		if !Request(request).poll() {
			return false, nil
		}
	}
	return true, WaitAll[H, p2p.Status](nil, requests)
}

// poll runs a round if the operation is pending, and reports whether it has completed.
// If not, it yields to the goroutines or ranks that the operation may be waiting for.
func (h Request) poll() (over bool) {
	if !h.Pending() {
		return true
	}
	r, e := h.request(), h.engine()
	e.loop.Lock()
	moved := e.loop.Poll()
	over = !h.Pending()
	needsGoroutine := !over && r.stage == stageGeneralized && r.owner.NeedsGoroutine()
	e.leave()
	if needsGoroutine {
		runtime.Gosched()
	} else if !over && !moved {
		e.loop.YieldIfOversubscribed()
	}
	return over
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that closes when the operation completes.
func (h Request) Done() <-chan struct{} {
	if h.Spent() {
		return closedChannel
	}
	r, e := h.request(), h.engine()
	e.loop.Lock()
	defer e.loop.Unlock()
	if h.Spent() { // by another goroutine's copy
		return closedChannel
	}
	e.report(r)
	if !h.Pending() {
		return closedChannel
	}
	if r.closes == nil {
		r.closes, r.watched = make(chan struct{}), true
	}
	e.loop.Hurry()
	return r.closes
}

// Detach lets a send or a receive end by itself. Nobody may ask for its outcome.
func (h Request) Detach() {
	if h.Spent() {
		return
	}
	r, e := h.request(), h.engine()
	e.loop.Lock()
	defer e.leave()
	if h.complete() {
		_ = e.spend(r)
	} else if h.Pending() {
		e.report(r)
		r.detached, r.watched = true, true
	}
}

// Handle is a type that is defined as a Request, as the layer above defines its own.
type Handle interface {
	~struct {
		slot *slot
		done uint32
	}
}

// WaitAll waits for every request, and joins their errors. If statuses is not
// nil it has room for them all.
func WaitAll[H Handle, S ~struct{ Source, Tag, Count, Bytes int }](statuses []S, requests []H) error {
	var failures []error
	var held *Engine
	noStatus := p2p.NoStatus()
	last := len(requests) - 1
	for last > 0 && !Request(requests[last]).Pending() {
		last--
	}
	for i, request := range requests {
		h := Request(request)
		if h.slot != nil && h.engine() != held {
			held = relock(held, h.engine())
		}
		if h.Pending() {
			held.await(h, Request(requests[last]))
		}
		status := &noStatus
		if h.complete() {
			r := h.request()
			status = &r.status
			if err := held.spend(r); err != nil {
				failures = append(failures, err)
			}
		}
		if statuses != nil {
			statuses[i] = S(*status)
		}
	}
	relock(held, nil)
	return errors.Join(failures...)
}

// relock trades one engine's lock for another's. Either may be nil.
func relock(held, next *Engine) *Engine {
	if held != nil {
		held.leaveFlushed()
	}
	if next != nil {
		next.loop.Lock()
	}
	return next
}

// Await returns once cond holds. It fails if the channel refuses operations, or
// ctx ends, before that.
func (c *Channel) Await(ctx context.Context, cond progress.Condition) error {
	c.engine.loop.Lock()
	err := c.await(ctx, "", cond)
	c.engine.leaveFlushed()
	return err
}

func (c *Channel) await(ctx context.Context, call string, cond progress.Condition) error {
	holds := false
	err := c.engine.wait(ctx, &progress.Goal{
		Reached: func() bool {
			holds = cond.Holds()
			return holds || c.refusal() != nil
		},
		Enlist: func(w *progress.Waiter) { w.Condition, w.Subject = cond, c },
	}, call, c)
	if holds || err != nil {
		return err
	}
	return c.refusal()
}
