package ch3

import (
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/progress"
)

// The fast paths move a short message between a buffer and a ring, or the
// unexpected queue, with no request. Every send, blocking receive and probe tries
// one first. Each does all of its job or nothing, and leaves errors to the general path.

// sendAtOnce sends a message that has nothing ahead of it.
func (c *Channel) sendAtOnce(op *p2p.Op, m Manner) bool {
	e, size := c.engine, op.Buf.Size()
	if size > EagerLimit || op.Mode&p2p.Synchronous != 0 || uint(op.Rank) >= uint(len(c.members)) || !c.plain(m) || op.Ended() != nil {
		return false
	}
	p := e.peers[c.members[op.Rank]]
	if p == nil || !p.backlog.Empty() {
		return false
	}
	ring := e.shm.Writer(p.rank)
	if ring == nil {
		return false
	}
	h, payload := ring.Reserve(size)
	if h == nil {
		return false
	}
	if op.Buf.Gapped() {
		op.Buf.Pack(payload, 0)
	} else {
		hw.Copy(payload, op.Buf.Span())
	}
	c.address(h, op, packet.KindEager)
	ring.Publish(size)
	c.count(p, lmt.Eager, size)
	return true
}

// plain reports whether any operation may start, and needs no observer.
func (c *Channel) plain(m Manner) bool {
	return !c.closed && !c.engine.impaired.Load() && !c.engine.follows(m)
}

// nextPacket returns a ring that has one, if that comes within moments and the
// rank has nothing else to do meanwhile. The caller expects it from that rank.
func (c *Channel) nextPacket(from int) *nemesis.RingReader {
	var pace progress.Pace
	e := c.engine
	for kept := e.unexpected.Arrived; ; {
		// Another goroutine may have polled during the last SpinWait. An observer must see every wait.
		if e.network != nil || e.inbound > 0 || len(e.busy) > 0 || !e.pushing.Empty() || e.pollAlso != nil ||
			e.refusal != nil || e.unexpected.Arrived != kept {
			return nil
		}
		reader, idle := e.shm.Ready()
		if !idle || e.observer != nil || !e.loop.SpinWait(&pace, func() bool { return c.runningElsewhere(from) }) {
			return reader
		}
	}
}

// recvAtOnce takes a message that has been kept, or else the next packet if that is for this receive.
func (c *Channel) recvAtOnce(op *p2p.Op, status *p2p.Status) bool {
	e, key := c.engine, c.key(op)
	if op.Rank == p2p.ProcNull || !c.plain(Blocking) || op.Ended() != nil {
		return false
	}
	if !e.unexpected.Empty() {
		if m := e.unexpected.Find(key); m != nil {
			return c.takeKept(op, status, m)
		}
	}
	reader := c.nextPacket(op.Rank)
	if reader == nil {
		return false
	}
	from, h, payload := reader.Peek()
	message, arrived := payload, packet.KeyOf(h)
	if h.Kind == packet.KindSync {
		message = payload[:len(payload)-packet.IDBytes]
	} else if h.Kind != packet.KindEager {
		return false
	}
	if !key.Matches(arrived) || !e.posted.Empty() && e.posted.Find(arrived) != nil || !op.Take(status, h, message) {
		return false
	}
	if h.Kind == packet.KindSync {
		e.sendControl(e.peer(int32(from)), packet.KindDone, payload[len(message):])
	}
	reader.Next(payload)
	e.received.Count(len(message))
	return true
}

func (c *Channel) takeKept(op *p2p.Op, status *p2p.Status, m *unexpected.Message) bool {
	var env packet.Envelope
	var h nemesis.Header
	e, message := c.engine, unexpected.Open(m, &env)
	h.Source, h.Tag, h.Sig, h.Count = env.Key.Source, env.Key.Tag, uint64(env.Sig), uint16(env.Count)
	if env.Kind != packet.KindEager || !c.isFrom(h.Source, env.From) || !op.Take(status, &h, message) {
		return false
	}
	e.received.Count(len(message))
	e.unexpected.Discard(m)
	e.throttle()
	return true
}
