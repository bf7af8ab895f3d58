// Package progress decides which of a rank's goroutines polls, and how it
// waits.
//
// One lock guards a rank's whole engine. A goroutine that must wait becomes the
// poller: it spins, then yields, then sleeps on the rank's bell. The goroutine
// that it replaces parks, since the one that called last is the likeliest to be
// answered next. A poller that leaves hands over to a parked one. When work is
// unfinished and nobody polls, a background goroutine does.
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package progress

import (
	"runtime"
	"sync/atomic"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

// socketSpinRounds covers a round trip between two cores. A longer spin would
// hold up a peer that is waiting for this very core.
const socketSpinRounds = 100

// A Source is the work that a Loop drives. Its methods run under the lock.
type Source interface {
	// Poll does a bounded amount of work. If it returns false, nothing more
	// can be done until somebody rings the rank's bell.
	Poll() bool

	// Unfinished reports whether some work needs polling to complete.
	Unfinished() bool
}

// A Loop is one rank's lock and the goroutines that wait under it. Unless a
// method says otherwise, its caller holds the lock.
type Loop struct {
	lock

	source Source
	bell   shmseg.Bell

	poller   *Waiter   // nil when nobody polls
	waiting  []*Waiter // everyone in Await, the poller included
	watching []*Waiter // those of them that have a Condition
	spare    []*Waiter

	// surplus is how many of the host's ranks must sleep for the rest to
	// have a core each.
	surplus int
	// sharesProcs is set when a spinning goroutine would keep others from
	// running: those of other ranks, or any at all under GOMAXPROCS=1.
	sharesProcs bool
	inProcess   bool

	// onlySockets is set where every round is a system call. There spunOut says
	// that emptyRounds has reached socketSpinRounds.
	onlySockets bool
	emptyRounds int
	spunOut     atomic.Bool

	background background
	balancer   balancer
	spreader   spreader
	alarm      alarm
}

// Start makes the zero Loop drive source. The caller must Stop it.
func (l *Loop) Start(p *job.Place, segment *shmseg.Segment, source Source) {
	l.source, l.bell = source, segment.Bell(p.OwnLocalRank())
	l.balancer.segment, l.balancer.ranks = segment, len(p.Neighbours)
	l.spreader = newSpreader(segment, p.OwnLocalRank())
	l.surplus = max(p.MachineRanks, len(p.Neighbours)) - p.Cores
	l.onlySockets = p.Hosts != nil && len(p.Neighbours) == 1
	l.inProcess = p.InProcess
	l.sharesProcs = p.InProcess || runtime.GOMAXPROCS(0) == 1
}

// Poll runs one round for a caller that will not wait, and reports whether
// anything moved.
func (l *Loop) Poll() bool {
	l.background.notePoll()
	moved := l.source.Poll()
	for _, w := range l.watching {
		if !w.signalled && w.Condition.Holds() {
			l.Signal(w)
			moved = true
		}
	}
	if l.onlySockets {
		if l.emptyRounds++; moved {
			l.emptyRounds = 0
		}
		l.spunOut.Store(l.emptyRounds >= socketSpinRounds)
	}
	return moved
}

// Kick wakes a sleeping poller. Call it after making work that no other rank
// will ring for.
func (l *Loop) Kick() { l.bell.Ring() }

// Satisfied reports whether the poller has what it was waiting for, so that a
// round may end early.
func (l *Loop) Satisfied() bool { return l.poller != nil && l.poller.signalled }

// Alone reports whether no other goroutine polls or wants the lock.
func (l *Loop) Alone() bool { return l.poller == nil && l.contenders.Load() == 0 }

// MaySpin reports whether a spin would take no core that another rank needs.
// It needs no lock.
func (l *Loop) MaySpin() bool {
	return (l.surplus <= 0 || l.bell.Sleepers() >= l.surplus) && !l.spunOut.Load()
}
