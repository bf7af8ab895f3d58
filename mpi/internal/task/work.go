package task

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/progress"
)

// A task's Work is the program's code, so it never runs on the poller. The goroutine
// that waits for the task does it; if there is none, a worker that serves all tasks.

// await returns once h is complete, and does t's Work meanwhile. From then on t may be another call's.
func (s *Scheduler) await(t *Task, h ch3.Request) {
	for h.Pending() {
		if t.state == stateDue && !t.claimed {
			s.due.Remove(&t.inDue)
		}
		t.claimed = true
		if t.state == stateDue {
			s.work(t)
			continue
		}
		s.engine.Await(h, progress.Goal{
			Reached:          func() bool { return !h.Pending() || t.state == stateDue },
			RunningElsewhere: func() bool { return h.Pending() && t.Steps.RunningElsewhere() },
		}, t.Name, t.channel)
	}
}

// assignWork wakes the goroutine that has claimed t. Without one, the next poll
// starts a worker: the program may be just about to wait.
func (s *Scheduler) assignWork(t *Task) {
	if !t.claimed {
		t.inDue.Owner = t
		s.due.Push(&t.inDue)
		s.needPoll()
	}
	for _, w := range t.request.Waiters() {
		s.loop.Signal(w)
	}
}

// needWorker starts a worker if Work is due, since the existing ones may all be blocked in the program's code.
func (s *Scheduler) needWorker() {
	if !s.due.Empty() && !s.workerSoon {
		s.workerSoon = true
		go s.worker()
	}
}

// workOff does the Work that nobody has claimed, for as long as there is some.
func (s *Scheduler) workOff() {
	s.loop.Lock()
	s.workerSoon = false
	s.workers++
	for t := s.due.First(); t != nil; t = s.due.First() {
		s.due.Remove(&t.inDue)
		s.needWorker()
		s.work(t)
		s.loop.Poll()
	}
	s.workers--
	s.engine.Unlock()
}

// errPanicked is the error of a task whose Work has not returned.
var errPanicked = errs.New(errs.Aborted, "its Op has panicked")

// work calls a task's Work. If that panics, the lock is left free.
func (s *Scheduler) work(t *Task) {
	t.state = stateWorking
	s.engine.Unlock()
	returned := false
	defer func() {
		s.loop.Lock()
		if !returned {
			t.Fail(errPanicked)
			t.orphaned = t.blocking
		}
		s.activate(t)
		if !returned || s.engine.Refusal(nil) != nil {
			s.advance()
		}
		if !returned {
			s.engine.Unlock()
		}
	}()
	t.Steps.Work()
	returned = true
}
