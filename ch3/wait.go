package ch3

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/nempi/nempi/progress"
)

// Wait returns the outcome of the operation, once it has one, and spends it.
func (h Request) Wait() (Status, error) {
	if h.r == nil {
		return NoStatus(), nil
	}
	e := h.r.engine
	e.loop.Lock()
	status, err := e.wait(h)
	e.uncork()
	e.loop.Unlock()
	return status, err
}

func (e *Engine) wait(h Request) (Status, error) {
	if h.pending() {
		e.await(h)
	}
	if !h.live() { // another goroutine's copy was first
		return NoStatus(), nil
	}
	return e.spend(h.r)
}

func (h Request) pending() bool { return h.live() && !h.r.done }

// await returns once a pending request is complete.
func (e *Engine) await(h Request) {
	w := e.loop.NewWaiter()
	if h.r.stage == stageTask {
		w.Role = progress.Bystander
	} else if h.r.op.Mode&Standing != 0 {
		w.Role = progress.Server
	}
	h.r.watch(w)
	for h.pending() {
		if e.inspector == nil || w.Role == progress.Server {
			e.loop.Await(w)
		} else {
			e.block(w, h.r.op.Call, h.r.channel)
		}
	}
	e.loop.Recycle(w)
}

// Test is Wait if the operation is complete after one poll.
func (h Request) Test() (bool, Status, error) {
	if h.r == nil {
		return true, NoStatus(), nil
	}
	e := h.r.engine
	e.loop.Lock()
	if h.pending() {
		moved := e.loop.Poll()
		if h.pending() {
			task := h.r.stage == stageTask
			e.leave()
			if task {
				runtime.Gosched()
			} else if !moved {
				e.loop.Breathe()
			}
			return false, NoStatus(), nil
		}
	}
	status, err := e.wait(h)
	e.uncork()
	e.loop.Unlock()
	return true, status, err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that closes when the operation completes.
func (h Request) Done() <-chan struct{} {
	if h.r == nil {
		return closedChannel
	}
	e := h.r.engine
	e.loop.Lock()
	defer e.loop.Unlock()
	if h.live() {
		e.releaseOnceDone(h.r)
	}
	if !h.pending() {
		return closedChannel
	}
	if h.r.closes == nil {
		h.r.closes, h.r.watched = make(chan struct{}), true
	}
	e.loop.Hurry()
	return h.r.closes
}

// Spent reports whether the operation's outcome has been reported.
func (h Request) Spent() bool {
	if h.r == nil {
		return true
	}
	e := h.r.engine
	e.loop.Lock()
	defer e.loop.Unlock()
	return !h.live()
}

// Cancel ends a receive that has not matched, or a send that has not left, with
// context.Canceled, and reports whether it did.
func (h Request) Cancel() bool {
	if h.r == nil {
		return false
	}
	r, e := h.r, h.r.engine
	e.loop.Lock()
	defer e.loop.Unlock()
	switch {
	case !h.pending():
		return false
	case r.stage == stagePosted:
		e.posted.remove(r)
	case r.stage == stageBacklog:
		r.peer.backlog.remove(&r.node)
		e.loop.Kick() // the next one may be short enough to fit
	case r.stage == stageOwn && r.message.listed():
		e.unexpected.remove(r.message)
		e.discard(r.message)
		r.message = nil
	default:
		return false
	}
	r.status, r.err = NoStatus(), context.Canceled
	e.releaseOnceDone(r)
	e.complete(r)
	return true
}

// Handle is a type that is defined as a Request, as the layer above defines its own.
type Handle interface {
	~struct {
		r          *request
		generation uint64
	}
}

// WaitAll waits for every request, and joins their errors. If statuses is not
// nil it has room for them all.
func WaitAll[H Handle, S ~struct{ Source, Tag, Count, Bytes int }](statuses []S, requests []H) error {
	var failures []error
	var held *Engine
	for i, request := range requests {
		h := Request(request)
		if r := h.r; r != nil && r.engine == held && h.live() && r.done && r.err == nil && statuses == nil {
			held.recycle(r)
			continue
		}
		status := NoStatus()
		if h.r != nil {
			if h.r.engine != held {
				held = relock(held, h.r.engine)
			}
			// Requests mostly complete in order, so waiting for the last one
			// first makes one wait of many.
			if last := Request(requests[len(requests)-1]); h.pending() && last.r != nil && last.r.engine == held && last.pending() {
				held.await(last)
			}
			var err error
			if status, err = held.wait(h); err != nil {
				failures = append(failures, err)
			}
		}
		if statuses != nil {
			statuses[i] = S(status)
		}
	}
	relock(held, nil)
	return errors.Join(failures...)
}

// relock trades one engine's lock for another's. Either may be nil.
func relock(held, next *Engine) *Engine {
	if held != nil {
		held.uncork()
		held.loop.Unlock()
	}
	if next != nil {
		next.loop.Lock()
	}
	return next
}

// unwatch stops a request from signalling w.
func (h Request) unwatch(w *progress.Waiter) {
	if h.pending() {
		h.r.waiters = slices.DeleteFunc(h.r.waiters, func(v *progress.Waiter) bool { return v == w })
	}
}

// Go runs f in a goroutine, as a request that completes with f's error. f
// must end soon after the engine starts to refuse its operations.
func (e *Engine) Go(f func() error) Request {
	e.loop.Lock()
	r := e.takeRequest()
	r.stage, r.status, r.op.Call = stageTask, NoStatus(), ""
	if e.checking() {
		e.newAudit(r, byHandle)
	}
	handle := r.handle()
	e.loop.Unlock()
	go func() {
		err := f()
		e.loop.Lock()
		defer e.loop.Unlock()
		r.err = err
		e.pending++ // a task polls for itself, so it was never counted
		e.complete(r)
	}()
	return handle
}
