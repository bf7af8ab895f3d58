package ch3

import (
	"context"
	"slices"

	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/list"
)

// This file ends an operation that has not matched, without waiting for any other rank.

// A binding holds the requests that end with one context. It outlives them, so
// that the context's next operation allocates nothing.
type binding struct {
	done     <-chan struct{}
	stop     func() bool
	requests list.List[request]
}

// bindings are an engine's, by their contexts' channels.
type bindings struct {
	all     map[<-chan struct{}]*binding
	latest  *binding
	sweepAt int // how many there may be before the idle ones are dropped
}

// idleBindings is the slack in the number of bindings: idle ones are swept once there are twice
// as many as were in use, plus this. Otherwise contexts that nobody cancels would pile up.
const idleBindings = 64

// Bind has the Owner of a pending generalized request told when ctx ends. ctx may be nil.
func (in Held) Bind(h Request, ctx context.Context) { in.e.bind(h.request(), ctx) }

func (e *Engine) bind(r *request, ctx context.Context) {
	if ctx == nil || e.failure != nil {
		return
	}
	bs, done := &e.bindings, ctx.Done()
	if bs.latest == nil || bs.latest.done != done {
		bs.latest = bs.all[done]
	}
	if bs.latest == nil {
		bs.latest = e.newBinding(ctx)
	}
	r.binding, r.watched = bs.latest, true
	r.binding.requests.Push(&r.inBinding)
}

func (e *Engine) newBinding(ctx context.Context) *binding {
	bs, b := &e.bindings, &binding{done: ctx.Done()}
	if len(bs.all) >= bs.sweepAt {
		bs.sweep()
	}
	bs.all[b.done] = b
	b.stop = context.AfterFunc(ctx, func() {
		e.loop.Lock()
		defer Held{e}.Unlock()
		bs.drop(b)
		for r := b.requests.First(); r != nil; r = b.requests.First() {
			r.unbind()
			e.interrupt(r, ctx.Err())
		}
	})
	return b
}

func (r *request) unbind() {
	if r.binding != nil {
		r.binding.requests.Remove(&r.inBinding)
		r.binding = nil
	}
}

// sweep drops the bindings that have no requests.
func (bs *bindings) sweep() {
	if bs.all == nil {
		bs.all = map[<-chan struct{}]*binding{}
	}
	for _, b := range bs.all {
		if b.requests.Empty() {
			b.stop()
			bs.drop(b)
		}
	}
	bs.sweepAt = 2*len(bs.all) + idleBindings
}

// dropAll keeps the program's contexts from holding on to an engine that has ended.
func (bs *bindings) dropAll() {
	for _, b := range bs.all {
		b.stop()
		bs.drop(b)
	}
}

func (bs *bindings) drop(b *binding) {
	if bs.all[b.done] == b {
		delete(bs.all, b.done)
	}
	if bs.latest == b {
		bs.latest = nil
	}
}

// Interrupt ends an operation with cause, as its context would. It leaves one that has matched, or is complete.
func (in Held) Interrupt(h Request, cause error) {
	if h.Pending() {
		in.e.interrupt(h.request(), cause)
	}
}

func (e *Engine) interrupt(r *request, cause error) {
	switch {
	case r.stage == stageGeneralized:
		r.owner.Interrupt(cause)
		return
	case r.stage == stageAnnounced:
		e.revoke(r)
	case r.unannounced() || r.stage == stageHeld:
		e.withdraw(r)
	default:
		return
	}
	e.abandon(r, cause)
}

// unannounced reports whether r has not matched, and neither another rank nor a probe relies on it.
func (r *request) unannounced() bool {
	return r.stage == stagePosted || r.stage == stageProbing || r.stage == stageBacklog || r.stage == stageHeld && !r.claim.m.Claimed()
}

// withdraw takes a request that no other rank knows of out of its list.
func (e *Engine) withdraw(r *request) {
	switch r.stage {
	case stagePosted:
		e.posted.Remove(&r.entry)
	case stageProbing:
		e.probes.Remove(&r.entry)
	case stageBacklog:
		r.peer.backlog.Remove(&r.node)
		e.loop.Kick() // the next one may be short enough to fit
	default:
		e.void(r.claim.m)
		e.endTransfer(r)
	}
}

// revoke takes back a send whose receiver has its envelope, and has not been heard to match it.
//
// The receiver may be reading the buffer, so lmt is told before the program gets the buffer
// back. A CTS or Done may be on its way, so a placeholder keeps the id until the Revoked comes.
func (e *Engine) revoke(r *request) {
	p := r.peer
	if p.large != nil {
		p.large.Revoke()
	}
	e.sendAbout(p, packet.KindRevoke, r.id)
	e.transfers.Replace(r.id, &request{stage: stageRevoked, peer: p})
	r.leaveCounts()
	*r.transfer = transfer{}
}

// sendAbout sends a packet that names one of the sender's messages.
func (e *Engine) sendAbout(p *peer, kind uint8, sender packet.ID) {
	e.sendControl(p, kind, layout.BytesOf(&packet.Done{Sender: sender}))
}

// onRevoke drops a message that its sender has taken back, or ends the receive that
// has matched it. One whose bytes have all left the sender is received as if nothing had happened.
func (e *Engine) onRevoke(from int, id packet.ID) (valid bool) {
	p := e.peer(int32(from))
	e.mover.DrainAll((*driver)(e)) // the id may also be that of an earlier message, whose sender has finished
	if m := e.unexpected.Named(from, id); m != nil {
		e.void(m)
	} else if r := p.receiving(id); r != nil {
		if r.stage == stagePulling {
			r.direct.Drop()
		}
		e.dropRendezvous(r, errRevoked(from))
	}
	if p.large != nil {
		p.large.HeardRevoke()
	}
	e.sendAbout(p, packet.KindRevoked, id)
	return true
}

func errRevoked(from int) error {
	return errs.New(errs.Aborted, "rank %d of the job gave up the send that this had matched, as when its context ends", from)
}

// void discards a message that cannot be received any more. If a probe has claimed it, its receive will say so.
func (e *Engine) void(m *unexpected.Message) {
	if m.Claimed() {
		e.unexpected.Revoke(m)
	} else {
		e.unexpected.Discard(m)
	}
	e.throttle()
}

// receiving returns the receive that has matched the peer's long message of that id, or nil.
func (p *peer) receiving(id packet.ID) *request {
	if i := slices.IndexFunc(p.cleared, func(r *request) bool { return r.remoteID == id }); i >= 0 {
		return p.cleared[i]
	}
	if p.matchedByID == nil {
		p.matchedByID = map[packet.ID]*request{}
		for r := range p.matched.All() {
			p.matchedByID[r.remoteID] = r
		}
	}
	return p.matchedByID[id]
}

// dropRendezvous ends a receive whose sender will not finish the message.
func (e *Engine) dropRendezvous(r *request, cause error) {
	switch r.stage {
	case stageMatched:
		r.peer.leaveLine(r)
		e.inbound--
		e.endTransfer(r)
	case stagePulling:
		e.pulling.Remove(&r.node)
		fallthrough
	default:
		e.endRendezvous(r)
	}
	e.abandon(r, cause)
}

// revoked reports whether a rank names a send that has been taken back.
func (e *Engine) revoked(from int, id packet.ID) bool {
	r := e.named(from, uint64(id))
	return r != nil && r.stage == stageRevoked
}

func (e *Engine) onRevoked(from int, id packet.ID) (valid bool) {
	valid = e.revoked(from, id)
	if valid {
		e.transfers.Remove(id)
	}
	return valid
}
