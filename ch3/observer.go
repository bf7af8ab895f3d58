package ch3

import (
	"slices"
	"time"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/progress"
)

// This file is all that -check, -trace, -stats, stall reports and the race
// detector see of the engine.

// A Manner is how the caller of an operation will learn that it has ended.
type Manner uint8

// The manners, which are bits of a set.
const (
	Blocking Manner = 1 << iota
	ByHandle
	Detached
	unobserved // a probe
)

// An Observer is told, under the lock, what a rank does.
type Observer interface {
	// Started may change op, which stays valid until the Follower has been told
	// both Completed and Reported. c is nil for a task. It may return nil.
	Started(r Request, c *Channel, op *Op, m Manner) Follower

	// WaitBegins and WaitEnds enclose a wait. c and call may be unknown.
	WaitBegins(c *Channel, call string)
	WaitEnds()

	// Finalizing comes before the engine refuses operations, and Failing before it ends those that are left.
	Finalizing()
	Failing()
}

// A Follower is told, under the lock, how one operation goes.
type Follower interface {
	// Note returns what is to go ahead of a send's message, or nil.
	Note() *packet.Note
	// Matched gives a receive its message's note, if any, and says whether it takes all of the message.
	Matched(note *packet.Note, whole bool)
	Completed(Status)
	// Reported says that the program knows that it is complete, or will without another call.
	Reported()
}

// Observe has o told of the operations in the given manners. It comes before any operation.
func (e *Engine) Observe(o Observer, manners Manner) {
	e.loop.Lock()
	defer e.loop.Unlock()
	e.observer, e.observed = o, manners
}

func (e *Engine) follows(m Manner) bool { return e.observed&m != 0 }

func (e *Engine) follow(r *request, m Manner) {
	r.follower = e.observer.Started(r.handle(), r.channel, &r.op, m)
	r.watched = r.follower != nil
}

// Awaited reports whether a goroutine is waiting for the operation. The caller holds the lock.
func (h Request) Awaited() bool { return h.pending() && len(h.request().waiters) > 0 }

// Watch has call run, without the lock, about once a period while anybody waits.
func (e *Engine) Watch(period time.Duration, call func()) {
	e.loop.Lock()
	defer e.loop.Unlock()
	e.loop.Watch(period, call)
}

// An Inspection is a view of an engine whose lock is held. So are its methods' results.
type Inspection struct{ e *Engine }

// Inspect calls f under the lock.
func (e *Engine) Inspect(f func(Inspection)) {
	e.loop.Lock()
	defer e.leave()
	f(Inspection{e})
}

// Loop returns the engine's loop, which knows who waits.
func (in Inspection) Loop() *progress.Loop { return &in.e.loop }

// Traffic returns what the rank has sent.
func (in Inspection) Traffic() diag.Traffic { return in.e.traffic(map[int]diag.Flow{}) }

// Moves changes whenever a message is sent, arrives or is asked for.
func (in Inspection) Moves() uint64 {
	e, t := in.e, in.e.traffic(nil)
	return uint64(e.requests.pending) + 2*e.requests.completed + e.unexpected.Arrived + uint64(t.Total().Messages)
}

// A Pending is a send, a receive or a probe that is not complete.
type Pending struct {
	Channel  *Channel
	Op       *Op
	Waiters  []*progress.Waiter
	Follower Follower

	Moving    bool // it has matched, and its bytes are on their way
	Throttled bool // it is a small send, and waits only because its receiver keeps too many
}

// Pending returns them all, the posted receives first and in order.
func (in Inspection) Pending() (all []Pending) {
	add := func(r *request) {
		waits := r.stage == stageAnnounced || r.stage == stageHeld
		all = append(all, Pending{
			Channel: r.channel, Op: &r.op, Waiters: r.waiters, Follower: r.follower,
			Moving:    !waits && r.stage != stagePosted && r.stage != stageProbing && r.stage != stageBacklog,
			Throttled: waits && r.op.allowedBy(unexpected.ThrottleLong),
		})
	}
	e := in.e
	for _, entry := range slices.Concat(e.posted.All(), e.probes.All()) {
		add(entry.Value)
	}
	for _, r := range e.transfers.byID {
		if r != nil {
			add(r)
		}
	}
	for _, p := range e.busy {
		for r := range p.backlog.All() {
			add(r)
		}
	}
	return all
}

// Unexpected returns the keys of the program's messages that no receive has
// matched, oldest first. Each Source is the sender's rank in the job.
func (in Inspection) Unexpected() (keys []match.Key) {
	for _, m := range in.e.unexpected.All() {
		var env packet.Envelope
		if unexpected.Open(m, &env); env.Key.Context != closingContext {
			keys = append(keys, match.Key{Context: env.Key.Context, Source: env.From, Tag: env.Key.Tag})
		}
	}
	return keys
}
