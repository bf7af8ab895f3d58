package ch3

import (
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// packetsPerRound keeps a message that goes as packets from holding the lock
// for longer than one that goes through the pipeline.
const packetsPerRound = 16

// offered returns the send that the receiver names, in no list, or nil.
func (e *Engine) offered(id uint64) *request {
	r := e.transfers.get(id)
	if r != nil && r.stage == stagePushing {
		e.stopPushing(r)
	}
	if r == nil || r.stage != stageOffered {
		return nil
	}
	return r
}

// onCTS starts the sender's half of a rendezvous.
func (e *Engine) onCTS(id uint64, remoteID uint32, how way, flags uint16, w words) (sound bool) {
	r, usedHeadStart := e.offered(id), flags == flagAhead
	if r == nil || usedHeadStart && !r.ahead || w[0] > uint64(r.op.Buf.Size()) {
		return false
	}
	p := r.peer
	if r.way == wayEager { // else this is the second CTS
		p.sending++
	}
	r.remoteID, r.way, r.size, r.chosen = remoteID, how, int(w[0]), lmt.Pipelined
	if how == wayDirect {
		r.chosen = lmt.Copied
	} else if flags == flagBypass {
		r.chosen = lmt.Bypassed
	}
	p.lastAsked = r.chosen
	if r.ahead && !usedHeadStart {
		p.headStartPause = headStartPause
	}
	mem, dense := r.op.Buf.Contiguous()
	switch {
	case how == wayDirect && dense && e.neighbour(p) != nil:
		r.stage, r.direct = stagePushing, p.large.StartPush(mem[:r.size], w[1], lmt.Ticket(w[2]))
		e.pushing.push(&r.node)
	case how != wayPackets && (how != wayPipeline || e.neighbour(p) == nil):
		return false
	case r.size == 0: // nothing is wanted, or the head start has brought it
		e.finishOutbound(r)
	default:
		r.stage = stageOutbound
		p.outbound.push(&r.node)
		e.markBusy(p)
	}
	return true
}

func (e *Engine) onDone(id uint64) (sound bool) {
	r := e.offered(id)
	if r != nil {
		e.finishOutbound(r)
	}
	return r != nil
}

// flushOutbound moves the oldest cleared send on, as far as there is room.
func (e *Engine) flushOutbound(p *peer) bool {
	r := p.outbound.first()
	if r == nil {
		return false
	}
	before := r.at
	if r.way == wayPipeline && !r.holdsBuffer {
		lend := r.chosen != lmt.Bypassed && e.mayLend(p) // bypassing gains nothing from warm slots
		if r.holdsBuffer = p.large.Acquire(r.remoteID, r.size, lend); !r.holdsBuffer {
			r.way = wayPackets
		}
	}
	switch mem, dense := r.op.Buf.Contiguous(); {
	case r.way == wayPipeline:
		r.at = p.large.Fill(&r.op.Buf, r.at, r.size, r.chosen == lmt.Bypassed)
	case dense && p.far != nil:
		r.at += p.far.Stream(p.rank, nemesis.Header{Kind: kindData, Context: uint64(r.remoteID)}, mem[r.at:r.size])
	default:
		p.sendPackets(r)
	}
	if r.at < r.size {
		return r.at > before
	}
	p.outbound.remove(&r.node)
	e.finishOutbound(r)
	return true
}

// mayLend reports whether a send to p may take one of this rank's copy buffers:
// not if other senders are using them, or are expected to.
func (e *Engine) mayLend(p *peer) bool { return e.inbound <= p.cleared && e.posted.count <= 1 }

func (p *peer) sendPackets(r *request) {
	for range packetsPerRound {
		if r.at == r.size {
			return
		}
		payload, ok := p.link.Reserve(p.rank, min(r.size-r.at, nemesis.MaxPayload))
		if !ok {
			return
		}
		r.op.Buf.Pack(payload, r.at)
		r.at += len(payload)
		p.link.Commit(p.rank, nemesis.Header{Kind: kindData, Context: uint64(r.remoteID)})
	}
}

// push copies one piece of a direct copy, and reports whether there was one.
func (e *Engine) push() bool {
	for r := e.pushing.first(); r != nil; r = e.pushing.first() {
		if r.direct.Push() {
			return true
		}
		e.stopPushing(r)
	}
	return false
}

func (e *Engine) stopPushing(r *request) {
	e.pushing.remove(&r.node)
	r.stage = stageOffered
}

func (e *Engine) finishOutbound(r *request) {
	r.peer.offered--
	r.peer.sending--
	r.peer.count(r.way, r.op.Buf.Size())
	e.transfers.remove(r)
	e.complete(r)
}
