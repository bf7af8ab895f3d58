package ch3

import (
	"context"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
)

// This file cancels operations. Unlike an interruption (interrupt.go), that never
// fails another rank's receive: a message is either received whole, or by nobody.

// Cancel ends a receive that has not matched, or a send that has not left, with
// context.Canceled, and reports whether it did.
func (h Request) Cancel() bool {
	if !h.Pending() {
		return false
	}
	e := h.engine()
	e.loop.Lock()
	defer e.loop.Unlock()
	return e.cancel(h)
}

func (e *Engine) cancel(h Request) bool {
	if !h.Pending() {
		return false
	}
	r := h.request()
	switch {
	case r.stage == stageGeneralized:
		if !e.cancel(r.owner.Proxy()) {
			return false
		}
		e.report(r)
		e.pollAlso() // the proxy's sink has asked for it
		return true
	case r.op.Mode&p2p.Uncancellable != 0 || !r.unannounced():
		return false
	}
	e.withdraw(r)
	e.report(r)
	e.completeCancelled(r)
	return true
}

func (e *Engine) completeCancelled(r *request) {
	r.status, r.err = p2p.NoStatus(), context.Canceled
	e.complete(r)
}

// StartCancel is Cancel that also reaches a send whose envelope has left, as MPI_Cancel must.
// The receiver's engine decides, so only the outcome says whether the send was cancelled.
func (h Request) StartCancel() {
	if !h.Pending() {
		return
	}
	r, e := h.request(), h.engine()
	e.loop.Lock()
	defer e.leaveFlushed()
	if !e.cancel(h) && h.Pending() && r.stage == stageAnnounced && !r.cancelling {
		r.cancelling = true
		e.sendAbout(r.peer, packet.KindCancel, r.id)
	}
}

// onCancel drops a message, unless a receive or a probe has it: then its send ends as usual.
func (e *Engine) onCancel(from int, id packet.ID) (valid bool) {
	if m := e.unexpected.Named(from, id); m != nil && !m.Claimed() {
		e.void(m)
		e.sendAbout(e.peer(int32(from)), packet.KindCancelled, id)
	}
	return true
}

func (e *Engine) onCancelled(from int, id packet.ID) (valid bool) {
	r := e.named(from, uint64(id))
	if r == nil || r.stage != stageAnnounced || !r.cancelling {
		return e.revoked(from, id)
	}
	r.leaveCounts()
	e.completeCancelled(e.endTransfer(r))
	return true
}
