package ch3

import (
	"context"
	"reflect"

	"github.com/nempi/nempi/progress"
)

// WaitAny spends one request that is complete, and returns its index. The index
// is -1 if all are spent, or with ctx's error if ctx ends first.
func WaitAny[H Handle](ctx context.Context, requests []H) (int, Status, error) {
	for {
		var held, only *Engine // only is the engine of the pending requests
		several := false
		for i, request := range requests {
			h := Request(request)
			if h.r == nil {
				continue
			}
			if h.r.engine != held {
				held = relock(held, h.r.engine)
			}
			if h.pending() {
				several, only = several || only != nil && only != held, held
			} else if h.live() {
				status, err := held.spend(h.r)
				relock(held, nil)
				return i, status, err
			}
		}
		relock(held, nil)
		switch {
		case only == nil:
			return -1, NoStatus(), nil
		case ctx.Err() != nil:
			return -1, NoStatus(), ctx.Err()
		case several:
			selectAny(ctx, requests)
		default:
			awaitAny(ctx, only, requests)
		}
	}
}

// awaitAny returns once one of e's requests may be complete, or ctx has ended.
func awaitAny[H Handle](ctx context.Context, e *Engine, requests []H) {
	e.loop.Lock()
	defer e.loop.Unlock()
	w := e.loop.NewWaiter()
	watched, complete := 0, false
	for _, request := range requests {
		if h := Request(request); h.r != nil && h.r.engine == e && h.live() {
			if complete = h.r.done; complete {
				break
			}
			h.r.watch(w)
			watched++
		}
	}
	if !complete && watched > 0 {
		e.awaitOrEnd(ctx, w)
	}
	for _, request := range requests {
		if h := Request(request); h.r != nil && h.r.engine == e {
			h.unwatch(w)
		}
	}
	e.loop.Recycle(w)
}

func (e *Engine) awaitOrEnd(ctx context.Context, w *progress.Waiter) {
	if ctx.Done() == nil {
		e.block(w, "WaitAny", nil)
		return
	}
	w.Subject = cancellable{}
	waiting := true
	stop := context.AfterFunc(ctx, func() {
		e.loop.Lock()
		defer e.loop.Unlock()
		if waiting {
			e.loop.Signal(w)
		}
	})
	e.block(w, "WaitAny", nil)
	waiting = false
	stop()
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
