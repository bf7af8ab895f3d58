package progress

import (
	"slices"

	"github.com/nempi/nempi/internal/diag"
)

// A Condition is a state of shared memory that a goroutine waits for. Whoever
// makes it hold must then ring the waiting rank's bell.
type Condition interface {
	// Holds is called under the lock, by any goroutine.
	Holds() bool
}

// A Role says how keen a waiter is to poll.
type Role uint8

const (
	// Caller polls, and is handed the job when a poller leaves.
	Caller Role = iota
	// Server polls, but leaves a vacancy to the background goroutine. It may
	// wait for as long as the rank lives, and waking it after each of the
	// program's own calls would slow them all.
	Server
	// Bystander never polls: it waits for a goroutine that does.
	Bystander
)

// A Waiter is one goroutine's place in Await. All its fields are guarded by
// the lock.
type Waiter struct {
	Role      Role
	Condition Condition // optional: it signals the waiter when it holds
	Subject   any       // optional: what it waits for, in the terms of whoever reports that
	Record    *Record   // made by Blocked

	signalled bool
	asked     bool // signalled only so that it records its stack
	parked    bool
	index     int           // in Loop.waiting
	wake      chan struct{} // holds a token only while an unparked goroutine has yet to take it
}

// NewWaiter returns a Caller with no condition. Give it back with Recycle.
func (l *Loop) NewWaiter() *Waiter {
	if n := len(l.spare) - 1; n >= 0 {
		w := l.spare[n]
		l.spare = l.spare[:n]
		return w
	}
	return &Waiter{wake: make(chan struct{}, 1)}
}

// Recycle takes back a waiter that nothing will signal any more.
func (l *Loop) Recycle(w *Waiter) {
	w.Role, w.Condition, w.Subject, w.Record, w.signalled = Caller, nil, nil, nil, false
	l.spare = append(l.spare, w)
}

// Await returns once w has been signalled, and clears the signal. It releases
// the lock while it waits.
func (l *Loop) Await(w *Waiter) {
	l.enlist(w)
	if l.alarm.idle {
		l.alarm.set()
	}
	for l.attend(w); w.asked; l.attend(w) {
		w.asked, w.Record.Stack = false, diag.Here()
	}
	l.delist(w)
	if l.poller == w {
		l.handOver()
	}
}

// AwaitAndReturn is Await for a Server that expects to wait again within
// microseconds. It wakes no successor, which would only be put back to sleep.
// Should it stay away, the background goroutine polls, so every waiter must
// have a Condition or unfinished work.
func (l *Loop) AwaitAndReturn(w *Waiter) {
	l.enlist(w)
	l.attend(w)
	l.delist(w)
	if l.poller == w {
		if l.poller = nil; l.needed() {
			l.Tend()
		}
	}
}

// attend polls or parks until w is signalled, and clears the signal.
func (l *Loop) attend(w *Waiter) {
	if w.Role != Bystander {
		if l.poller != nil {
			l.bell.Ring() // the old poller may be asleep, and must park instead
		}
		l.poller = w
	}
	for !w.signalled {
		if l.poller == w {
			l.drive(w)
		} else {
			l.park(w)
		}
	}
	w.signalled = false
}

// Signal ends w's Await, or its next one.
func (l *Loop) Signal(w *Waiter) {
	w.signalled, w.asked = true, false
	if w == l.poller {
		l.bell.Ring()
	}
	l.unpark(w)
}

// SignalAll ends every Await, so that each caller looks at the engine again.
func (l *Loop) SignalAll() {
	for _, w := range l.waiting {
		l.Signal(w)
	}
}

func (l *Loop) enlist(w *Waiter) {
	w.index = len(l.waiting)
	l.waiting = append(l.waiting, w)
	if w.Condition != nil {
		l.watching = append(l.watching, w)
	}
}

func (l *Loop) delist(w *Waiter) {
	last := len(l.waiting) - 1
	moved := l.waiting[last]
	l.waiting[w.index], moved.index = moved, w.index
	l.waiting = l.waiting[:last]
	if w.Condition != nil {
		i := slices.Index(l.watching, w)
		l.watching = slices.Delete(l.watching, i, i+1)
	}
}

// handOver finds a successor for the poller that is leaving.
func (l *Loop) handOver() {
	l.poller = nil
	for i := len(l.waiting) - 1; i >= 0; i-- {
		if w := l.waiting[i]; w.Role == Caller && !w.signalled {
			l.poller = w
			l.unpark(w)
			return
		}
	}
	if l.needed() {
		l.Tend()
	}
}

// needed reports whether anything depends on this rank's polling.
func (l *Loop) needed() bool { return len(l.watching) > 0 || l.source.Unfinished() }

func (l *Loop) park(w *Waiter) {
	w.parked = true
	l.Unlock()
	<-w.wake
	l.Lock()
}

func (l *Loop) unpark(w *Waiter) {
	if w.parked {
		w.parked = false
		w.wake <- struct{}{}
	}
}
