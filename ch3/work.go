package ch3

import (
	"context"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/progress"
)

// A task's Work is the program's code, so it never runs on the poller. The goroutine
// that waits for the task does it; if there is none, a worker that serves all tasks.

// awaitTask returns once a task's request is complete, and does its Work meanwhile.
func (e *Engine) awaitTask(h Request) {
	r := h.request()
	for h.pending() {
		t := r.task
		if t.state == taskDue && !t.claimed {
			e.tasks.due.Remove(&t.due)
		}
		t.claimed = true
		if t.state == taskDue {
			e.work(t)
			continue
		}
		var own *progress.Waiter
		_ = e.wait(context.Background(), &progress.Goal{
			Reached:          func() bool { return !h.pending() || t.state == taskDue },
			Enlist:           func(w *progress.Waiter) { own = w; r.watch(w) },
			RunningElsewhere: func() bool { return h.pending() && t.Steps.RunningElsewhere() },
		}, r.op.Call, r.channel)
		if own != nil && h.pending() {
			r.waiters = slices.DeleteFunc(r.waiters, func(w *progress.Waiter) bool { return w == own })
		}
	}
}

// offerWork wakes the goroutine that has claimed t. Without one, the next poll
// starts a worker: the program may be just about to wait.
func (e *Engine) offerWork(t *Task) {
	if !t.claimed {
		t.due.Owner = t
		e.tasks.due.Push(&t.due)
		e.loop.Kick()
	}
	for _, w := range t.request.waiters {
		e.loop.Signal(w)
	}
}

// needWorker starts one, if Work is due. Those that there are may all be blocked in some.
func (e *Engine) needWorker() {
	if all := &e.tasks; !all.due.Empty() && !all.workerSoon {
		all.workerSoon = true
		go all.worker()
	}
}

// workOff does the Work that nobody has claimed, for as long as there is some.
func (e *Engine) workOff() {
	e.loop.Lock()
	e.tasks.workerSoon = false
	for t := e.tasks.due.First(); t != nil; t = e.tasks.due.First() {
		e.tasks.due.Remove(&t.due)
		e.needWorker()
		e.work(t)
		e.loop.Poll()
	}
	e.leaveFlushed()
}

// errPanicked is the error of a task whose Work has not returned.
var errPanicked = errs.New(errs.Aborted, "its Op has panicked")

// work calls a task's Work. If that panics, the lock is left free.
func (e *Engine) work(t *Task) {
	t.state = taskWorking
	e.leaveFlushed()
	returned := false
	defer func() {
		e.loop.Lock()
		if !returned {
			t.Fail(errPanicked)
			t.request.detached, t.request.watched = t.blocking, true // Run will not spend it
		}
		e.activate(t)
		if !returned || e.failure != nil {
			e.advanceTasks()
		}
		if !returned {
			e.leave()
		}
	}()
	t.Steps.Work()
	returned = true
}
