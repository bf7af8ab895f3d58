// Package ch3 turns ordered packets into MPI's messages. It owns requests, flow
// control, and the choice between eager and rendezvous.
//
// A message's whole path is in two files, the sender's (send.go) and the
// receiver's (receive.go); request.go has the stages that each side goes
// through. A block of an arena may instead change hands (gift.go). Short
// messages mostly need no request (fast.go). An operation ends early by its context
// (interrupt.go), or because the rank that it needs is in Finalize (absent.go) or has
// failed (failed.go).
//
// Below it, package p2p describes each side's operation, packet is what passes between
// them, match pairs messages with receives, unexpected keeps early ones, lmt moves long
// ones within a host, and progress decides who polls. Above it, collectives are built on
// generalized.go, and diagnostics see the engine only through observer.go.
//
// The lock of a progress.Loop guards all of it. Exported methods take the lock,
// unless they are Held's or say otherwise; the others expect it held.
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package ch3

import (
	"sync/atomic"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/progress"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/shmseg/arena"
)

// An Engine is one rank's messaging.
type Engine struct {
	loop    progress.Loop
	place   *job.Place
	shm     *nemesis.Shm
	mover   *lmt.Mover
	heap    *arena.Heap
	network nemesis.Network // nil while all ranks share a host

	// refusal is why new operations fail; failure is why nothing moves any
	// more. A failure is also a refusal.
	refusal, failure error
	refuses          atomic.Bool // refusal != nil, for those who do not hold the lock
	impaired         atomic.Bool // that, or another rank has failed

	peers []*peer // by rank, made on first use
	busy  []*peer // those with something that waits to leave

	posted, probes match.Receives[*request]
	unexpected     unexpected.Queue
	throttled      nemesis.Throttle // what the senders have been told

	requests         requests
	transfers        packet.IDs[request] // the requests that another rank may name
	inbound          int                 // messages that have matched or have a head start, and have not all come
	pulling, pushing list.List[request]  // direct copies into and out of this rank
	opening          list.List[request]  // receives that are copying a gift
	pollAlso         func() bool         // the layer above's part in a round, while it has one

	bindings bindings
	absences absences

	received diag.Flow

	observer Observer // nil without diagnostics
	noted    bool     // some rank has sent a Note
	observed Manner   // the operations that it is told of
}

// New returns the engine of the rank at p. With a nil copier, large messages
// do not go through the kernel; network is nil if all ranks share a host. The caller
// must Close or Fail the engine, and then Stop it.
func New(p *job.Place, segment *shmseg.Segment, copier lmt.Copier, network nemesis.Network) *Engine {
	heap := arena.New(p, segment)
	e := &Engine{
		place:   p,
		shm:     nemesis.NewShm(p, segment),
		mover:   lmt.NewMover(p, segment, heap, copier),
		heap:    heap,
		network: network,
		peers:   make([]*peer, p.Size),
	}
	e.loop.Start(p, segment, (*driver)(e))
	return e
}

// driver is the Engine as the layers below see it. It keeps their callbacks out
// of what the layer above can call.
type driver Engine

// Poll implements progress.Source. It gives each kind of work one turn.
func (d *driver) Poll() bool {
	e := (*Engine)(d)
	if e.failure != nil {
		return e.pollAlso != nil && e.pollAlso()
	}
	moved := e.shm.Poll(d)
	if e.network != nil {
		moved = e.network.Poll((*netSink)(e)) || moved
	}
	if len(e.busy) > 0 {
		moved = e.flushAll() || moved
	}
	if e.inbound > 0 {
		moved = e.mover.Drain(d) || moved
		if r := e.opening.First(); r != nil {
			e.open(r)
			moved = true
		}
	}
	if e.pollAlso != nil {
		moved = e.pollAlso() || moved
	}
	// Pulling comes first, as it leaves the bytes in the cache that wants them.
	return !e.pulling.Empty() && e.pull() || !e.pushing.Empty() && e.push() || moved
}

// Unfinished implements progress.Source.
func (d *driver) Unfinished() bool {
	return d.requests.pending > 0 || d.pollAlso != nil || d.failure == nil &&
		(d.inbound > 0 || len(d.busy) > 0 || d.shm.Unfinished() || d.network != nil && d.network.Unfinished())
}

// leave releases the lock at the end of a call that may have started work.
func (e *Engine) leave() {
	if (*driver)(e).Unfinished() {
		e.loop.EnsureProgress()
	}
	e.loop.Unlock()
}

// Locked calls f under the lock.
func (e *Engine) Locked(f func(Held)) {
	e.loop.Lock()
	defer e.leave()
	f(Held{e})
}

// Refuses reports, without the lock, whether the engine has begun to close or has failed.
func (e *Engine) Refuses() bool { return e.refuses.Load() }

// Impaired reports, without the lock, whether the engine Refuses, or another rank has failed.
func (e *Engine) Impaired() bool { return e.impaired.Load() }

// Heap returns the rank's slices in shared memory. It needs no lock.
func (e *Engine) Heap() *arena.Heap { return e.heap }

// Reach returns direct access to the memory of another rank of the job, if the kernel allows that.
func (e *Engine) Reach(rank int) (lmt.Remote, bool) {
	e.loop.Lock()
	defer e.loop.Unlock()
	if p := e.peer(int32(rank)); p.large != nil && p.large.Reachable() {
		return p.large.Remote(), true
	}
	return lmt.Remote{}, false
}
