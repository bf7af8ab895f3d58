package task

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/progress"
)

// This file is what diagnostics see of the tasks. They hold the lock.

// A Pending is a Task that has not ended.
type Pending struct {
	*Task
	Channel *ch3.Channel
	Sink    ch3.Sink // that of its transfers
	Waiters []*progress.Waiter
	Working bool // it waits for the program's own code
}

// Pending returns them all, oldest first.
func (s *Scheduler) Pending() (all []Pending) {
	for t := range s.live.All() {
		all = append(all, Pending{Task: t, Channel: t.channel, Sink: (*owner)(t), Waiters: t.request.Waiters(), Working: t.state >= stateDue})
	}
	return all
}

// Moves returns a count that rises whenever a task takes a step.
func (s *Scheduler) Moves() uint64 { return s.moves }
