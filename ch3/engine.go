// Package ch3 turns ordered packets into MPI's messages. It owns matching,
// requests, flow control, and the choice between eager and rendezvous.
//
// A short message is one packet (send.go). On arrival it meets the oldest
// posted receive that it matches, or waits among the unexpected (match.go,
// unexpected.go). A long or synchronous one sends only a request to send; once
// that has matched, the receiver answers clear to send and names the way
// (inbound.go), and the bytes follow through lmt or as packets (outbound.go).
// The commonest calls have fast paths past all of that (fast.go).
//
// Diagnostics stay off these paths until asked for: survey.go says what a rank
// waits for, inspect.go times and traces, and audit.go checks for misuse.
//
// The lock of a progress.Loop guards all of it. Exported methods take the lock
// unless they say otherwise; the others expect it held.
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package ch3

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/progress"
	"github.com/nempi/nempi/shmseg"
)

// An Engine is one rank's messaging.
type Engine struct {
	loop  progress.Loop
	place *job.Place
	shm   *nemesis.Shm
	mover *lmt.Mover
	// network is nil while all ranks share a host.
	network Network

	// refusal is why new operations fail; failure is why nothing moves any
	// more. A failure is also a refusal.
	refusal, failure error
	// detour closes the fast paths: there is a refusal, or an inspector.
	detour bool
	// refuses is refusal != nil, for those who do not hold the lock.
	refuses atomic.Bool
	// inspected is inspector != nil, for those who do not hold the lock.
	inspected bool

	peers []*peer // by rank, made on first use
	busy  []*peer // those with something that waits to leave

	posted     posted
	unexpected unexpected
	probers    []prober
	claimed    map[*message]struct{} // taken by a probe, and not yet received

	spare     []*request
	pending   int // requests that are not complete
	transfers transfers
	inbound   int // matched receives whose bytes have not all come
	pulling   list[request]
	pushing   list[request]

	shortcuts               uint32 // receives that have skipped the poll
	received, bytesReceived int64
	bounce                  []byte // between two layouts of this rank

	inspector     *inspector // nil without -check, -trace and -stats
	audited       map[*request]struct{}
	auditSequence uint64
	receiving     footprints
	loans         int //nolint:unused // only under the race detector
}

// New returns the engine of the rank at p. With a nil copier, large messages
// use only the pipeline. The caller must Close or Fail it, and then Stop it.
func New(p *job.Place, segment *shmseg.Segment, copier lmt.Copier) *Engine {
	e := &Engine{
		place:   p,
		shm:     nemesis.NewShm(p, segment),
		mover:   lmt.NewMover(p, segment, copier),
		peers:   make([]*peer, p.Size),
		claimed: map[*message]struct{}{},
		audited: map[*request]struct{}{},
	}
	e.loop.Start(p, segment, (*driver)(e))
	return e
}

// driver is the Engine as the layers below see it. It keeps their callbacks out
// of what the layer above can call.
type driver Engine

// Poll implements progress.Source.
func (d *driver) Poll() bool {
	e := (*Engine)(d)
	if e.failure != nil {
		return false
	}
	moved := e.shm.Poll(d)
	if e.network != nil {
		moved = e.network.Poll((*border)(e)) || moved
	}
	if len(e.busy) > 0 {
		moved = e.flushAll() || moved
	}
	if e.inbound > 0 {
		moved = e.mover.Drain(d) || moved
	}
	// Pulling comes first, as it leaves the bytes in the cache that wants them.
	return !e.pulling.empty() && e.pull() || !e.pushing.empty() && e.push() || moved
}

// Unfinished implements progress.Source.
func (d *driver) Unfinished() bool {
	return d.pending > 0 || len(d.busy) > 0 || d.network != nil && d.failure == nil && d.network.Unfinished()
}

// leave releases the lock at the end of a call that may have started work.
func (e *Engine) leave() {
	if (*driver)(e).Unfinished() {
		e.loop.Tend()
	}
	e.loop.Unlock()
}

// Stats are a rank's counters.
type Stats struct {
	Sent, Received, BytesSent, BytesReceived int64
	Eager, Pipelined, Direct                 int64
}

// Stats returns the counters so far.
func (e *Engine) Stats() Stats {
	e.loop.Lock()
	defer e.loop.Unlock()
	s := Stats{Received: e.received, BytesReceived: e.bytesReceived}
	for _, p := range e.peers {
		if p != nil {
			s.BytesSent += p.total().Bytes
			s.Eager += p.sent[wayEager].Messages
			s.Pipelined += p.sent[wayPipeline].Messages + p.sent[wayPackets].Messages
			s.Direct += p.sent[wayDirect].Messages
		}
	}
	s.Sent = s.Eager + s.Pipelined + s.Direct
	return s
}
