package ch3

import (
	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/errs"
)

// A Claim is a message that a probe has taken out of matching. It is safe to
// copy, and good for one receive.
type Claim struct {
	channel    *Channel
	m          *unexpected.Message // nil for ProcNull
	generation uint32
	status     p2p.Status
}

// Status describes the claimed message, with the sender's count.
func (c *Claim) Status() p2p.Status { return c.status }

// Channel returns the channel that the message came by, or nil for the zero Claim.
func (c *Claim) Channel() *Channel { return c.channel }

// Probe looks for a message that the receive op would match, and waits for one
// if it is to block. Unless op is Claiming, only the Claim's status may be used.
func (c *Channel) Probe(op *p2p.Op, block bool) (claim Claim, found bool, err error) {
	e := c.engine
	e.loop.Lock()
	claim.status = p2p.NoStatus()
	switch refusal := c.refusalOf(op); {
	case refusal != nil:
		err = op.Explain(c.Rank(), refusal)
	case op.Rank == p2p.ProcNull:
		claim.channel, claim.status.Source = c, p2p.ProcNull
	case c.look(op, &claim):
	case !block:
		e.loop.Poll()
		c.look(op, &claim)
	default:
		err = c.awaitMessage(op, &claim)
	}
	e.leave()
	if claim.channel == nil {
		e.loop.YieldIfOversubscribed()
	}
	return claim, claim.channel != nil, err
}

// look fills in a probe's claim, if its message is among the unexpected.
func (c *Channel) look(op *p2p.Op, claim *Claim) bool {
	e := c.engine
	m := e.unexpected.Find(c.key(op))
	if m == nil {
		return false
	}
	var env packet.Envelope
	unexpected.Open(m, &env)
	if !c.isFrom(env.Key.Source, env.From) {
		e.protocolError(nil, env.From, env.Kind)
		return false
	}
	if op.Mode&p2p.Claiming != 0 {
		e.unexpected.Claim(m)
	}
	claim.channel, claim.m, claim.generation = c, m, m.Value.Generation
	claim.status = p2p.Status{Source: int(env.Key.Source), Tag: int(env.Key.Tag), Count: env.Count, Bytes: env.Size}
	return true
}

// awaitMessage is the wait of a probe that has found nothing.
func (c *Channel) awaitMessage(op *p2p.Op, claim *Claim) error {
	e := c.engine
	if reader := c.nextPacket(op.Rank); reader != nil {
		reader.DeliverOne((*driver)(e))
	}
	if c.look(op, claim) {
		return nil
	}
	r := c.newRequest(op, unobserved)
	if r.stage != stageDone {
		r.enter(stageProbing)
		r.entry.Key, r.claim = c.key(op), Claim{status: p2p.NoStatus()}
		e.probes.Add(&r.entry)
		e.await(r.handle(), r.handle())
		*claim = r.claim
	}
	return e.spend(r)
}

// answerProbes shows a message that has just been kept to the probes that wait
// for it, oldest first, until one claims it.
func (e *Engine) answerProbes(k match.Key) {
	for claimed := false; !claimed && !e.probes.Empty(); {
		probe := e.probes.Take(k)
		if probe == nil {
			return
		}
		r := probe.Value
		claimed = r.op.Mode&p2p.Claiming != 0
		if r.channel.look(&r.op, &r.claim) {
			e.complete(r)
		} else {
			e.abandon(r, e.failure)
		}
	}
}

// Receive receives the claimed message by op, which has its source and tag. It
// works even if the channel has been closed since.
func (c *Claim) Receive(op *p2p.Op) (status p2p.Status, err error) {
	e := c.channel.engine
	e.loop.Lock()
	defer e.leaveFlushed()
	if c.fresh() && c.channel.plain(Blocking) && c.channel.takeKept(op, &status, c.m) {
		return status, nil
	}
	return e.finish(c.start(op, Blocking))
}

// Ireceive starts a Receive.
func (c *Claim) Ireceive(op *p2p.Op) Request {
	e := c.channel.engine
	e.loop.Lock()
	defer e.leave()
	return c.start(op, ByHandle)
}

// fresh reports whether the claimed message has yet to be received.
func (c *Claim) fresh() bool { return c.m != nil && c.m.Value.Generation == c.generation }

func (c *Claim) start(op *p2p.Op, m Manner) Request {
	e, channel := c.channel.engine, c.channel
	if channel.closed {
		channel = new(e.Channel(channel.context, channel.Rank(), channel.members))
	}
	r := channel.newRequest(op, m)
	switch {
	case r.stage == stageDone:
	case !c.fresh():
		e.abandon(r, errs.New(errs.Arg, "the message has been received already"))
	default:
		e.receiveUnexpected(r, c.m)
	}
	return r.handle()
}
