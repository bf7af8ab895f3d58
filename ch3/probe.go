package ch3

import (
	"github.com/nempi/nempi/ch3/match"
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
	status     Status
}

// Status describes the claimed message, with the sender's count.
func (c *Claim) Status() Status { return c.status }

// Channel returns the channel that the message came by, or nil for the zero Claim.
func (c *Claim) Channel() *Channel { return c.channel }

// Probe looks for a message that the receive op would match, and waits for one
// if it is to block. Unless op is Claiming, only the Claim's status may be used.
func (c *Channel) Probe(op *Op, block bool) (claim Claim, found bool, err error) {
	e := c.engine
	e.loop.Lock()
	r := c.newRequest(op, unobserved)
	r.message = nil
	if r.stage != stageDone && !e.probeUnexpected(r) {
		r.enter(stageProbing)
		r.entry.Key = c.key(op)
		e.probes.Add(&r.entry)
		if block {
			e.await(r.handle(), r.handle())
		} else {
			e.loop.Poll()
		}
	}
	missed := r.stage == stageProbing
	if missed {
		e.probes.Remove(&r.entry)
		e.complete(r)
	}
	claim.status, claim.m = r.status, r.message
	err = e.spend(r)
	if found = !missed && err == nil; found {
		claim.channel = c
	}
	if claim.m != nil {
		claim.generation = claim.m.Value.Generation
	}
	e.leave()
	if missed {
		e.loop.YieldIfOversubscribed()
	}
	return claim, found, err
}

// probeUnexpected completes a probe that is in no list, if its message is there.
func (e *Engine) probeUnexpected(r *request) bool {
	m := e.unexpected.Find(r.channel.key(&r.op))
	if m == nil {
		return false
	}
	var env packet.Envelope
	unexpected.Open(m, &env)
	if !r.channel.isFrom(env.Key.Source, env.From) {
		e.reject(r, env.From, env.Kind)
		return true
	}
	r.status = Status{Source: int(env.Key.Source), Tag: int(env.Key.Tag), Count: env.Count, Bytes: env.Size}
	if r.op.Mode&Claiming != 0 {
		e.unexpected.Claim(m)
		r.message = m
	}
	e.complete(r)
	return true
}

// answerProbes shows a message that has just been kept to the probes that wait
// for it, oldest first, until one claims it.
func (e *Engine) answerProbes(k match.Key) {
	for probe := e.probes.Take(k); probe != nil; probe = e.probes.Take(k) {
		r := probe.Value
		if e.probeUnexpected(r); r.op.Mode&Claiming != 0 {
			return
		}
	}
}

// Receive receives the claimed message by op, which has its source and tag. It
// works even if the channel has been closed since.
func (c *Claim) Receive(op *Op) (Status, error) {
	e := c.channel.engine
	e.loop.Lock()
	op.Mode |= claimed
	r := c.channel.newRequest(op, Blocking)
	switch {
	case r.stage == stageDone:
	case c.m.Value.Generation != c.generation:
		e.abandon(r, errs.New(errs.Arg, "the message has been received already"))
	default:
		e.receiveUnexpected(r, c.m)
	}
	status, err := e.finish(r.handle())
	e.leaveFlushed()
	return status, err
}
