package observe

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/layout"
)

// An audit is a ch3.Follower. It follows one operation from its start until it
// is released: until the program may use the buffer again.
type audit struct {
	*Observer
	request ch3.Request
	channel *ch3.Channel // nil for a task
	op      *p2p.Op
	manner  ch3.Manner
	number  uint64
	stack   diag.Stack // where it was started, under -check

	note   *packet.Note // a send's own; for a receive, that of the message it matched
	whole  bool         // the receive takes all of the message
	forced bool         // -check made the send synchronous
	bytes  int          // received
	span   int64        // of a task, in the trace

	completed, reported bool
	footprint           *footprint // of a receive, in Observer.receiving
	flight              *flight
}

func (o *Observer) newAudit(r ch3.Request, c *ch3.Channel, op *p2p.Op, m ch3.Manner) *audit {
	o.sequence++
	a := &audit{Observer: o, request: r, channel: c, op: op, manner: m, number: o.sequence}
	o.audits[a] = struct{}{}
	if o.checking() {
		a.stack = diag.Here()
	}
	return a
}

// StartedTask implements ch3.Observer.
func (o *Observer) StartedTask(r ch3.Request, name string) ch3.Follower {
	a := o.newAudit(r, nil, new(p2p.Op), ch3.ByHandle)
	if name != "" {
		a.span = o.beginSpan(diag.TaskBegan, name)
	}
	return a
}

// Started implements ch3.Observer.
func (o *Observer) Started(r ch3.Request, c *ch3.Channel, op *p2p.Op, m ch3.Manner) ch3.Follower {
	a := o.newAudit(r, c, op, m)
	programs, receive := op.FromProgram(), op.Mode&p2p.Receive != 0
	if !receive && (o.checking() || o.hooks.Trace != nil) {
		a.note = &packet.Note{SentAt: o.trace(a.event(diag.Sent, op.Rank, op.Tag, op.Buf.Size()))}
	}
	switch {
	case !o.checking():
	case !receive:
		a.note.Checksum = checksum(&op.Buf, op.Buf.Size())
		if programs && m != ch3.Detached && op.Mode&p2p.Synchronous == 0 && op.Buf.Size() > unexpected.SmallLimit {
			op.Mode, a.forced = op.Mode|p2p.Synchronous, true
		}
	case programs && op.Grower == nil && op.Buf.Size() > 0:
		var other *audit
		a.footprint, other = o.receiving.add(a, &op.Buf)
		if other != nil {
			o.misused("started %s, whose buffer overlaps that of %s, which it has not waited for", a.origin(), other.origin())
		}
	}
	if programs && m == ch3.ByHandle && op.Grower == nil {
		a.flight = o.beginFlight(op)
	}
	return a
}

func (a *audit) event(kind diag.EventKind, rank, tag, bytes int) diag.Event {
	peer := a.channel.Members()[rank]
	return diag.Event{Kind: kind, Call: nameOf(a.channel, a.op.Call), Peer: int64(peer), Tag: int64(tag), Bytes: int64(bytes)}
}

// origin names the call that started the operation.
func (a *audit) origin() string {
	site, op := a.stack.Site().String(), a.op
	switch {
	case !op.FromProgram():
		return site
	case op.Mode&p2p.Receive == 0:
		return fmt.Sprintf("%s (to %v, %s)", site, peersOf(a.channel, op.Rank), p2p.TagName(op.Tag))
	case op.Rank == p2p.AnySource:
		return fmt.Sprintf("%s (from any rank, %s)", site, p2p.TagName(op.Tag))
	}
	return fmt.Sprintf("%s (from %v, %s)", site, peersOf(a.channel, op.Rank), p2p.TagName(op.Tag))
}

func (o *Observer) misused(format string, args ...any) {
	if !o.failed {
		o.flush()
		o.hooks.Misused("failed -check: it " + fmt.Sprintf(format, args...))
	}
}

// Note implements ch3.Follower.
func (a *audit) Note() *packet.Note { return a.note }

// Matched implements ch3.Follower.
func (a *audit) Matched(note *packet.Note, whole bool) { a.note, a.whole = note, whole }

// Completed implements ch3.Follower.
func (a *audit) Completed(s p2p.Status) {
	a.endSpan(a.span)
	if a.note != nil && a.op.Mode&p2p.Receive != 0 && s.Source >= 0 {
		ev := a.event(diag.Received, s.Source, s.Tag, s.Bytes)
		ev.SentAt = a.note.SentAt
		a.trace(ev)
		// A layout that covers a byte twice cannot give the message back.
		if a.checking() && a.whole && checksum(&a.op.Buf, s.Bytes) != a.note.Checksum && !coversTwice(&a.op.Buf) {
			a.misused("got a wrong checksum in %s: rank %d changed the send buffer in flight, or this rank the receive buffer",
				a.origin(), ev.Peer)
		}
	}
	a.completed, a.bytes = true, s.Bytes
	if a.reported {
		a.release()
	}
}

// Reported implements ch3.Follower.
func (a *audit) Reported() {
	if a.completed && !a.reported {
		a.release()
	}
	a.reported = true
}

// release gives the buffer back to the program.
func (a *audit) release() {
	op := a.op
	if a.flight != nil {
		a.endFlight(a.flight, op, a.bytes)
	}
	if a.footprint != nil {
		a.receiving.remove(a.footprint)
	}
	if a.checking() && a.note != nil && op.Mode&p2p.Receive == 0 && op.FromProgram() && a.manner != ch3.Detached &&
		checksum(&op.Buf, op.Buf.Size()) != a.note.Checksum {
		a.misused("changed the send buffer of %s while it was in flight", a.origin())
	}
	delete(a.audits, a)
}

// Finalizing implements ch3.Observer. It finds the requests that the program has forgotten.
func (o *Observer) Finalizing() {
	forgotten := slices.DeleteFunc(slices.Collect(maps.Keys(o.audits)), func(a *audit) bool {
		return a.manner != ch3.ByHandle || a.reported || len(a.request.Waiters()) > 0 || a.channel != nil && !a.op.FromProgram()
	})
	if !o.checking() || len(forgotten) == 0 {
		return
	}
	first, more := slices.MinFunc(forgotten, func(a, b *audit) int { return cmp.Compare(a.number, b.number) }), ""
	if len(forgotten) > 1 {
		more = fmt.Sprintf(", nor for %d more", len(forgotten)-1)
	}
	o.misused("never waited for the request of %s%s", first.origin(), more)
}

// Failing implements ch3.Observer. It releases every operation, as soon as that is complete.
func (o *Observer) Failing() {
	o.failed = true
	for a := range o.audits {
		a.Reported()
	}
}

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// checksum covers the first n packed bytes of b.
func checksum(b *layout.Buffer, n int) (sum uint32) {
	for piece := range b.Pieces(n) {
		sum = crc32.Update(sum, castagnoli(), piece)
	}
	return sum
}
