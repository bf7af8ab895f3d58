package ch3

import (
	"slices"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// This file is the receiver's half of a message, in the order in which it happens.

// clearedPerPeer is how many of one sender's messages are clear to send at a
// time. It is enough to keep the sender busy, and few enough that the way of
// each is chosen on fresh measurements.
const clearedPerPeer = 4

// Recv returns once a message is in op's buffer, and described in status.
func (c *Channel) Recv(op *p2p.Op, status *p2p.Status) (err error) {
	e := c.engine
	e.loop.Lock()
	if c.recvAtOnce(op, status) {
		e.loop.Unlock()
		return nil
	}
	*status, err = e.finish(c.startReceive(op, Blocking).handle())
	e.leaveFlushed()
	return err
}

// Irecv starts a Recv. op's buffer belongs to the engine until the request completes.
func (c *Channel) Irecv(op *p2p.Op) Request {
	e := c.engine
	e.loop.Lock()
	r := c.startReceive(op, ByHandle)
	if r.stage != stageDone || e.network != nil { // which may be holding back a Done
		e.loop.EnsureProgress()
	}
	handle := r.handle()
	e.loop.Unlock()
	return handle
}

// startReceive takes the oldest unexpected message that matches, or posts the receive.
func (c *Channel) startReceive(op *p2p.Op, manner Manner) *request {
	e, r := c.engine, c.newRequest(op, manner)
	if r.stage == stageDone {
		return r
	}
	if !e.unexpected.Empty() {
		if m := e.unexpected.Find(c.key(op)); m != nil {
			e.receiveUnexpected(r, m)
			return r
		}
	}
	r.enter(stagePosted)
	r.entry.Key = c.key(op)
	e.posted.Add(&r.entry)
	if op.Mode&p2p.Inner != 0 || e.absences.failed != nil {
		e.review(r)
	}
	return r
}

// Deliver implements nemesis.Sink. It takes a message's first packet to the
// oldest posted receive that it matches, or keeps it among the unexpected. It ends
// the round once the poller has what it waits for.
func (d *driver) Deliver(from int, h *nemesis.Header, payload []byte) bool {
	e := (*Engine)(d)
	if h.Kind < packet.KindEager || h.Kind > packet.KindRTS || e.failure != nil {
		e.onOther(from, h, payload)
	} else if posted := e.posted.Take(packet.KeyOf(h)); posted == nil {
		e.onEnvelope(nil, from, h, payload)
	} else if r := posted.Value; h.Kind == packet.KindEager && r.follower == nil && !e.noted &&
		r.channel.isFrom(h.Source, int32(from)) && r.op.Take(&r.status, h, payload) {
		e.received.Count(len(payload))
		e.complete(r)
	} else {
		e.onEnvelope(r, from, h, payload)
	}
	return !e.requests.awaited.complete()
}

// onEnvelope reads an envelope, which has matched r unless that is nil.
func (e *Engine) onEnvelope(r *request, from int, h *nemesis.Header, payload []byte) {
	var env packet.Envelope
	payload, valid := env.Decode(from, h, payload)
	if !valid || env.Kind == packet.KindGift && e.peer(env.From).large == nil || env.HeadStart != 0 && !e.expectHeadStart(&env) {
		e.protocolError(r, env.From, env.Kind)
		return
	}
	if e.noted {
		p := e.peer(env.From)
		env.Note, p.note = p.note, nil
	}
	if r != nil {
		e.receive(r, &env, payload)
	} else {
		e.keep(&env, payload)
	}
}

// keep adds a message to the unexpected ones.
func (e *Engine) keep(env *packet.Envelope, payload []byte) {
	m, room := e.unexpected.Keep(env, len(payload))
	copy(room, payload)
	e.throttle()
	if e.absences.departed {
		e.turnAway(m)
	}
	e.answerProbes(env.Key)
}

// throttle tells the senders if the unexpected messages now call for another.
func (e *Engine) throttle() {
	if level := e.unexpected.Throttle; level != e.throttled && e.failure == nil {
		e.throttled = level
		e.shm.Throttle(level)
		if e.network != nil {
			e.network.Throttle(level)
		}
	}
}

// receiveUnexpected gives r a message that has been kept.
func (e *Engine) receiveUnexpected(r *request, m *unexpected.Message) {
	var env packet.Envelope
	payload := unexpected.Open(m, &env)
	e.unexpected.Discard(m)
	e.throttle()
	if s := e.takeHeld(&env); s != nil {
		e.copyToSelf(r, s)
	} else {
		e.receive(r, &env, payload)
	}
}

// expectHeadStart notes that an RTS has its bytes behind it. Unless a receive
// claims them, they are thrown away.
func (e *Engine) expectHeadStart(env *packet.Envelope) (valid bool) {
	p := e.peer(env.From)
	if p.large == nil || p.headStart.Size > 0 || env.Size <= 0 {
		return false
	}
	p.headStart.Size = env.Size
	e.inbound++
	return true
}

// receive gives r, which is in no list, the message that it has matched. A short
// one's bytes are in payload.
func (e *Engine) receive(r *request, env *packet.Envelope, payload []byte) {
	if !r.channel.isFrom(env.Key.Source, env.From) {
		e.protocolError(r, env.From, env.Kind)
		return
	}
	if err := e.undeliverable(env); err != nil {
		e.abandon(r, err)
		return
	}
	if env.Kind == packet.KindGift {
		e.receiveGift(r, env)
		return
	}
	if r.op.Mode&p2p.Taking != 0 && r.op.Grower != nil && env.Size > maxGrowth && r.op.Buf.Accepts(env.Sig, env.Size) {
		e.claimForTake(r, env, payload)
		return
	}
	size := e.admit(r, env)
	if env.Kind == packet.KindRTS && size > 0 {
		e.startRendezvous(r, env, size, payload)
		return
	}
	if env.Kind != packet.KindEager {
		e.sendDone(e.peer(env.From), env.Sender)
	}
	r.op.Buf.Unpack(payload[:size], 0)
	e.complete(r)
}

// admit sets the status and error of a receive that has matched a message, and
// returns how many of the message's bytes it takes.
func (e *Engine) admit(r *request, env *packet.Envelope) int {
	r.err = r.op.Admit(&r.status, env, r.channel.Rank())
	size := r.status.Bytes
	if r.follower != nil {
		r.follower.Matched(env.Note, size == env.Size)
	}
	e.received.Count(size)
	return size
}

// startRendezvous lines r up for the size bytes that it wants of a long message.
func (e *Engine) startRendezvous(r *request, env *packet.Envelope, size int, grid []byte) {
	p := e.peer(env.From)
	e.inbound++
	r.id = e.transfers.Add(r)
	r.enter(stageMatched)
	r.peer, r.remoteID, r.Dst, r.Size = p, env.Sender, &r.op.Buf, size
	r.source.Set(env.Address, grid) // which Decode has found valid
	if len(p.cleared) == clearedPerPeer {
		p.joinLine(r)
		return
	}
	p.cleared = append(p.cleared, r)
	e.clearToSend(r, env.HeadStart != 0 && size == env.Size)
}

// clearToSend chooses the way for r, which is in no list, and tells the sender. With
// headStart all its bytes are in a copy buffer already, so unless it chooses a shared copy it just sends a Done.
func (e *Engine) clearToSend(r *request, headStart bool) {
	var dst lmt.End
	p := r.peer
	r.way = e.choose(r, &dst)
	if headStart && r.way != lmt.Shared {
		r.enter(stageUnpacking)
		p.headStart.Dst, p.headStartOf = r.Dst, r
		e.sendDone(p, r.remoteID)
		return
	}
	if (r.way == lmt.Direct || r.way == lmt.Shared) && !e.startPull(r) {
		r.way, r.began = lmt.Pipeline, 0
	}
	if e.failure == nil { // else a protocol error has ended r
		e.sendCTS(r, &dst)
	}
}

func (e *Engine) sendCTS(r *request, dst *lmt.End) {
	pkt := packet.CTS{Size: r.Size, Sender: r.remoteID, Receiver: r.id, Way: r.way}
	var payload [len(control{}.payload)]byte
	var grid []byte
	if r.way == lmt.Direct || r.way == lmt.Shared {
		pkt.Address, pkt.Ticket, grid = dst.Address, r.direct.Ticket(), dst.GridBytes()
	} else {
		r.enter(stageUnpacking)
	}
	e.sendControl(r.peer, packet.KindCTS, append(append(payload[:0], layout.BytesOf(&pkt)...), grid...))
}

// choose returns the way that has been fastest for messages like r, of those that
// are possible. If that may need it, it describes the receive's buffer in dst.
func (e *Engine) choose(r *request, dst *lmt.End) lmt.Way {
	p := r.peer
	if p.large == nil || r.Size <= nemesis.MaxPayload {
		return lmt.Packets
	}
	e.mover.Describe(dst, &r.op.Buf)
	r.pairing = lmt.Pair(dst, &r.source, r.op.Buf.Gapped())
	switch {
	case r.pairing != 0 && !p.large.Mappable(), r.pairing == 0 && (dst.Address == 0 || r.source.Address == 0 || r.Size < lmt.MinDirect):
		return lmt.Pipeline
	case r.pairing == 0 && p.sending > 0 && p.rank < e.place.Rank && (p.lastAsked == lmt.Pipeline || p.lastAsked == lmt.Bypass ||
		p.lastAsked == lmt.Direct && p.large.Reachable()):
		// When large messages flow both ways, one rank's long system calls make the
		// other's pipeline look slow, and both would end up with direct copy. So the
		// lower rank measures for the pair, and the higher one follows.
		return p.lastAsked
	}
	r.began = hw.Now()
	return p.large.Choose(r.pairing, r.Size)
}

// Inflow implements lmt.Sink. A head start's bytes can be seen before its RTS.
func (d *driver) Inflow(from int, id uint32) *lmt.Inflow {
	switch p := d.peers[d.place.Neighbours[from]]; {
	case d.failure != nil || p == nil || p.failed:
		return nil
	case id != lmt.HeadStart:
		return &d.transfers.Get(uint64(id)).Inflow
	case p.headStart.Size > 0:
		return &p.headStart
	}
	return nil
}

// Arrived implements lmt.Sink.
func (d *driver) Arrived(from int, id uint32) {
	e := (*Engine)(d)
	if id != lmt.HeadStart {
		e.finishReceive(e.transfers.Get(uint64(id)))
		return
	}
	p := e.peers[e.place.Neighbours[from]]
	r := p.headStartOf
	p.headStart, p.headStartOf = lmt.Inflow{}, nil
	e.inbound--
	if r != nil {
		e.finishReceive(r)
	}
}

// unpacking returns the receive that has room for a packet of n more bytes from a rank, or nil.
func (e *Engine) unpacking(from int, id uint64, n int) *request {
	if r := e.named(from, id); r != nil && r.stage == stageUnpacking && n <= r.Size-r.At {
		return r
	}
	return nil
}

func (e *Engine) onData(from int, id uint64, data []byte) (valid bool) {
	r := e.unpacking(from, id, len(data))
	if r == nil {
		return false
	}
	if !layout.Overlap(data, r.op.Buf.Span()) { // else the link has read them into their place
		r.op.Buf.Unpack(data, r.At)
	}
	r.At += len(data)
	if r.At == r.Size {
		e.finishReceive(r)
	}
	return true
}

// startPull makes r a direct copy, unless too many are under way, or the sender's end cannot be mapped.
func (e *Engine) startPull(r *request) (started bool) {
	large := r.peer.large
	var src layout.Buffer
	if r.source.Shared() {
		var valid bool
		src, valid = large.Map(&r.source, r.Size)
		if !valid {
			e.protocolError(nil, int32(r.peer.rank), packet.KindRTS)
		}
		if src.Size() == 0 {
			return false
		}
	}
	if r.way == lmt.Shared {
		r.direct, started = large.StartSharedPull(&r.op.Buf, src, r.Size)
	} else {
		r.direct, started = large.StartPull(r.op.Buf.Span()[:r.Size], r.source.Address)
	}
	if started {
		r.enter(stagePulling)
		e.pulling.Push(&r.node)
		e.loop.Kick()
	}
	return started
}

// pull ends the direct copies that can end, up to the first one that it can
// copy a piece of. It reports whether it did either.
func (e *Engine) pull() (moved bool) {
	for r := range e.pulling.All() {
		copied := r.direct.Pull()
		ended, whole := r.direct.End()
		if ended {
			e.endPull(r, whole)
		}
		if copied || e.failure != nil {
			return true
		}
		moved = moved || ended
	}
	return moved
}

func (e *Engine) endPull(r *request, whole bool) {
	e.pulling.Remove(&r.node)
	if !whole {
		r.way, r.began = lmt.Pipeline, 0
		e.sendCTS(r, nil)
		return
	}
	e.sendDone(r.peer, r.remoteID)
	e.finishReceive(r)
}

func (e *Engine) sendDone(p *peer, sender packet.ID) { e.sendAbout(p, packet.KindDone, sender) }

// finishReceive completes a rendezvous.
func (e *Engine) finishReceive(r *request) {
	p := r.peer
	if r.began != 0 {
		// Time spent behind an earlier message is not this one's.
		now := hw.Now()
		p.large.Record(r.pairing, r.way, r.Size, now-max(r.began, p.lastDone), max(r.began-p.lastDone, 0))
		p.lastDone = now
	}
	e.endRendezvous(r)
	e.complete(r)
}

// endRendezvous forgets the transfer of a receive that has had its turn, and
// gives that to the sender's next message.
func (e *Engine) endRendezvous(r *request) {
	p := r.peer
	e.inbound--
	e.endTransfer(r)
	turn, last := slices.Index(p.cleared, r), len(p.cleared)-1
	if next := p.matched.First(); next != nil && !p.failed {
		p.leaveLine(next)
		p.cleared[turn] = next
		e.clearToSend(next, false)
	} else {
		p.cleared[turn], p.cleared = p.cleared[last], p.cleared[:last]
	}
}
