package ch3

import (
	"bytes"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/race"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// This file is the sender's half of a message, in the order in which it happens.

const (
	// EagerLimit is the longest message that goes without asking, apart from those of
	// sendLong. A longer one stays in the sender's memory until it has matched.
	EagerLimit = nemesis.MaxPayload

	// headStartPause is how many messages go without a head start after one was
	// wasted, so that a receiver that is always late costs few extra copies.
	headStartPause = 8

	// packetsPerRound keeps a message that goes as packets from holding the lock
	// for longer than one that goes through the pipeline.
	packetsPerRound = 16
)

// Send returns once op's buffer is the caller's again.
func (c *Channel) Send(op *p2p.Op) error {
	e := c.engine
	e.loop.Lock()
	if c.sendAtOnce(op, Blocking) {
		e.loop.Unlock()
		return nil
	}
	_, err := e.finish(c.startSend(op, Blocking).handle())
	e.leaveFlushed()
	return err
}

// Isend starts a Send. op's buffer belongs to the engine until the request completes.
func (c *Channel) Isend(op *p2p.Op) Request {
	e := c.engine
	e.loop.Lock()
	if c.sendAtOnce(op, ByHandle) {
		r := e.newRequest()
		e.complete(r)
		handle := r.handle()
		e.loop.Unlock()
		return handle
	}
	handle := c.startSend(op, ByHandle).handle()
	e.leave()
	return handle
}

// TrySend is Send if the message can leave at once, and otherwise does nothing.
// It keeps no reference to op's buffer, so that may lie on the stack.
func (c *Channel) TrySend(op *p2p.Op) bool {
	c.engine.loop.Lock()
	sent := c.sendAtOnce(op, Blocking)
	c.engine.loop.Unlock()
	return sent
}

// Detach is Isend for a send whose outcome nobody will ask for. It returns an
// error only if op was refused. With Buffered in its mode, its buffer is the
// caller's again on return, and must have no gaps.
func (c *Channel) Detach(op *p2p.Op) error {
	e, buffered := c.engine, op.Mode&p2p.Buffered != 0
	if buffered && op.Buf.Size() > EagerLimit { // its address is about to leave, so it cannot move later
		op.Buf, buffered = layout.Dense(bytes.Clone(op.Buf.Span()), op.Buf.Item()), false
	}
	e.loop.Lock()
	defer e.leave()
	if c.sendAtOnce(op, Detached) {
		return nil
	}
	r := c.startSend(op, Detached)
	if r.stage == stageDone {
		return e.spend(r)
	}
	if buffered {
		r.op.Buf.SetDense(bytes.Clone(op.Buf.Span()), op.Buf.Item())
	}
	r.detached, r.watched = true, true
	return nil
}

func (c *Channel) startSend(op *p2p.Op, m Manner) *request {
	r := c.newRequest(op, m)
	if r.stage != stageDone {
		c.engine.post(r)
	}
	return r
}

// post sends a new request's first packet, or lines it up for that.
func (e *Engine) post(r *request) {
	p := e.peer(r.channel.members[r.op.Rank])
	r.peer = p
	if p.link == nil {
		e.sendToSelf(r)
		return
	}
	if !p.backlog.Empty() && len(p.control) == 0 {
		// A program that only ever starts sends must not let the backlog grow for want of a poll.
		e.flushBacklog(p)
	}
	// A Cancel that waits for room may name the id that r is about to get.
	if !p.backlog.Empty() || len(p.control) > 0 || !e.announce(r) {
		r.enter(stageBacklog)
		p.backlog.Push(&r.node)
		e.markBusy(p)
	}
	if r.op.Mode&p2p.Inner != 0 && r.stage != stageDone {
		e.review(r)
	}
}

func (e *Engine) flushBacklog(p *peer) (moved bool) {
	for r := p.backlog.First(); r != nil && e.announce(r); r = p.backlog.First() {
		moved = true
	}
	return moved
}

// announce sends r's first packet, if there is room, and moves r on.
func (e *Engine) announce(r *request) bool {
	p, op := r.peer, &r.op
	if r.follower != nil && !p.sendNote(r.follower) {
		return false
	}
	eager, whole, sent := op.AllowedBy(p.link.Throttled(p.rank)), false, false
	switch {
	case op.Mode&p2p.Giving != 0:
		sent, whole = e.sendGift(r), true
	case eager && op.Mode&p2p.Synchronous == 0:
		sent, whole = r.sendEager(), true
	case eager && op.Buf.Size() <= EagerLimit-packet.IDBytes:
		sent = e.sendSync(r)
	case p.streamer != nil && r.mayGoLong() && r.sendLong():
		sent, whole = true, true
	default:
		sent = e.sendRTS(r)
	}
	if !sent {
		return false
	}
	if r.stage == stageBacklog {
		p.backlog.Remove(&r.node)
	}
	if whole {
		e.complete(r)
	} else {
		r.enter(stageAnnounced)
	}
	return true
}

// address makes h the envelope of a send, as a packet of the given kind.
func (c *Channel) address(h *nemesis.Header, op *p2p.Op, kind uint8) {
	h.Context, h.Source, h.Tag, h.Kind = c.context, c.rank, int32(op.Tag), kind
	h.Sig, h.Count = uint64(op.Buf.Item().Sig()), uint16(op.Buf.Count())
}

// commit sends the packet that has been reserved for a send's envelope.
func (r *request) commit(kind uint8) {
	var h nemesis.Header
	r.channel.address(&h, &r.op, kind)
	r.peer.link.Commit(r.peer.rank, h)
}

// sendEager sends a whole message in one packet, if there is room.
func (r *request) sendEager() bool {
	p, op := r.peer, &r.op
	payload, ok := p.link.Reserve(p.rank, op.Buf.Size())
	if ok {
		op.Buf.Pack(payload, 0)
		r.commit(packet.KindEager)
		r.channel.count(p, lmt.Eager, len(payload))
	}
	return ok
}

// sendSync is sendEager for a message whose receiver is to say when it has matched.
func (e *Engine) sendSync(r *request) bool {
	p, size := r.peer, r.op.Buf.Size()
	payload, ok := p.link.Reserve(p.rank, size+packet.IDBytes)
	if ok {
		r.id = e.transfers.Add(r)
		r.way = lmt.Eager
		r.op.Buf.Pack(payload[:size], 0)
		copy(payload[size:], layout.BytesOf(&r.id))
		r.commit(packet.KindSync)
	}
	return ok
}

// sendRTS starts a rendezvous, if there is room.
//
// A message that fits in a copy buffer gets a head start: it is packed right
// behind its RTS. If a receive is waiting, that takes two hops off its path. If
// not, the receiver throws the bytes away, and the rendezvous goes on as any other.
func (e *Engine) sendRTS(r *request) bool {
	p, buf := r.peer, &r.op.Buf
	var source lmt.End
	if p.large != nil && buf.Size() > EagerLimit {
		e.mover.Describe(&source, buf)
	}
	if race.Enabled && e.place.InProcess && source.Shared() && (r.binding != nil || r.op.Mode&p2p.Inner != 0) {
		source = lmt.End{} // the detector would see a read after a revoke, and not that its bytes are thrown away
	}
	pkt := packet.RTS{Size: buf.Size(), Count: buf.Count(), Address: source.Address}
	payload, ok := p.link.Reserve(p.rank, len(layout.BytesOf(&pkt))+len(source.GridBytes()))
	if !ok {
		return false
	}
	r.id, r.fromArena = e.transfers.Add(r), source.Shared()
	r.way, r.headStart, pkt.Sender = lmt.Packets, !*r.sharedAsked() && p.acquireHeadStart(pkt.Size), r.id
	if r.headStart {
		r.way, pkt.HeadStart = lmt.Pipeline, 1
	}
	copy(payload[copy(payload, layout.BytesOf(&pkt)):], source.GridBytes())
	r.commit(packet.KindRTS)
	p.rendezvous++
	if r.headStart {
		p.large.Fill(buf, 0, pkt.Size, lmt.Pipeline)
	}
	return true
}

// sharedAsked says whether the last send like r went by a shared copy, which has no use for a head start.
func (r *request) sharedAsked() *bool {
	if r.fromArena {
		return &r.peer.sharedAsked[1]
	}
	return &r.peer.sharedAsked[0]
}

// acquireHeadStart takes a copy buffer for a message that should have one:
// behind another rendezvous it would only be in the way.
func (p *peer) acquireHeadStart(size int) bool {
	if size <= EagerLimit || size >= lmt.MinDirect || p.rendezvous > 0 || p.large == nil {
		return false
	}
	if p.headStartPause > 0 {
		p.headStartPause--
		return false
	}
	return p.large.AcquireEmpty()
}

// answered returns the send that its receiver names, if that may be answered now.
func (e *Engine) answered(from int, id packet.ID) *request {
	r := e.named(from, uint64(id))
	if r != nil && r.stage == stagePushing {
		e.stopPushing(r)
	}
	if r == nil || r.stage != stageAnnounced && r.stage != stagePushed {
		return nil
	}
	return r
}

// onCTS starts to send the bytes, in the way that the receiver has chosen.
func (e *Engine) onCTS(from int, pkt *packet.CTS, grid []byte) (valid bool) {
	if e.revoked(from, pkt.Sender) {
		return true
	}
	r := e.answered(from, pkt.Sender)
	var dst lmt.End
	if r == nil || !dst.Set(pkt.Address, grid) || r.way == lmt.Eager || pkt.Size <= 0 || pkt.Size > r.op.Buf.Size() {
		return false
	}
	p := r.peer
	mem, dense := r.op.Buf.Contiguous()
	switch {
	case pkt.Way == lmt.Direct && p.large != nil && dense && r.stage == stageAnnounced:
		r.enter(stagePushing)
		r.direct = p.large.StartPush(mem[:pkt.Size], pkt.Address, pkt.Ticket)
		e.pushing.Push(&r.node)
	case pkt.Way == lmt.Shared && p.large != nil && r.stage == stageAnnounced:
		if !e.startSharedPush(r, pkt, &dst) {
			return false
		}
	case p.large != nil && (pkt.Way == lmt.Pipeline || pkt.Way == lmt.Bypass && dense) || pkt.Way == lmt.Packets:
		r.enter(stagePacking)
		p.packing.Push(&r.node)
		e.markBusy(p)
	default:
		return false
	}
	if r.Size == 0 { // else this is the second CTS
		p.sending++
	}
	*r.sharedAsked() = pkt.Way == lmt.Shared
	if r.headStart && pkt.Way != lmt.Shared {
		p.headStartPause = headStartPause
	}
	r.remoteID, r.way, r.Size, p.lastAsked = pkt.Receiver, pkt.Way, pkt.Size, pkt.Way
	return true
}

// startSharedPush takes the sender's part in a shared copy, which is none unless dst lies in an arena.
func (e *Engine) startSharedPush(r *request, pkt *packet.CTS, dst *lmt.End) (valid bool) {
	if !dst.Shared() {
		r.enter(stagePushed)
		return r.fromArena
	}
	mapped, valid := r.peer.large.Map(dst, pkt.Size)
	r.enter(stagePushing)
	r.direct = r.peer.large.StartSharedPush(mapped, &r.op.Buf, pkt.Size, pkt.Ticket)
	e.pushing.Push(&r.node)
	return valid
}

// pack moves on the oldest send that is clear to go, as far as there is room.
func (e *Engine) pack(p *peer) bool {
	r := p.packing.First()
	if r == nil {
		return false
	}
	before := r.At
	if r.way != lmt.Packets && !r.holdsBuffer {
		r.holdsBuffer = p.large.Acquire(uint32(r.remoteID))
	}
	if r.holdsBuffer {
		r.At = p.large.Fill(&r.op.Buf, r.At, r.Size, r.way)
	} else {
		r.way = lmt.Packets // also when other senders have all the copy buffers
		p.sendData(r)
	}
	if r.At < r.Size {
		return r.At > before
	}
	p.packing.Remove(&r.node)
	e.finishSend(r)
	return true
}

func (p *peer) sendData(r *request) {
	h := packet.DataHeader(r.remoteID)
	if mem, dense := r.op.Buf.Contiguous(); dense && p.streamer != nil {
		r.At += p.streamer.Stream(p.rank, h, mem[r.At:r.Size])
		return
	}
	for i := 0; i < packetsPerRound && r.At < r.Size; i++ {
		payload, ok := p.link.Reserve(p.rank, min(r.Size-r.At, nemesis.MaxPayload))
		if !ok {
			return
		}
		r.op.Buf.Pack(payload, r.At)
		r.At += len(payload)
		p.link.Commit(p.rank, h)
	}
}

// push copies one piece of a direct copy, and reports whether there was one.
func (e *Engine) push() bool {
	for r := e.pushing.First(); r != nil; r = e.pushing.First() {
		if r.direct.Push() {
			return true
		}
		e.stopPushing(r)
	}
	return false
}

func (e *Engine) stopPushing(r *request) {
	e.pushing.Remove(&r.node)
	r.enter(stagePushed)
}

func (e *Engine) onDone(from int, pkt packet.Done) (valid bool) {
	r := e.answered(from, pkt.Sender)
	if r != nil {
		e.finishSend(r)
	}
	return r != nil || e.revoked(from, pkt.Sender)
}

func (e *Engine) finishSend(r *request) {
	r.channel.count(r.peer, r.way, r.op.Buf.Size())
	r.leaveCounts()
	e.endTransfer(r)
	e.complete(r)
}

// leaveCounts takes a send that has been announced out of its peer's counts.
func (r *request) leaveCounts() {
	p := r.peer
	if r.way != lmt.Eager {
		p.rendezvous--
	}
	if r.Size > 0 {
		p.sending--
	}
}
