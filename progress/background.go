package progress

import (
	"sync/atomic"
	"time"
)

// patience is how long unfinished work may go unpolled. It is the finest
// period that Go's timers keep on an idle process.
const patience = time.Millisecond

// background is the goroutine that polls when the program does not. While
// calls keep leaving work behind it ticks, and reads two flags without the
// lock, so that it never delays a rank that is polling for itself.
type background struct {
	waiter  *Waiter // nil until the goroutine starts
	ticking bool    // it will look again without being told
	stopped bool

	wake   chan struct{} // asks it to start ticking
	hurry  chan struct{} // asks it to skip the rest of a tick
	exited chan struct{}

	// Calls set these, and each tick clears them. tended is never set while the
	// goroutine is waiting to be told.
	polled, tended atomic.Bool
}

func (b *background) notePoll() {
	if !b.polled.Load() {
		b.polled.Store(true)
	}
}

// Tend promises that unfinished work will be polled for, even if the program
// never calls again.
func (l *Loop) Tend() {
	if !l.background.tended.Load() {
		l.startTicking()
	}
}

// Hurry is Tend without the wait, for a program that is about to block
// somewhere else.
func (l *Loop) Hurry() {
	l.Tend()
	nudge(l.background.hurry)
}

func (l *Loop) startTicking() {
	b := &l.background
	b.tended.Store(true)
	if b.ticking || b.stopped {
		return
	}
	b.ticking = true
	if b.waiter == nil {
		b.waiter = l.NewWaiter()
		b.waiter.Role = Server
		b.wake, b.hurry, b.exited = make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{})
		go l.runBackground()
	}
	nudge(b.wake)
}

func nudge(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (l *Loop) runBackground() {
	b := &l.background
	defer close(b.exited)
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for range b.wake {
		for l.tick(timer) {
		}
	}
}

// tick waits out one period, polls if nobody else has, and reports whether to
// tick again.
func (l *Loop) tick(timer *time.Timer) bool {
	b := &l.background
	b.polled.Store(false)
	b.tended.Store(false)
	timer.Reset(patience)
	neglected := true
	select {
	case <-b.hurry:
	case <-timer.C:
		neglected = !b.polled.Load()
		if !neglected && b.tended.Load() {
			return true
		}
	}
	l.Lock()
	defer l.Unlock()
	if neglected && l.vacant() {
		l.poller = b.waiter
		l.drive(b.waiter)
		if l.poller == b.waiter {
			l.poller = nil // nothing is unfinished, so nobody needs the job
		}
	}
	// A poller that leaves work behind calls Tend, so it needs no watching.
	if b.ticking = l.vacant(); !b.ticking {
		b.tended.Store(false)
	}
	return b.ticking
}

func (l *Loop) vacant() bool { return !l.background.stopped && l.poller == nil && l.needed() }

// Stop ends the background goroutine and the Watch, and waits for them. The
// caller does not hold the lock.
func (l *Loop) Stop() {
	b := &l.background
	l.Lock()
	running := b.waiter != nil && !b.stopped
	b.stopped = true
	l.alarm.stop()
	if running {
		l.Signal(b.waiter)
		nudge(b.hurry)
		close(b.wake)
	}
	l.Unlock()
	if running {
		<-b.exited
	}
	l.alarm.calling.Wait()
}
