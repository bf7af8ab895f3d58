package ch3

import (
	"cmp"
	"context"
	"reflect"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/progress"
)

// WaitAny spends the first request that is complete, and returns its index. The
// index is -1 if all are spent, or with ctx's error if ctx ends first.
func WaitAny[H Handle](ctx context.Context, call string, requests []H) (int, p2p.Status, error) {
	for {
		if i := firstComplete(requests); i >= 0 {
			h := Request(requests[i])
			e := h.engine()
			e.loop.Lock()
			ours := h.complete() // unless another goroutine's copy has come first
			status, err := e.finish(h)
			e.leaveFlushed()
			if ours {
				return i, status, err
			}
			continue
		}
		switch e, several := engineOf(requests); {
		case e == nil:
			return -1, p2p.NoStatus(), nil
		case ctx.Err() != nil:
			return -1, p2p.NoStatus(), ctx.Err()
		case several:
			selectAny(ctx, requests)
		default:
			awaitAny(ctx, e, call, requests)
		}
	}
}

func firstComplete[H Handle](requests []H) int {
	for i, request := range requests {
		if Request(request).complete() {
			return i
		}
	}
	return -1
}

// engineOf returns the engine of a request that is not spent, and whether there are others.
func engineOf[H Handle](requests []H) (e *Engine, several bool) {
	for _, request := range requests {
		if h := Request(request); !h.Spent() && h.engine() != e {
			e, several = h.engine(), e != nil
		}
	}
	return e, several
}

// awaitAny returns once one of e's requests has completed, or ctx has ended.
func awaitAny[H Handle](ctx context.Context, e *Engine, call string, requests []H) {
	e.loop.Lock()
	defer e.leaveFlushed()
	// Another goroutine may spend one as soon as it is complete, so what counts is that fewer are pending.
	before, completed := eachPending(requests, nil), e.requests.completed
	if before == 0 || firstComplete(requests) >= 0 {
		return
	}
	var w *progress.Waiter
	var g progress.Goal
	news := -1
	g.Reached = func() bool {
		if w != nil && news != e.absences.news && ctx.Done() == nil {
			news = e.absences.news
			endIfAllHopeless(e, requests, before)
		}
		if completed == e.requests.completed || w != nil && !w.Signalled() {
			return false
		}
		// Requests outside this set may be completing. Enlisting then costs less than a count after each.
		completed, g.Lasting = e.requests.completed, true
		return eachPending(requests, nil) < before
	}
	g.Enlist = func(enlisted *progress.Waiter) {
		w = enlisted
		eachPending(requests, func(r *request) { r.watch(w) })
	}
	_ = e.wait(ctx, &g, call, nil)
	if w != nil {
		eachPending(requests, func(r *request) { r.unwatch(w) })
	}
}

// endIfAllHopeless ends the first pending request if only absent ranks could complete any of
// them. It does nothing unless all that were pending, whose number is given, still are.
func endIfAllHopeless[H Handle](e *Engine, requests []H, pending int) {
	var first *request
	for _, request := range requests {
		if h := Request(request); h.Pending() {
			r := h.request().proxy()
			if r == nil || e.hopeless(r) == nil {
				return
			}
			first = cmp.Or(first, r)
			pending--
		}
	}
	if pending == 0 {
		e.interrupt(first, e.hopeless(first))
	}
}

// eachPending counts the pending requests, and calls f with each, unless f is nil.
func eachPending[H Handle](requests []H, f func(*request)) (count int) {
	for _, request := range requests {
		if h := Request(request); h.Pending() {
			count++
			if f != nil {
				f(h.request())
			}
		}
	}
	return count
}

// selectAny is awaitAny for the requests of several ranks of one process, which
// share no lock to wait under.
func selectAny[H Handle](ctx context.Context, requests []H) {
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, request := range requests {
		if h := Request(request); !h.Spent() {
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(h.Done())})
		}
	}
	if len(cases) > 1 {
		reflect.Select(cases)
	}
}
