package task

import "github.com/nempi/nempi/progress"

// This file is for a fast path that watches shared memory, and becomes a Task only if that takes long.

// Spin polls only once in spinsPerPoll calls. So its caller looks at shared memory more often,
// and a packet is delayed by only a tenth of a microsecond.
const spinsPerPoll = 4

// LockIfPlain takes the lock, and keeps it if o's next collective may start, and needs no observer.
func (s *Scheduler) LockIfPlain(o *Order) bool {
	s.loop.Lock()
	plain := s.engine.Plain(o.Channel) && (s.untroubled() || !s.ExpectsNotice() && s.whyBroken(o, o.begun+1) == nil)
	if !plain {
		s.loop.Unlock()
	}
	return plain
}

// Spin is the loop's SpinWait, if the rank has nothing else to do. An observer must see every wait.
func (s *Scheduler) Spin(pace *progress.Pace, runningElsewhere func() bool) bool {
	s.spins++ // across waits, so that many short ones poll too
	return s.engine.Observer() == nil && s.loop.SpinWait(pace, runningElsewhere) && (s.spins%spinsPerPoll != 0 || !s.loop.Poll())
}

// Lock takes the lock.
func (s *Scheduler) Lock() { s.loop.Lock() }

// Unlock releases the lock. The caller may have woken a task.
func (s *Scheduler) Unlock() {
	if len(s.active) > 0 {
		s.engine.Unlock()
	} else {
		s.loop.Unlock()
	}
}
