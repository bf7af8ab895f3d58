package progress

import (
	"runtime"
	"time"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/shmseg"
)

const (
	// spinRounds is about ten microseconds of empty polls. A peer that has not
	// answered by then may be waiting for this very core.
	spinRounds = 400

	// sharedSpinRounds replaces it where the spinner holds up other
	// goroutines: it covers one round trip and no more.
	sharedSpinRounds = 40

	// yieldFor is how long a waiter stays awake. Waking from a futex takes
	// tens of microseconds on an idle core, so a wait that outlasts this
	// loses a few percent at most.
	yieldFor = time.Millisecond

	// yieldsPerClock lets most waits on an oversubscribed host end without reading the clock.
	yieldsPerClock = 8

	// backgroundYieldFor is shorter, as the program is using the core.
	backgroundYieldFor = 50 * time.Microsecond

	// goschedEvery spaces out the turns given to the rank's other goroutines
	// while it yields: each one wakes an idle thread, at a system call's cost.
	goschedEvery = 100 * time.Microsecond
)

// drive polls until w is signalled or is no longer the poller.
func (l *Loop) drive(w *Waiter) {
	var pace pace
	for !w.signalled && l.poller == w {
		switch {
		case l.Poll():
			pace.reset()
		case w == l.background.waiter && !l.needed():
			return
		case l.contenders.Load() != 0:
		case pace.spins < l.spinLimit() && l.MaySpin():
			pace.spins++
			hw.Pause()
		default:
			l.rest(w, &pace)
		}
		if l.contenders.Load() != 0 && !w.signalled {
			l.giveWay()
		}
	}
}

// pace is how long a poller has found nothing to do.
type pace struct {
	spins            int
	yields           int
	since, scheduled time.Duration
}

func (p *pace) reset() { p.spins, p.yields = 0, 0 }

func (l *Loop) spinLimit() int {
	if l.sharesProcs {
		return sharedSpinRounds
	}
	return spinRounds
}

// rest gives up the core once: briefly at first, then until the bell rings.
func (l *Loop) rest(w *Waiter, p *pace) {
	p.yields++
	gosched := l.sharesProcs
	if p.yields == 1 && l.surplus <= 0 && !l.inProcess && w.Role == Caller {
		l.spreader.spunOut()
	}
	if p.yields%yieldsPerClock == 0 {
		now, limit := hw.Now(), yieldFor
		if p.yields == yieldsPerClock {
			p.since, p.scheduled = now, now
		}
		if w.Role != Caller {
			limit = backgroundYieldFor
		}
		if now-p.since > limit {
			l.sleep(w)
			p.reset()
			return
		}
		if now-p.scheduled > goschedEvery {
			p.scheduled, gosched = now, true
		}
	}
	l.Unlock()
	l.yield(gosched)
	l.Lock()
}

func (l *Loop) yield(gosched bool) {
	if gosched {
		runtime.Gosched()
	}
	if l.inProcess {
		return
	}
	if l.surplus > 0 {
		if core, known := currentCore(); known {
			l.bell.Yielding(l.balancer.yielding(core))
		}
	}
	yieldCore()
}

// Feeds reports whether a rank has work and another core to do it on. On a
// oversubscribed host, one that waits for it does better to keep its own core for a
// moment: a yield would cost it a turn of every rank there. It needs no lock.
func (l *Loop) Feeds(rank *shmseg.Bell) bool { return !rank.Idle() && l.bell.Apart(rank) }

// Breathe lets others run after a poll that found nothing, where the caller
// may be looping on a core that they need. The caller does not hold the lock.
func (l *Loop) Breathe() {
	if l.sharesProcs || !l.MaySpin() {
		l.yield(l.sharesProcs)
	}
}

// sleep arms the bell, polls once more, and only then sleeps: whatever was
// published before the arming is seen, and whatever comes after it rings.
func (l *Loop) sleep(w *Waiter) {
	nap := l.bell.Arm()
	if l.Poll() || w.signalled {
		l.bell.Disarm(nap)
		return
	}
	l.Unlock()
	// A sleeping thread keeps its P, and with it any goroutine just readied.
	runtime.Gosched()
	l.bell.Sleep(nap)
	l.Lock()
}
