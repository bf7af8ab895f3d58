package ch3

import (
	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
)

// sendToSelf follows the same rules as any send, so that a program behaves
// alike on one rank and on many: a short message is kept, and a long one waits.
func (e *Engine) sendToSelf(s *request) {
	env := s.envelope()
	posted := e.posted.Take(env.Key)
	switch {
	case s.op.Mode&p2p.Giving != 0:
		env.Kind, env.RTS = packet.KindGift, e.giftOf(s)
		s.channel.count(s.peer, lmt.Given, env.Size)
		e.complete(s)
		if posted != nil {
			e.receive(posted.Value, &env, nil)
		} else {
			e.keep(&env, nil)
		}
		return
	case posted != nil:
		e.copyToSelf(posted.Value, s)
		return
	}
	if s.op.Mode&p2p.Synchronous == 0 && s.op.AllowedBy(e.throttled) {
		_, room := e.unexpected.Keep(&env, env.Size)
		s.op.Buf.Pack(room, 0)
		s.channel.count(s.peer, lmt.Eager, env.Size)
		e.complete(s)
	} else {
		s.enter(stageHeld)
		s.id = e.transfers.Add(s)
		env.Kind, env.Sender = packet.KindRTS, s.id
		s.claim.m, _ = e.unexpected.Keep(&env, 0)
	}
	e.throttle()
	e.answerProbes(env.Key)
}

// envelope returns that of a send to this rank.
func (s *request) envelope() packet.Envelope {
	c, buf := s.channel, &s.op.Buf
	env := packet.Envelope{
		Key: match.Key{Context: c.context, Source: c.rank, Tag: int32(s.op.Tag)},
		Sig: buf.Item().Sig(), From: c.members[c.rank], Kind: packet.KindEager, RTS: packet.RTS{Size: buf.Size(), Count: buf.Count()},
	}
	if s.follower != nil {
		env.Note = s.follower.Note()
	}
	return env
}

// takeHeld returns the send of this rank that a discarded message stood for, if any.
func (e *Engine) takeHeld(env *packet.Envelope) *request {
	if env.Kind != packet.KindRTS || int(env.From) != e.place.Rank {
		return nil
	}
	return e.endTransfer(e.transfers.Get(uint64(env.Sender)))
}

// copyToSelf completes a receive and the send of this rank that it has matched.
func (e *Engine) copyToSelf(r, s *request) {
	env := s.envelope()
	layout.Copy(&r.op.Buf, &s.op.Buf, 0, e.admit(r, &env))
	s.channel.count(s.peer, lmt.Eager, env.Size)
	e.complete(r)
	e.complete(s)
}
