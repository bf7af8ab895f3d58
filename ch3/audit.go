package ch3

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/layout"
)

// bufferedLimit is the longest send that a program may expect not to wait for its receiver.
const bufferedLimit = 1 << 10

// A manner is how the caller of an operation will learn that it has ended.
type manner uint8

const (
	blocking manner = iota
	byHandle
	never
)

// An audit follows one request under -check, -trace or the race detector, from
// its start until it is released: until the program may use the buffer again.
type audit struct {
	note     *note // a send's own; for a receive, that of the message it matched
	noteSent bool
	whole    bool // the receive takes all of the message

	sequence uint64
	stack    diag.Stack // where it was started, under -check
	manner   manner
	forced   bool       // -check made the send synchronous
	eagerly  bool       // release it as soon as it completes
	footing  *footprint // of a receive, in Engine.receiving
	loan     *loan
}

// auditing reports whether an operation needs an audit.
func (e *Engine) auditing(m manner) bool { return e.inspector != nil || raceBuild && m == byHandle }

func (e *Engine) checking() bool { return e.inspector != nil && e.inspector.check }

func (e *Engine) newAudit(r *request, m manner) *audit {
	e.auditSequence++
	r.audit, r.watched = &audit{manner: m, sequence: e.auditSequence}, true
	e.audited[r] = struct{}{}
	if e.checking() {
		r.audit.stack = diag.Here()
	}
	return r.audit
}

// beginAudit follows a send or a receive that is about to start.
func (e *Engine) beginAudit(r *request, m manner) {
	a, op := e.newAudit(r, m), &r.op
	programs, receive := op.Call != "", op.Mode&Receive != 0
	if in := e.inspector; in != nil && !receive && (in.check || in.Trace != nil) {
		a.note = &note{sentAt: e.trace(r.event(diag.Sent, op.Rank, op.Tag, op.Buf.Size()))}
	}
	switch {
	case !e.checking():
	case !receive:
		a.note.checksum = e.checksum(&op.Buf, op.Buf.Size())
		if programs && m != never && op.Mode&Synchronous == 0 && op.Buf.Size() > bufferedLimit {
			op.Mode, a.forced = op.Mode|Synchronous, true
		}
	case programs && op.Grower == nil && op.Buf.Size() > 0:
		var other *request
		if a.footing, other = e.receiving.add(r); other != nil {
			e.misused("started %s, whose buffer overlaps that of %s, which it has not waited for", r.origin(), other.origin())
		}
	}
	if raceBuild && programs && m == byHandle && op.Grower == nil {
		a.loan = e.lend(op)
	}
}

func (r *request) event(kind diag.EventKind, rank, tag, bytes int) diag.Event {
	c := r.channel
	if rank < len(c.members) { // a message from another host may name any source
		rank = int(c.members[rank])
	}
	return diag.Event{Kind: kind, Call: c.name(r.op.Call), Peer: int64(rank), Tag: int64(tag), Bytes: int64(bytes)}
}

// origin names the call that started an audited request.
func (r *request) origin() string {
	site := r.audit.stack.Site().String()
	switch {
	case r.channel == nil || r.op.Call == "":
		return site
	case r.op.Mode&Receive == 0:
		return fmt.Sprintf("%s (to %v, %s)", site, r.channel.peers(r.op.Rank), tagName(r.op.Tag))
	case r.op.Rank == AnySource:
		return fmt.Sprintf("%s (from any rank, %s)", site, tagName(r.op.Tag))
	}
	return fmt.Sprintf("%s (from %v, %s)", site, r.channel.peers(r.op.Rank), tagName(r.op.Tag))
}

func (e *Engine) misused(format string, args ...any) {
	if e.failure == nil {
		e.inspector.flush()
		e.inspector.Misused("failed -check: it " + fmt.Sprintf(format, args...))
	}
}

// completeAudit checks and records a request that has just completed.
func (e *Engine) completeAudit(r *request) {
	a, s := r.audit, &r.status
	if a.note != nil && r.op.Mode&Receive != 0 && s.Source >= 0 {
		ev := r.event(diag.Received, s.Source, s.Tag, s.Bytes)
		ev.SentAt = a.note.sentAt
		e.trace(ev)
		// A layout that covers a byte twice cannot give the message back.
		if e.checking() && a.whole && e.checksum(&r.op.Buf, s.Bytes) != a.note.checksum && !coversTwice(&r.op.Buf) {
			e.misused("got a wrong checksum in %s: rank %d changed the send buffer in flight, or this rank the receive buffer",
				r.origin(), ev.Peer)
		}
	}
	if a.eagerly {
		e.release(r)
	}
}

// release gives the buffer of an audited request back to the program.
func (e *Engine) release(r *request) {
	a, op := r.audit, &r.op
	if a.loan != nil {
		e.repay(a.loan, op, r.status.Bytes)
	}
	if a.footing != nil {
		e.receiving.remove(a.footing)
	}
	if e.checking() && a.note != nil && op.Mode&Receive == 0 && op.Call != "" && a.manner != never &&
		e.checksum(&op.Buf, op.Buf.Size()) != a.note.checksum {
		e.misused("changed the send buffer of %s while it was in flight", r.origin())
	}
	r.audit = nil
	delete(e.audited, r)
}

// releaseOnceDone is for a program that will know of r's end without spending it.
func (e *Engine) releaseOnceDone(r *request) {
	switch {
	case r.audit == nil:
	case r.done:
		e.release(r)
	default:
		r.audit.eagerly = true
	}
}

// releaseAll ends the audits of an engine that has stopped.
func (e *Engine) releaseAll() {
	for r := range e.audited {
		e.releaseOnceDone(r)
	}
}

// checkWaitedFor finds the requests that a program which is finalizing has forgotten.
func (e *Engine) checkWaitedFor() {
	forgotten := slices.DeleteFunc(slices.Collect(maps.Keys(e.audited)), func(r *request) bool {
		return r.audit.manner != byHandle || r.audit.eagerly || len(r.waiters) > 0 || r.channel != nil && r.op.Call == ""
	})
	if len(forgotten) == 0 {
		return
	}
	first, more := slices.MinFunc(forgotten, func(a, b *request) int { return int(a.audit.sequence - b.audit.sequence) }), ""
	if len(forgotten) > 1 {
		more = fmt.Sprintf(", nor for %d more", len(forgotten)-1)
	}
	e.misused("never waited for the request of %s%s", first.origin(), more)
}

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// checksum covers the first n packed bytes of b.
func (e *Engine) checksum(b *layout.Buffer, n int) (sum uint32) {
	if mem, dense := b.Contiguous(); dense {
		return crc32.Checksum(mem[:n], castagnoli())
	}
	for at := 0; at < n; at += bounceBytes {
		piece := e.bounceBuffer(n - at)
		b.Pack(piece, at)
		sum = crc32.Update(sum, castagnoli(), piece)
	}
	return sum
}
