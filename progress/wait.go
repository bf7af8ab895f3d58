package progress

import (
	"context"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/list"
)

const (
	// roundsUnlisted bounds the polls of a wait that nobody knows of: until it
	// enlists, neither its context nor a stall report can reach it.
	roundsUnlisted = 1024

	// Waking a parked goroutine to poll costs ten short messages, and is in vain
	// if the one that left comes straight back. So after a few in vain, the
	// timer gets the job. Each time that it is needed, twice as many are allowed.
	leastHandOvers, mostHandOvers = 4, 1024
)

// A Goal is what a goroutine waits for. Its functions run under the lock, on
// that goroutine, and are not kept.
type Goal struct {
	Role Role
	// Lasting makes the goroutine enlist at once. Reached may set it.
	Lasting bool

	// Reached is asked after every round.
	Reached func() bool

	// Enlist is called at most once, if the wait is not brief. It must see to it
	// that w is signalled once the goal is reached, or give w a Condition.
	Enlist func(w *Waiter)

	// RunningElsewhere, if set, reports whether the ranks that are waited for are
	// at work on other cores than this one.
	RunningElsewhere func() bool
}

// A Role says how keen a waiter is to poll.
type Role uint8

const (
	// Caller polls, and is handed the job when a poller leaves.
	Caller Role = iota
	// Server polls, but leaves a vacancy to the timer. It may wait for as long as
	// the rank lives, and waking it after each of the program's calls would slow them all.
	Server
	// Bystander never polls: it waits for a goroutine that does.
	Bystander
	roles
)

// A Condition is a state of shared memory that a goroutine waits for. Whoever
// makes it hold must then ring the waiting rank's bell.
type Condition interface {
	// Holds is called under the lock, by any goroutine.
	Holds() bool
}

// A ConditionFunc is a function as a Condition.
type ConditionFunc func() bool

// Holds calls f.
func (f ConditionFunc) Holds() bool { return f() }

// A Waiter is an enlisted goroutine. All its fields are guarded by the lock.
type Waiter struct {
	Condition Condition // optional: whoever polls signals the waiter when it holds
	Subject   any       // optional: what it waits for, in the terms of whoever reports that
	Record    *Record   // made by Blocked
	MayEnd    bool      // a context can end the wait

	role                    Role
	inWaiting, inConditions list.Node[Waiter]
	signalled               bool // it has yet to look at its goal again
	asked                   bool // to record its stack
	parked, hasParked       bool
	wake                    chan struct{} // holds a token only while an unparked goroutine has yet to take it
}

// Await returns nil once g is reached, or the error of ctx if that ends first.
// It may release the lock meanwhile.
func (l *Loop) Await(ctx context.Context, g *Goal) error {
	var p Pace
	// Most waits are over in moments, and need no Waiter.
	for round := 0; !g.Reached(); round++ {
		if !l.alone() || g.Lasting || g.Role == Bystander || round == roundsUnlisted || !l.pollOrSpin(&p, g) {
			return l.awaitEnlisted(ctx, g, &p)
		}
	}
	return nil
}

func (l *Loop) awaitEnlisted(ctx context.Context, g *Goal, p *Pace) error {
	w := l.enlist(g)
	defer l.delist(w)
	bound := ctx.Done() != nil
	if bound {
		w.MayEnd = true
		defer context.AfterFunc(ctx, func() {
			l.Lock()
			defer l.Unlock()
			l.Signal(w) // should w be another wait's by now, that one only looks again
		})()
	}
	for !g.Reached() {
		w.signalled = false
		if w.asked {
			w.asked, w.Record.Stack = false, diag.Here()
		}
		switch {
		case bound && ctx.Err() != nil:
			return ctx.Err()
		case l.poller != w:
			l.park(w)
		case l.contenders.Load() != 0:
			l.giveWay()
			l.poll()
		case !l.pollOrSpin(p, g):
			l.rest(p, w)
		}
	}
	return nil
}

func (l *Loop) enlist(g *Goal) *Waiter {
	var w *Waiter
	if last := len(l.spare) - 1; last >= 0 {
		w, l.spare = l.spare[last], l.spare[:last]
	} else {
		w = &Waiter{wake: make(chan struct{}, 1)}
		w.inWaiting.Owner, w.inConditions.Owner = w, w
	}
	w.role, w.MayEnd = g.Role, false
	g.Enlist(w)
	l.waiting[w.role].Push(&w.inWaiting)
	if w.Condition != nil {
		l.conditions.Push(&w.inConditions)
	}
	if w.role != Server {
		l.alarm.set()
	}
	switch {
	case w.role != Bystander:
		l.Kick() // the old poller may be asleep, and must park instead
		l.poller = w
	case l.poller == nil:
		l.handOvers = 0
		l.handOver()
	}
	return w
}

func (l *Loop) delist(w *Waiter) {
	l.waiting[w.role].Remove(&w.inWaiting)
	if w.Condition != nil {
		l.conditions.Remove(&w.inConditions)
	}
	if w.hasParked && w.role == Caller {
		l.handOvers = 0
	}
	if l.poller == w {
		l.handOver()
	}
	w.Condition, w.Subject, w.Record, w.asked, w.hasParked = nil, nil, nil, false, false
	l.spare = append(l.spare, w)
}

// handOver finds a successor for a poller that has left.
func (l *Loop) handOver() {
	if w := l.waiting[Caller].Last(); w != nil && l.handOvers < l.maxHandOvers {
		l.handOvers++
		l.poller = w
		l.unpark(w)
	} else {
		l.leaveVacant()
	}
}

// Signal makes w look at its goal again.
func (l *Loop) Signal(w *Waiter) {
	w.signalled = true
	if w == l.poller {
		l.Kick()
	}
	l.unpark(w)
}

// Signalled is for a Goal's Reached. It reports whether w has been signalled since Reached was last called.
func (w *Waiter) Signalled() bool { return w.signalled }

// SignalAll makes every waiter look at its goal again.
func (l *Loop) SignalAll() {
	for role := range l.waiting {
		for w := range l.waiting[role].All() {
			l.Signal(w)
		}
	}
}

func (l *Loop) signalIfHolds(w *Waiter) bool {
	holds := !w.signalled && w.Condition.Holds()
	if holds {
		l.Signal(w)
	}
	return holds
}

func (l *Loop) park(w *Waiter) {
	w.parked, w.hasParked = true, true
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
