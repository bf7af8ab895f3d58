package progress

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// busyPeriod is how long unfinished work may go unpolled. It is the finest
	// period that Go's timers keep on an idle process.
	busyPeriod = time.Millisecond

	// idlePeriod is how long a rank that has none may go unpolled, while others
	// may be waiting for room to send to it. Taking the job back costs its next
	// wait some tens of microseconds, so this is a thousand times as long.
	idlePeriod = 20 * time.Millisecond
)

// background is the timer that polls when the program does not. It runs while
// no enlisted waiter polls.
type background struct {
	timer    *time.Timer
	period   time.Duration // that it is set to; 0 if it is not set
	hasPeers bool          // without any, a timer would only hide a deadlock from Go's runtime
	stopped  bool
	running  sync.WaitGroup // the calls of timers, the alarm's too

	// Calls set these, and each tick clears them. It reads them without the lock, so
	// that it never delays a rank that polls for itself. ensured implies busyPeriod.
	polled, ensured atomic.Bool
}

func stoppedTimer(call func()) *time.Timer {
	timer := time.AfterFunc(math.MaxInt64, call)
	timer.Stop()
	return timer
}

func (b *background) notePoll() {
	if !b.polled.Load() {
		b.polled.Store(true)
	}
}

// EnsureProgress promises that unfinished work will be polled for, even if the
// program never calls again.
func (l *Loop) EnsureProgress() {
	if !l.background.ensured.Load() {
		l.schedule(busyPeriod)
	}
}

// Hurry is EnsureProgress without the delay, for a program that is about to
// block somewhere else.
func (l *Loop) Hurry() {
	if b := &l.background; l.poller == nil && !b.stopped {
		l.schedule(busyPeriod)
		b.polled.Store(false)
		b.timer.Reset(0)
	}
}

// leaveVacant leaves the poller's job to the timer.
func (l *Loop) leaveVacant() {
	l.poller = nil
	if l.needed() {
		l.EnsureProgress()
	} else if l.background.period == 0 && l.background.hasPeers {
		l.schedule(idlePeriod)
	}
}

// needed reports whether anything of this rank's depends on its polling.
func (l *Loop) needed() bool {
	return !l.waiting[Caller].Empty() || !l.conditions.Empty() || l.source.Unfinished()
}

func (l *Loop) schedule(period time.Duration) {
	b := &l.background
	b.ensured.Store(period == busyPeriod)
	if !b.stopped && b.period != period {
		b.timer.Reset(period)
	}
	b.period = period
}

// tick polls if nobody else has for a period.
func (l *Loop) tick() {
	b := &l.background
	polled := b.polled.Swap(false)
	if b.ensured.Swap(false) && polled {
		b.timer.Reset(busyPeriod)
		return
	}
	l.Lock()
	defer l.Unlock()
	period := b.period
	b.period = 0
	b.ensured.Store(false)
	switch {
	case b.stopped || l.poller != nil:
	case polled || period != idlePeriod && !l.needed():
		l.leaveVacant()
	case !l.waiting[Caller].Empty():
		l.handOvers, l.maxHandOvers = 0, min(2*l.maxHandOvers, mostHandOvers)
		l.handOver()
	default:
		l.pollInBackground()
	}
}

// pollInBackground polls in the program's place, until a waiter takes over or the work that
// needed it is done. If there was no such work, it is polling so that other ranks' sends find room, and goes on until a waiter comes.
func (l *Loop) pollInBackground() {
	l.background.running.Add(1)
	defer l.background.running.Done()
	var own *Waiter
	stay := !l.needed()
	_ = l.awaitEnlisted(context.Background(), &Goal{
		Role:    Server,
		Enlist:  func(w *Waiter) { own = w },
		Reached: func() bool { return l.poller != own || l.background.stopped || !stay && !l.needed() },
	}, new(Pace))
}

// Stop ends the timers, and waits for their calls. The caller does not hold the lock.
func (l *Loop) Stop() {
	b := &l.background
	l.Lock()
	b.stopped = true
	b.timer.Stop()
	if l.alarm.timer != nil {
		l.alarm.idle = false
		l.alarm.timer.Stop()
	}
	l.Kick()
	l.Unlock()
	b.running.Wait()
}
