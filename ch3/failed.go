package ch3

import (
	"slices"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/lmt"
)

// This file is what a failure does beyond a departure (absent.go): it also ends what has matched, and Close.

// pollOut polls until nothing moves.
func (e *Engine) pollOut() {
	const rounds = 1024 // enough to empty every queue, and a bound in case others keep sending
	for i := 0; i < rounds && e.loop.Poll(); i++ {
	}
}

// MarkFailed says that another rank of the job has failed, and that its process has ended.
func (e *Engine) MarkFailed(rank int) {
	e.loop.Lock()
	defer Held{e}.Unlock()
	e.pollOut()
	p := e.peer(int32(rank))
	if e.failure != nil || p.failed || p.link == nil {
		return
	}
	p.failed, p.owed, p.control = true, false, nil
	e.absences.failed = append(e.absences.failed, p)
	e.impaired.Store(true)
	if e.refusal != nil { // Close is waiting for it
		e.fail(e.absences.failed[0].failure())
		return
	}
	if p.headStart.Size > 0 {
		p.headStart, p.headStartOf = lmt.Inflow{}, nil
		e.inbound--
	}
	for _, h := range e.handles() {
		if r := h.request(); h.Pending() && r.withPeer() && r.peer == p {
			e.dropTransfer(r, p.failure())
		}
	}
	e.reviewAll()
}

// withPeer reports whether a pending request cannot go on without r.peer.
func (r *request) withPeer() bool {
	return r.stage != stagePosted && r.stage != stageProbing && r.stage != stageOpening
}

// dropTransfer ends a send, or a receive that has matched, whose peer has failed.
func (e *Engine) dropTransfer(r *request, cause error) {
	switch r.stage {
	case stagePulling:
		r.direct.Drop()
		fallthrough
	case stageMatched, stageUnpacking:
		e.dropRendezvous(r, cause)
		return
	case stageBacklog:
		e.interrupt(r, cause)
		return
	case stagePacking:
		r.peer.packing.Remove(&r.node)
	case stagePushing:
		e.pushing.Remove(&r.node)
	default:
	}
	e.abandon(e.endTransfer(r), cause)
}

// MemberFailure returns an error if one of c's members has failed.
func (in Held) MemberFailure(c *Channel) error {
	for _, p := range in.e.absences.failed {
		if slices.Contains(c.members, int32(p.rank)) {
			return p.failure()
		}
	}
	return nil
}

// failureOf returns an error if op names a rank that has failed. A rank that failed after
// the first has usually just exited after sending its results, so its messages may still be received.
func (c *Channel) failureOf(op *p2p.Op) error {
	e := c.engine
	if e.absences.failed == nil || op.Rank < 0 {
		return nil
	}
	p := e.peer(c.members[op.Rank])
	if !p.failed || p != e.absences.failed[0] && op.Mode&p2p.Receive != 0 && e.unexpected.Find(c.key(op)) != nil {
		return nil
	}
	return p.failure()
}

// undeliverable returns why the bytes of a message that has matched will never come, or nil.
func (e *Engine) undeliverable(env *packet.Envelope) error {
	switch {
	case env.Kind == packet.KindRevoke:
		return errRevoked(int(env.From))
	case env.Kind == packet.KindRTS && e.peer(env.From).failed:
		return e.peer(env.From).failure()
	}
	return nil
}

// giveUp is Close after a rank has failed. It waits for nobody.
func (e *Engine) giveUp() error {
	e.pollOut()
	if e.network != nil {
		e.network.Flush()
	}
	e.fail(e.absences.failed[0].failure())
	e.drainIfFailed()
	return e.failure
}
