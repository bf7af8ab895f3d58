package ch3

import (
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// eagerLimit is the longest message that goes without asking.
const eagerLimit = nemesis.MaxPayload

func (e *Engine) startSend(r *request) {
	p := e.peer(r.channel.members[r.op.Rank])
	r.peer = p
	if p.link == nil {
		e.sendToSelf(r)
		return
	}
	if !p.backlog.empty() && len(p.control) == 0 {
		// A program that only ever starts sends must not let the backlog grow for want of a poll.
		e.flushBacklog(p)
	}
	if p.backlog.empty() && e.announce(r) {
		e.announced(r)
		return
	}
	r.stage = stageBacklog
	p.backlog.push(&r.node)
	e.markBusy(p)
}

func (e *Engine) flushBacklog(p *peer) (moved bool) {
	for r := p.backlog.first(); r != nil && e.announce(r); r = p.backlog.first() {
		p.backlog.remove(&r.node)
		e.announced(r)
		moved = true
	}
	return moved
}

// envelope returns the envelope of a send.
func (r *request) envelope() envelope {
	item, size := r.op.Buf.Item(), r.op.Buf.Size()
	env := envelope{key{r.channel.context, r.channel.rank, int32(r.op.Tag)}, item.Sig(), size, size / max(item.Size(), 1), nil}
	if r.audit != nil {
		env.note = r.audit.note
	}
	return env
}

func (r *request) mayGoEagerly() bool {
	return r.op.Buf.Size() <= eagerLimit && r.op.Mode&Synchronous == 0
}

// announce sends r's first packet, if there is room: the whole message, or an
// RTS, which leaves r in stageOffered.
func (e *Engine) announce(r *request) bool {
	p, eager, length := r.peer, false, wordsBytes
	if r.audit != nil && !r.sendNote() {
		return false
	}
	if r.mayGoEagerly() && !p.link.Throttled(p.rank) {
		eager, length = true, r.op.Buf.Size()
	}
	payload, ok := p.link.Reserve(p.rank, length)
	if !ok {
		return false
	}
	env := r.envelope()
	h := nemesis.Header{Context: env.context, Sig: uint64(env.sig), Source: env.source, Tag: env.tag}
	if eager {
		h.Kind, h.Count = kindEager, uint16(env.count)
		if env.note != nil {
			h.Kind = kindNotedEager
		}
		r.op.Buf.Pack(payload, 0)
	} else {
		h.Kind, r.stage = kindRTS, stageOffered
		e.transfers.add(r)
		w := words{uint64(env.size), uint64(env.count), uint64(r.id)}
		if mem, dense := r.op.Buf.Contiguous(); dense {
			w[3] = lmt.Address(mem)
		}
		w.encode(payload)
		if e.claimHeadStart(r) {
			h.Count = flagAhead
		}
		p.offered++
	}
	p.link.Commit(p.rank, h)
	if r.ahead {
		p.large.Fill(&r.op.Buf, 0, env.size, false)
	}
	if p.writer == nil {
		p.writer = e.shm.Writer(p.rank)
	}
	return true
}

// announced completes r, which is in no list, if it went eagerly.
func (e *Engine) announced(r *request) {
	if r.stage != stageOffered {
		r.peer.count(wayEager, r.op.Buf.Size())
		if r.channel.context == closingContext {
			r.peer.sentClosing++
		}
		e.complete(r)
	}
}
