package ch3

import (
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// clearedPerPeer is how many of one sender's messages are clear to send at a
// time. It is enough to keep the sender busy, and few enough that the way of
// each is chosen on fresh measurements.
const clearedPerPeer = 4

func (e *Engine) onRTS(env *envelope, o offer) {
	if r := e.posted.take(env.key); r != nil {
		e.acceptOffer(r, env, o)
		return
	}
	m := e.unexpected.newMessage(env, 0)
	o.ahead = false
	m.rendezvous, m.offer = true, o
	e.keep(m)
}

// acceptOffer starts the receiver's half of a rendezvous.
func (e *Engine) acceptOffer(r *request, env *envelope, o offer) {
	p := e.peer(o.from)
	size := e.admit(r, env)
	if size == 0 {
		e.sendControl(p, nemesis.Header{Kind: kindCTS, Context: uint64(o.id), Tag: int32(wayPackets)}, words{})
		e.complete(r)
		return
	}
	e.inbound++
	e.transfers.add(r)
	r.peer, r.size, r.remoteID, r.address = p, size, o.id, o.address
	if p.cleared < clearedPerPeer {
		p.cleared++
		if o.ahead && size == env.size {
			e.useHeadStart(r)
		} else {
			e.clear(r)
		}
		return
	}
	r.stage = stageMatched
	p.matched.push(&r.node)
}

// clear chooses the way for r, which is in no list, and tells the sender.
func (e *Engine) clear(r *request) {
	r.stage, r.way, r.timed = stageFilling, wayPackets, false
	h, w := nemesis.Header{Kind: kindCTS, Context: uint64(r.remoteID), Sig: uint64(r.id)}, words{uint64(r.size)}
	if r.size > nemesis.MaxPayload && e.neighbour(r.peer) != nil {
		r.way = wayPipeline
		switch r.chosen = e.choose(r); r.chosen {
		case lmt.Bypassed:
			h.Count = flagBypass
		case lmt.Copied:
			w[1], w[2] = e.startPull(r)
		}
	}
	h.Tag = int32(r.way)
	e.sendControl(r.peer, h, w)
}

// choose returns the way that has been fastest for messages like r, of those that are possible.
func (e *Engine) choose(r *request) lmt.Way {
	p, n := r.peer, r.peer.large
	if _, dense := r.op.Buf.Contiguous(); !dense || r.address == 0 || r.size < lmt.MinChosen {
		return lmt.Pipelined
	}
	mayCopy := r.size >= lmt.MinDirect && n.Reachable()
	// When large messages flow both ways, one rank's long system calls make the
	// other's pipeline look slow, and both would settle on direct copy. So the
	// lower rank measures for the pair, and the higher one follows.
	if p.sending > 0 && p.rank < e.place.Rank {
		if p.lastAsked == lmt.Copied && !mayCopy {
			return lmt.Pipelined
		}
		return p.lastAsked
	}
	r.timed, r.began = true, hw.Now()
	return n.Choose(r.size, mayCopy)
}

// startPull makes r a direct copy, and returns what the sender needs for its
// part. If too many are under way, it leaves r to the pipeline.
func (e *Engine) startPull(r *request) (address, ticket uint64) {
	mem, _ := r.op.Buf.Contiguous()
	var started bool
	if r.direct, started = r.peer.large.StartPull(mem[:r.size], r.address); !started {
		r.chosen = lmt.Pipelined
		return 0, 0
	}
	r.stage, r.way = stagePulling, wayDirect
	e.pulling.push(&r.node)
	e.loop.Kick()
	return lmt.Address(mem), uint64(r.direct.Ticket())
}

func (e *Engine) onData(id uint64, data []byte) (sound bool) {
	r := e.transfers.get(id)
	if r == nil || r.stage != stageFilling || len(data) > r.size-r.at {
		return false
	}
	e.fill(r, data)
	return true
}

// Piece implements lmt.PieceSink.
func (d *driver) Piece(id uint32, data []byte) bool {
	e := (*Engine)(d)
	switch {
	case e.failure != nil:
		return false
	case id&lmt.Unasked != 0:
		return e.headStartPiece(e.peer(int32(e.place.Neighbours[id&^lmt.Unasked])), data)
	}
	return e.fill(e.transfers.get(uint64(id)), data)
}

// fill unpacks the next bytes of r, and reports whether they were the last.
func (e *Engine) fill(r *request, data []byte) bool {
	if !r.inPlace(data) {
		r.op.Buf.Unpack(data, r.at)
	}
	if r.at += len(data); r.at < r.size {
		return false
	}
	e.finishInbound(r)
	return true
}

// pull ends the direct copies that can end, up to the first one that it can
// copy a piece of. It reports whether it did either.
func (e *Engine) pull() (moved bool) {
	for r := e.pulling.first(); r != nil; {
		next := e.pulling.after(&r.node)
		copied := r.direct.Pull()
		ended, whole := r.direct.End()
		if ended {
			e.endPull(r, whole)
		}
		if copied {
			return true
		}
		moved, r = moved || ended, next
	}
	return moved
}

func (e *Engine) endPull(r *request, whole bool) {
	e.pulling.remove(&r.node)
	if !whole {
		e.clear(r) // the sender is no longer reachable, so this takes the pipeline
		return
	}
	e.sendControl(r.peer, nemesis.Header{Kind: kindDone, Context: uint64(r.remoteID)}, words{})
	e.finishInbound(r)
}

// finishInbound completes r, and gives its turn to the sender's next message.
func (e *Engine) finishInbound(r *request) {
	p := r.peer
	if r.timed {
		// Time spent behind an earlier message is not this one's.
		now := hw.Now()
		p.large.Record(r.chosen, r.size, now-max(r.began, p.lastDone))
		p.lastDone = now
	}
	e.inbound--
	e.transfers.remove(r)
	e.complete(r)
	if next := p.matched.first(); next != nil {
		p.matched.remove(&next.node)
		e.clear(next)
	} else {
		p.cleared--
	}
}
