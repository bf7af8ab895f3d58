package ch3

import (
	"fmt"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
)

// surelyFits is the longest message that a receive makes room for without asking the system.
const surelyFits = 256 << 20

func (c *Channel) key(op *Op) key { return key{c.context, int32(op.Rank), int32(op.Tag)} }

func (e *Engine) startReceive(r *request, k key) {
	if e.unexpected.count > 0 {
		if m := e.unexpected.find(k); m != nil {
			e.unexpected.remove(m)
			e.receiveKept(r, m)
			return
		}
	}
	e.posted.add(r, k)
}

// receiveKept gives r a message that is in no list.
func (e *Engine) receiveKept(r *request, m *message) {
	switch {
	case m.own != nil:
		e.copyToSelf(r, m.own)
	case m.rendezvous:
		e.acceptOffer(r, &m.envelope, m.offer)
	default:
		e.receiveEager(r, &m.envelope, m.data)
	}
	e.discard(m)
}

// fit is receiveEager's copy and counts for the common case, a slice that simply
// holds the message. Otherwise it does nothing.
func (e *Engine) fit(r *request, sig layout.Sig, payload []byte) bool {
	mem, dense := r.op.Buf.Contiguous()
	item, n := r.op.Buf.Item(), len(payload)
	if !dense || n == 0 || n > len(mem) || r.op.Grower != nil || !item.Accepts(sig, n) {
		return false
	}
	r.status.Count, r.status.Bytes = int(uint64(n)/uint64(item.Size())), n
	e.received++
	e.bytesReceived += int64(n)
	if n <= hw.Line {
		copy(mem, payload)
	} else {
		hw.Copy(mem, payload)
	}
	return true
}

func (e *Engine) receiveEager(r *request, env *envelope, payload []byte) {
	r.op.Buf.Unpack(payload[:e.admit(r, env)], 0)
	e.complete(r)
}

// admit sets the status and error of a receive that has matched a message, and
// returns how many of the message's bytes it takes.
func (e *Engine) admit(r *request, env *envelope) int {
	buf, n := &r.op.Buf, env.size
	item := buf.Item()
	switch {
	case !buf.Accepts(env.sig, n) || n == 0 && r.op.Mode&NonEmpty != 0 && item.Size() > 0:
		r.refuse(env, mismatch(env, item))
		n = 0
	case r.op.Grower != nil && n > surelyFits && !fitsMemory(n):
		r.refuse(env, errs.New(errs.Truncated, "message has %d bytes, which is more memory than this host has", n))
		n = 0
	case r.op.Grower != nil:
		*buf = layout.Dense(r.op.Grower.Grow(n), item)
	case n > buf.Size():
		r.refuse(env, truncation(env, buf))
		n = buf.Size()
	}
	r.status.Source, r.status.Tag, r.status.Count, r.status.Bytes = int(env.source), int(env.tag), n, n
	if size := item.Size(); size > 1 {
		r.status.Count = n / size
	}
	if r.audit != nil {
		r.audit.note, r.audit.whole = env.note, n == env.size
	}
	e.received++
	e.bytesReceived += int64(n)
	return n
}

// refuse sets the error of a receive, in terms of the message that it matched.
func (r *request) refuse(env *envelope, cause error) {
	op := r.op
	op.Rank, op.Tag = int(env.source), int(env.tag)
	r.err = op.Explain(r.channel.Rank(), cause)
}

func mismatch(env *envelope, item *layout.Type) error {
	sent := fmt.Sprintf("message has %d bytes of %v", env.size, env.sig)
	switch {
	case env.size == 0:
		return errs.New(errs.TypeMismatch, "message is empty, so it holds no %s; use Recv", item.Name())
	case item.Size() > 0 && item.Accepts(env.sig, item.Size()):
		return errs.New(errs.TypeMismatch, "%s, which ends inside an element: each %s has %d bytes", sent, item.Name(), item.Size())
	}
	return errs.New(errs.TypeMismatch, "%s, buffer holds %s; use the same basic types in the same order on both sides, or bytes on one",
		sent, item.Name())
}

func truncation(env *envelope, buf *layout.Buffer) error {
	item := buf.Item()
	if size := item.Size(); size > 0 && env.size%size == 0 {
		unit := item.Name()
		if unit[len(unit)-1] != 's' {
			unit += "s"
		}
		return errs.New(errs.Truncated, "message has %d %s, buffer holds %d; use RecvAppend", env.size/size, unit, buf.Size()/size)
	}
	return errs.New(errs.Truncated, "message has %d bytes, buffer holds %d; use RecvAppend", env.size, buf.Size())
}
