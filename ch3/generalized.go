package ch3

import (
	"context"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/progress"
)

// This file is what the layer above builds operations of several steps from, such as
// collectives. Like one from MPI_Grequest_start, their request is completed by its owner.

// An Owner carries out a generalized request. Its methods run under the lock.
type Owner interface {
	// Await returns once h is complete.
	Await(h Request)
	// NeedsGoroutine reports whether the operation waits for one to run, and not for a poll.
	NeedsGoroutine() bool
	// Proxy returns the request to cancel in this one's place, or the zero Request.
	Proxy() Request
	// Interrupt says that the context which Bind gave the request has ended.
	Interrupt(cause error)
}

// A Sink is told, under the lock, the outcome of a send or a receive.
type Sink interface {
	Ended(op *p2p.Op, status *p2p.Status, err error)
}

// Held has the methods of an Engine that are for a caller who holds its lock.
type Held struct{ e *Engine }

// Held returns the engine's methods that expect the lock. It does not take it.
func (e *Engine) Held() Held { return Held{e} }

// Loop returns the engine's loop, which has the lock, and knows who waits.
func (in Held) Loop() *progress.Loop { return &in.e.loop }

// Refusal returns why c, or the engine if c is nil, refuses new operations.
func (in Held) Refusal(c *Channel) error {
	if c == nil {
		return in.e.refusal
	}
	return c.refusal()
}

// Plain reports whether a blocking operation may start on c, and needs no observer.
func (Held) Plain(c *Channel) bool { return c.plain(Blocking) }

// Begin returns a new generalized request. The observer is told only of one that the program gets.
// If it is expected, Forgotten lists it until the program waits for it or tests it.
func (in Held) Begin(owner Owner, name string, m Manner, expected bool) Request {
	e, r := in.e, in.e.newRequest()
	r.enter(stageGeneralized)
	r.owner, r.op.Call, r.expected = owner, name, expected
	e.requests.pending--
	if expected {
		e.requests.expected.Push(&r.node)
	}
	if m == ByHandle && e.follows(m) {
		r.follower, r.watched = e.observer.StartedTask(r.handle(), name), true
	}
	return r.handle()
}

// Complete ends a generalized request.
func (in Held) Complete(h Request, status p2p.Status, err error) {
	r := h.request()
	r.owner, r.status, r.err = nil, status, err
	in.e.requests.pending++
	in.e.complete(r)
}

// Start begins a send or a receive, and spends it when sink has been told, which may be
// at once. If a send leaves without a request, it returns the zero one, and tells nobody.
func (in Held) Start(c *Channel, op *p2p.Op, sink Sink) Request {
	var r *request
	switch {
	case op.Mode&p2p.Receive != 0:
		r = c.startReceive(op, Blocking)
	case c.sendAtOnce(op, Blocking):
		return Request{}
	default:
		r = c.startSend(op, Blocking)
	}
	h := r.handle()
	in.e.leaveTo(r, sink)
	return h
}

// leaveTo has sink told of r's end, which may be at once.
func (e *Engine) leaveTo(r *request, sink Sink) {
	r.sink, r.watched = sink, r.stage != stageDone
	if !r.watched {
		e.tellSink(r)
	}
}

func (e *Engine) tellSink(r *request) {
	r.sink.Ended(&r.op, &r.status, r.err)
	r.sink = nil
	_ = e.spend(r)
}

// PollAlso has every round call poll, which is as in progress.Source, until it is set to nil.
func (in Held) PollAlso(poll func() bool) { in.e.pollAlso = poll }

// Await waits, as the named call on c, for a goal that is reached at the latest when h is complete.
func (in Held) Await(h Request, g progress.Goal, call string, c *Channel) {
	var own *progress.Waiter
	g.Enlist = func(w *progress.Waiter) { own = w; in.e.need(h.request(), w) }
	_ = in.e.wait(context.Background(), &g, call, c)
	if own != nil && h.Pending() {
		h.request().unwatch(own)
	}
}

// Finish is Request.Wait.
func (in Held) Finish(h Request) (p2p.Status, error) { return in.e.finish(h) }

// Unlock releases the lock, and sees to it that whatever has been started goes on.
func (in Held) Unlock() {
	in.e.drainIfFailed()
	in.e.leaveFlushed()
}

// drainIfFailed lets the owners end their requests, as after a failure nobody may poll again.
func (e *Engine) drainIfFailed() {
	for e.failure != nil && (*driver)(e).Poll() {
	}
}
