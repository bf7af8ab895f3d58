// Package progress decides which of a rank's goroutines polls, and how it waits.
//
// One lock guards a rank's whole engine (lock.go). Every blocking call waits in
// Await (wait.go), where it polls: it spins, then yields, then sleeps on the
// rank's bell (spin.go). Of several goroutines the one that called last polls,
// as it is the likeliest to be answered next, and the others park. When nobody
// waits, a timer polls for whatever needs it (background.go).
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package progress

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/shmseg"
)

// A Source is the work that a Loop drives. Its methods run under the lock.
type Source interface {
	// Poll does a bounded amount of work. If it returns false, nothing more
	// can be done until somebody rings the rank's bell.
	Poll() bool

	// Unfinished reports whether some of this rank's work needs polling to complete.
	Unfinished() bool
}

// A Loop is one rank's lock and the goroutines that wait under it. Unless a
// method says otherwise, its caller holds the lock.
type Loop struct {
	lock

	source Source
	bell   shmseg.Bell

	poller     *Waiter                  // nil when no enlisted waiter polls
	waiting    [roles]list.List[Waiter] // the poller included
	conditions list.List[Waiter]        // those with a Condition, in the order of their next look
	spare      []*Waiter

	// handOvers counts the hand-overs since one last proved useful. Past maxHandOvers, a
	// poller that leaves wakes no successor.
	handOvers, maxHandOvers int

	// surplus is how many of the host's ranks must sleep for the rest to have a core each.
	surplus int
	// sharesProcs is set when a spinning goroutine would keep others from
	// running: those of other ranks, or any at all under GOMAXPROCS=1.
	sharesProcs bool
	inProcess   bool
	maxSpins    int
	foreign     foreign

	background background
	placement  placement
	alarm      alarm
}

// Start makes the zero Loop drive source. The caller does not hold the lock, and must Stop it.
func (l *Loop) Start(p *job.Place, segment *shmseg.Segment, source Source) {
	l.Lock()
	defer l.Unlock()
	l.source, l.bell = source, segment.Bell(p.OwnLocalRank())
	l.surplus = max(p.MachineRanks, len(p.Neighbours)) - p.Cores
	l.inProcess, l.sharesProcs = p.InProcess, p.InProcess || runtime.GOMAXPROCS(0) == 1
	l.maxSpins, l.maxHandOvers = spinsFor(p, l.sharesProcs), leastHandOvers
	l.placement.start(p, segment)
	l.background.timer, l.background.hasPeers = stoppedTimer(l.tick), p.Size > 1
	l.leaveVacant()
}

// foreign is for callers that are threads of a C program. They stay on their cores; and
// each is locked to its goroutine, so a Gosched costs two wake-ups, and is rare.
type foreign struct {
	threads   atomic.Bool // the callers are such
	spins     uint
	scheduled time.Duration // when the last Gosched was
}

// ServeForeignThreads says that the rank's calls come from threads that Go did not start. It needs no lock.
func (l *Loop) ServeForeignThreads() { l.foreign.threads.Store(true) }

// Poll runs one round for a caller that will not wait, and reports whether anything moved.
func (l *Loop) Poll() bool {
	moved := l.poll()
	if moved {
		l.Kick() // it may have taken what would have woken the poller, and left work behind
	}
	return moved
}

func (l *Loop) poll() bool {
	l.background.notePoll()
	moved := l.source.Poll()
	return !l.conditions.Empty() && l.lookAtOne() || moved
}

// lookAtOne looks at the next waiter's Condition. With only one in a round,
// thousands of idle ones slow no message.
func (l *Loop) lookAtOne() bool {
	w := l.conditions.First()
	l.conditions.Remove(&w.inConditions)
	l.conditions.Push(&w.inConditions)
	return l.signalIfHolds(w)
}

// Kick wakes a sleeping poller. Call it after making work that no other rank
// will ring for.
func (l *Loop) Kick() { l.bell.Ring() }
