package progress

import (
	"runtime"
	"time"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
)

// This file is the one policy of every poller that finds nothing to do: it spins,
// then yields its core, then sleeps. While the host is oversubscribed, which is
// while its awake ranks outnumber its cores, a spin could hold the very core that
// it waits for. So there it spins only for ranks that are running elsewhere.

const (
	// spinRounds is ten to twenty microseconds of empty polls. A peer that has not
	// answered by then may be waiting for this core.
	spinRounds = 400

	// These replace it where the spinner holds up other goroutines, and where each
	// round is a system call. They cover one round trip and no more.
	sharedSpinRounds, socketSpinRounds = 40, 100

	// oversubscribedSpinRounds is about a turn of the core's other ranks. A rank
	// that seems to be running elsewhere may itself be waiting for its turn.
	oversubscribedSpinRounds = 150

	// yieldFor is how long a waiter stays awake. Waking from a futex takes
	// tens of microseconds on an idle core, so a longer wait
	// loses a few percent at most.
	yieldFor = time.Millisecond

	// serverYieldFor is shorter, as the program is using the core.
	serverYieldFor = 50 * time.Microsecond

	// yieldsPerClock lets most waits on an oversubscribed host end without reading the clock.
	yieldsPerClock = 8

	// goschedEvery spaces out the turns given to the rank's other goroutines
	// while it yields: each one wakes an idle thread, at a system call's cost.
	goschedEvery = 100 * time.Microsecond

	// renewEvery is safely within the 10 ms after which Go preempts a goroutine.
	// spinsPerClock makes the clock's share of the spinning negligible.
	renewEvery, spinsPerClock = 8 * time.Millisecond, 1024
)

func spinsFor(p *job.Place, sharesProcs bool) int {
	switch {
	case sharesProcs:
		return sharedSpinRounds
	case p.Hosts != nil && len(p.Neighbours) == 1:
		return socketSpinRounds
	}
	return spinRounds
}

// A Pace is how long a poller has found nothing to do.
type Pace struct {
	spins, yields    int
	since, scheduled time.Duration
}

// pollOrSpin runs a round, and reports whether the next should follow at once.
func (l *Loop) pollOrSpin(p *Pace, g *Goal) bool {
	if l.poll() {
		p.spins, p.yields = 0, 0
		return true
	}
	return l.spin(p, g.RunningElsewhere)
}

// spin lets a moment pass, unless the wait has lasted too long for that. On an
// oversubscribed host the moment may be a yield, without the lock.
func (l *Loop) spin(p *Pace, runningElsewhere func() bool) bool {
	oversubscribed := l.oversubscribed()
	switch {
	case p.spins < l.maxSpins && (!oversubscribed || p.spins < oversubscribedSpinRounds && runningElsewhere != nil && runningElsewhere()):
		p.spins++
		hw.Pause()
		l.foreign.spins++
		if l.foreign.spins%spinsPerClock == 0 && l.foreign.threads.Load() {
			l.renewTimeSlice()
		}
	case oversubscribed && p.yields < yieldsPerClock-1:
		p.yields++
		l.yieldUnlocked(l.sharesProcs, true)
	default:
		return false
	}
	return true
}

// renewTimeSlice keeps Go from preempting a foreign thread. If that happened while the thread was
// in C, the runtime's monitor would take its P, and then wake some fifty times, on the ranks' cores.
func (l *Loop) renewTimeSlice() {
	if now := hw.Now(); now-l.foreign.scheduled > renewEvery {
		l.foreign.scheduled = now
		l.yieldUnlocked(true, false)
	}
}

// SpinWait is for a fast path that has looked at all that a poll would, and found
// nothing. It reports whether to look again, and not go on to Await. It may
// release the lock meanwhile. runningElsewhere is as in Goal.
func (l *Loop) SpinWait(p *Pace, runningElsewhere func() bool) bool {
	if !l.alone() || !l.conditions.Empty() && l.lookAtOne() {
		return false
	}
	l.background.notePoll()
	return l.spin(p, runningElsewhere)
}

// alone reports whether no other goroutine polls or wants the lock.
func (l *Loop) alone() bool { return l.poller == nil && l.contenders.Load() == 0 }

func (l *Loop) oversubscribed() bool { return l.surplus > 0 && l.bell.Sleepers() < l.surplus }

// rest gives up the core once: briefly at first, then until the bell rings.
func (l *Loop) rest(p *Pace, w *Waiter) {
	p.yields++
	gosched := l.sharesProcs
	if p.yields%yieldsPerClock == 0 {
		now, limit := hw.Now(), yieldFor
		if p.yields == yieldsPerClock {
			p.since, p.scheduled = now, now
		}
		if w.role == Server {
			limit = serverYieldFor
		}
		if now-p.since > limit {
			l.sleep(w)
			*p = Pace{}
			return
		}
		if now-p.scheduled > goschedEvery && !l.foreign.threads.Load() {
			p.scheduled, gosched = now, true
		}
	}
	l.yieldUnlocked(gosched, w.role == Caller)
}

func (l *Loop) yieldUnlocked(gosched, place bool) {
	l.Unlock()
	l.yield(gosched, place)
	l.Lock()
}

// yield lets other goroutines and other ranks run. Only a thread that runs the
// program's own calls is worth placing.
func (l *Loop) yield(gosched, place bool) {
	if gosched {
		runtime.Gosched()
	}
	if l.inProcess {
		return
	}
	if place {
		l.placement.yielding(&l.bell, !l.foreign.threads.Load())
	}
	yieldCore()
}

// YieldIfOversubscribed follows a poll that found nothing, where the caller may
// be looping on a core that others need. The caller does not hold the lock.
func (l *Loop) YieldIfOversubscribed() {
	if l.sharesProcs || l.oversubscribed() {
		l.yield(l.sharesProcs, true)
	}
}

// sleep arms the bell, looks at everything once more, and only then sleeps:
// whatever was published before the arming is seen, and whatever comes after it rings.
func (l *Loop) sleep(w *Waiter) {
	nap := l.bell.Arm()
	moved := l.poll()
	for other := range l.conditions.All() {
		moved = l.signalIfHolds(other) || moved
	}
	if moved || w.signalled {
		l.bell.Disarm(nap)
		return
	}
	if w.hasParked {
		l.handOvers = 0 // it has polled for long, so the hand-over was useful
	}
	l.Unlock()
	// A sleeping thread keeps its P, and with it any goroutine just readied.
	runtime.Gosched()
	l.bell.Sleep(nap)
	l.Lock()
}
