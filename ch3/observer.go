package ch3

import (
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/lmt"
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
	// both Completed and Reported. It may return nil.
	Started(r Request, c *Channel, op *p2p.Op, m Manner) Follower

	// StartedTask is Started for a generalized request, which may have no name.
	StartedTask(r Request, name string) Follower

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
	Completed(p2p.Status)
	// Reported says that the program has learnt of its end, or will learn of it with no further call.
	Reported()
}

// Observe has o told of the operations in the given manners. It comes before any operation.
func (in Held) Observe(o Observer, manners Manner) { in.e.observer, in.e.observed = o, manners }

func (e *Engine) follows(m Manner) bool { return e.observed&m != 0 }

func (e *Engine) follow(r *request, m Manner) {
	r.follower = e.observer.Started(r.handle(), r.channel, &r.op, m)
	r.watched = r.follower != nil
}

// report notes that the program has learnt of r's end, or will learn of it with no further call, as from Done's channel.
func (e *Engine) report(r *request) {
	if r.follower != nil {
		r.follower.Reported()
	}
	if r.expected {
		r.expected = false
		e.requests.expected.Remove(&r.node)
	}
}

// Forgotten names the expected requests that nobody waits for, oldest first.
func (in Held) Forgotten() (names []string) {
	for r := range in.e.requests.expected.All() {
		if len(r.waiters) == 0 {
			names = append(names, r.op.Call)
		}
	}
	return names
}

// Waiters returns those whom the end of an operation that is not spent will signal. The caller holds the lock.
func (h Request) Waiters() []*progress.Waiter { return h.request().waiters }

// Observer returns the engine's, or nil.
func (in Held) Observer() Observer { return in.e.observer }

// Unexpected returns the messages that no receive has matched.
func (in Held) Unexpected() *unexpected.Queue { return &in.e.unexpected }

// Received returns what the rank has received.
func (in Held) Received() diag.Flow { return in.e.received }

// Sent adds what the rank has sent to t.
func (in Held) Sent(t *diag.Traffic) {
	for _, p := range in.e.peers {
		if p != nil {
			t.AddTo(p.rank, p.sent[lmt.Eager], p.sent[lmt.Pipeline].Plus(p.sent[lmt.Bypass]).Plus(p.sent[lmt.Packets]), p.sent[lmt.Direct])
			t.AddShared(p.rank, p.sent[lmt.Shared], p.sent[lmt.Given])
		}
	}
}

// A Pending is a send, a receive or a probe that is not complete.
type Pending struct {
	Channel  *Channel
	Op       *p2p.Op
	Waiters  []*progress.Waiter
	Follower Follower
	Sink     Sink // nil unless it is a step of a generalized request

	Moving    bool // it has matched, and its bytes are on their way
	Throttled bool // it is a small send, and waits only because its receiver keeps too many
}

// Pending returns them all, the posted receives first and in order.
func (in Held) Pending() (all []Pending) {
	for _, r := range in.e.incomplete() {
		waits := r.stage == stageAnnounced || r.stage == stageHeld
		all = append(all, Pending{
			Channel: r.channel, Op: &r.op, Waiters: r.waiters, Follower: r.follower, Sink: r.sink,
			Moving:    !waits && r.stage != stagePosted && r.stage != stageProbing && r.stage != stageBacklog,
			Throttled: waits && r.op.AllowedBy(unexpected.ThrottleLong),
		})
	}
	return all
}
