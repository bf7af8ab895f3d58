package progress

import (
	"slices"
	"sync"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/hw"
)

// A waiter that is asked for its stack gets askRounds naps of askNap to answer.
const askRounds, askNap = 200, time.Millisecond

// A Record is what is known of a wait that has been looked at. Waits that end
// before anybody looks have none, and so cost no clock reading or stack walk.
type Record struct {
	ID       uint64
	Since    time.Duration // when it was first seen, by hw.Now
	Stack    diag.Stack    // nil until the waiter has been asked for it
	Reported bool
}

// An alarm calls a function at intervals for as long as anybody waits. It has
// no timer running otherwise, which would hide from Go's runtime that all of a
// program's goroutines are asleep.
type alarm struct {
	idle    bool // the next Await must set it
	period  time.Duration
	timer   *time.Timer
	call    func()
	calling sync.WaitGroup
	records uint64
}

// Watch has call run, without the lock, about once a period while anybody waits.
// The caller holds the lock, and calls it at most once.
func (l *Loop) Watch(period time.Duration, call func()) {
	a := &l.alarm
	a.period, a.call = period, call
	a.timer = time.AfterFunc(period, l.sound)
	a.idle = a.timer.Stop()
}

func (a *alarm) set() {
	a.idle = false
	a.timer.Reset(a.period)
}

func (l *Loop) sound() {
	a := &l.alarm
	l.Lock()
	defer l.Unlock()
	if l.background.stopped {
		return
	}
	a.calling.Add(1)
	defer a.calling.Done()
	l.Unlock()
	a.call()
	l.Lock()
	switch {
	case l.background.stopped:
	case slices.ContainsFunc(l.waiting, func(w *Waiter) bool { return w.Role != Server }):
		a.set()
	default:
		a.idle = true
	}
}

func (a *alarm) stop() {
	if a.idle = false; a.timer != nil {
		a.timer.Stop()
	}
}

// Blocked returns the waiters, other than Servers, whose wait is not over, and
// gives each a Record.
func (l *Loop) Blocked() (blocked []*Waiter) {
	for _, w := range l.waiting {
		if w.Role == Server || w.signalled && !w.asked {
			continue
		}
		if w.Record == nil {
			l.alarm.records++
			w.Record = &Record{ID: l.alarm.records, Since: hw.Now()}
		}
		blocked = append(blocked, w)
	}
	return blocked
}

// AskStacks wakes the blocked waiters to put their stacks in their Records. It
// releases the lock while they do.
func (l *Loop) AskStacks() {
	for _, w := range l.Blocked() {
		if w.Record.Stack == nil {
			l.Signal(w)
			w.asked = true
		}
	}
	for range askRounds {
		if !slices.ContainsFunc(l.waiting, func(w *Waiter) bool { return w.asked }) {
			return
		}
		l.Unlock()
		time.Sleep(askNap)
		l.Lock()
	}
}
