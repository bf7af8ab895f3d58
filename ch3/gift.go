package ch3

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/progress"
	"github.com/nempi/nempi/shmseg/arena"
)

// This file is a gift, from the giver to the receiver: a message that is a block of an
// arena. Its one packet names the block, and needs no answer, so it can be received
// whatever becomes of the giver.

const (
	// openPiece is how much of a gift a plain receive copies in one round.
	openPiece = 1 << 20

	// maxGrowth is the most that a Take allocates under the lock: new pages take half a millisecond for each MiB.
	maxGrowth = 4 << 20
)

// Give hands a block that this rank holds to the receiver. op's buffer is the start of
// the block, and has no gaps. After an error this rank still holds the block.
func (c *Channel) Give(op *p2p.Op) error {
	e := c.engine
	e.loop.Lock()
	defer e.leaveFlushed()
	block, err := e.heap.Held(op.Buf.Span())
	if err == nil {
		err = c.awaitAllowance(op)
	}
	if err != nil {
		return op.Explain(c.Rank(), err)
	}
	op.Mode |= p2p.Giving
	r := c.newRequest(op, Detached)
	if r.stage == stageDone {
		if err := e.spend(r); err != nil {
			return err
		}
		return e.heap.Release(block) // it is for ProcNull
	}
	ref, err := e.heap.Disown(block)
	if err != nil { // another goroutine has given or released it meanwhile
		e.abandon(r, err)
		return e.spend(r)
	}
	e.mover.Gave(op.Buf.Size())
	if _, near := e.place.LocalRank(int(c.members[op.Rank])); !near {
		e.sendCopy(r, ref)
		return nil
	}
	e.post(r)
	if r.stage != stageDone {
		e.bind(r, op.Ctx)
	}
	if _, err = e.finish(r.handle()); err != nil {
		e.takeBack(op.Buf.Size())
		_, _ = e.heap.Adopt(ref, len(block)) // nobody else has heard of it
	}
	return err
}

// mayGive reports whether the rank is within its bound. A gift to another host is a
// send that nobody waits for, so the earlier sends to that peer must also have left.
func (e *Engine) mayGive(p *peer) bool {
	return e.mover.MayGive() && (p.streamer == nil || p.backlog.Empty())
}

// awaitAllowance returns once the rank may give more.
func (c *Channel) awaitAllowance(op *p2p.Op) error {
	e := c.engine
	if op.Rank == p2p.ProcNull {
		return nil
	}
	p := e.peer(c.members[op.Rank])
	if e.mayGive(p) {
		return nil
	}
	// Gifts to a failed rank are never received, so the bound is lifted if there are any.
	unbound := func() bool {
		return slices.ContainsFunc(e.absences.failed, func(p *peer) bool { return p.sent[lmt.Given].Bytes > 0 })
	}
	return c.await(cmp.Or(op.Ctx, context.Background()), op.Call, progress.ConditionFunc(func() bool { return e.mayGive(p) || p.failed || unbound() }))
}

// takeBack stops counting a gift that no neighbour will receive.
func (e *Engine) takeBack(size int) {
	e.mover.Gave(-size)
	e.loop.Kick() // another goroutine may be waiting to give
}

// sendCopy sends a gift to another host as any message, and then releases it.
func (e *Engine) sendCopy(r *request, ref arena.Ref) {
	e.heap.WillRead(ref)
	r.op.Mode = p2p.Inner // so that it ends if its receiver departs
	e.post(r)
	e.report(r)
	e.leaveTo(r, (*copied)(e))
}

// copied is the Engine as the Sink of a gift to another host.
type copied Engine

func (c *copied) Ended(op *p2p.Op, _ *p2p.Status, _ error) {
	(*Engine)(c).takeBack(op.Buf.Size())
	if block, err := c.heap.Adopt(c.heap.Locate(op.Buf.Span()), 0); err == nil {
		_ = c.heap.Release(block)
	}
}

// giftOf returns the payload of a gift's packet.
func (e *Engine) giftOf(r *request) packet.RTS {
	buf := &r.op.Buf
	return packet.RTS{Size: buf.Size(), Count: buf.Count(), Address: uint64(e.heap.Locate(buf.Span()))}
}

// sendGift sends that packet, if there is room.
func (e *Engine) sendGift(r *request) bool {
	p, pkt := r.peer, e.giftOf(r)
	payload, ok := p.link.Reserve(p.rank, len(layout.BytesOf(&pkt)))
	if ok {
		copy(payload, layout.BytesOf(&pkt))
		r.commit(packet.KindGift)
		r.channel.count(p, lmt.Given, pkt.Size)
	}
	return ok
}

// Take is Recv into a block, which the rank then holds. op's buffer is empty.
func (c *Channel) Take(op *p2p.Op, status *p2p.Status) (block []byte, err error) {
	e := c.engine
	op.Mode, op.Grower = op.Mode|p2p.Taking, (*heapGrower)(e.heap)
	e.loop.Lock()
	r := c.startReceive(op, Blocking)
	if h := r.handle(); h.Pending() {
		e.await(h, h)
	}
	claim, claimed := r.claim, r.op.Mode&p2p.Claiming != 0
	block, *status = r.op.Buf.Span(), r.status
	err = e.spend(r)
	e.leaveFlushed()
	if claimed {
		var short error
		block, short = op.Grower.Grow(claim.status.Bytes)
		op.Buf.SetDense(block, op.Buf.Item())
		op.Grower, op.Ctx = nil, nil // it has matched
		*status, err = claim.Receive(op)
		if short != nil && errors.Is(err, errs.Truncated) {
			err = op.Explain(c.Rank(), short)
		}
	}
	switch {
	case err != nil && cap(block) > 0:
		_ = e.heap.Release(block)
	case err == nil && cap(block) > 0:
		return block, nil
	case err == nil:
		if block, err = op.Grower.Grow(0); err == nil {
			return block, nil
		}
		err = op.Explain(c.Rank(), err)
	}
	return nil, err
}

// claimForTake completes a Take's request by claiming a message that needs many new pages.
// Take's own goroutine then allocates them without the lock, and receives the message.
func (e *Engine) claimForTake(r *request, env *packet.Envelope, payload []byte) {
	m, room := e.unexpected.Keep(env, len(payload))
	copy(room, payload)
	e.unexpected.Claim(m)
	r.op.Mode |= p2p.Claiming
	r.claim = Claim{channel: r.channel, m: m, generation: m.Value.Generation, status: p2p.Status{Bytes: env.Size}}
	e.complete(r)
}

// A heapGrower makes room for a Take of a message that is not a gift.
type heapGrower arena.Heap

func (g *heapGrower) Grow(n int) ([]byte, error) {
	block, err := (*arena.Heap)(g).Alloc(n, false)
	if err != nil {
		return nil, errs.New(errs.Truncated, "message has %d bytes: %v", n, err)
	}
	return block, nil
}

// accept makes this rank the holder of a gift that has arrived.
func (e *Engine) accept(env *packet.Envelope) ([]byte, error) {
	local, _ := e.place.LocalRank(int(env.From))
	e.mover.Received(local, env.Size)
	return e.heap.Adopt(arena.Ref(env.Address), env.Size)
}

// receiveGift hands a gift to a Take as it is. Any other receive copies it, and releases it.
func (e *Engine) receiveGift(r *request, env *packet.Envelope) {
	block, err := e.accept(env)
	switch {
	case errors.Is(err, arena.ErrBadRef):
		e.protocolError(r, env.From, env.Kind)
	case err != nil:
		e.abandon(r, errs.New(errs.Truncated, "message has %d bytes: %v", env.Size, err))
	case r.op.Mode&p2p.Taking != 0:
		r.op.Buf.SetDense(block, r.op.Buf.Item())
		e.admit(r, env)
		e.complete(r)
	default:
		r.enter(stageOpening)
		r.gift, r.Size = block, e.admit(r, env)
		e.opening.Push(&r.node)
		e.inbound++
		e.open(r)
		if r.stage == stageOpening {
			e.loop.Kick()
		}
	}
}

// open copies the next piece of a gift.
func (e *Engine) open(r *request) {
	n := min(r.Size-r.At, openPiece)
	r.op.Buf.Unpack(r.gift[r.At:][:n], r.At)
	r.At += n
	if r.At == r.Size {
		e.closeGift(r)
		e.complete(r)
	}
}

// closeGift releases the gift of a receive that needs no more of it.
func (e *Engine) closeGift(r *request) {
	e.opening.Remove(&r.node)
	e.inbound--
	_ = e.heap.Release(r.gift)
	*r.transfer = transfer{}
}

// dropGift releases a message that will never be received, if it is a gift.
func (e *Engine) dropGift(env *packet.Envelope) (dropped bool) {
	if env.Kind != packet.KindGift {
		return false
	}
	if block, err := e.accept(env); err == nil {
		_ = e.heap.Release(block)
	}
	return true
}
