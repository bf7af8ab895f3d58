package ch3

import (
	"fmt"
	"strconv"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// The special ranks and tags, with the values that package mpi gives them.
const (
	AnySource = -2
	ProcNull  = -3
	AnyTag    = -4
	MaxTag    = 1<<31 - 1
)

// closingContext is the one context that works during Close.
const closingContext = 0

// FirstContext is the lowest context that the layer above may give a Channel.
const FirstContext = closingContext + 1

// A Channel is a numbered group of ranks whose messages match only each other's.
type Channel struct {
	engine  *Engine
	context uint64
	rank    int32
	members []int32 // each one's rank in the job
	closed  bool    // guarded by the lock
}

// Channel returns this rank's end of a channel in which it has the given rank.
// Every member must use the same context, and no member may have used it before.
// The channel keeps members.
func (e *Engine) Channel(context uint64, rank int, members []int32) Channel {
	return Channel{engine: e, context: context, rank: int32(rank), members: members}
}

// Engine returns the engine that the channel belongs to.
func (c *Channel) Engine() *Engine { return c.engine }

// Rank returns this rank's number in the channel.
func (c *Channel) Rank() int { return int(c.rank) }

// Context returns the number that sets the channel's messages apart.
func (c *Channel) Context() uint64 { return c.context }

// Size returns the number of members.
func (c *Channel) Size() int { return len(c.members) }

// Err returns why the channel refuses new operations, or nil.
func (c *Channel) Err() error {
	c.engine.loop.Lock()
	defer c.engine.loop.Unlock()
	return c.refusal()
}

func (c *Channel) refusal() error {
	if c.closed {
		return errFreed
	}
	if c.context == closingContext {
		return c.engine.failure
	}
	return c.engine.refusal
}

var errFreed = errs.New(errs.Closed, "the communicator has been freed")

// Close refuses new operations, and lets started ones finish. It returns what
// Err would have.
func (c *Channel) Close() error {
	c.engine.loop.Lock()
	defer c.engine.loop.Unlock()
	err := c.refusal()
	c.closed = true
	return err
}

// A Mode changes what an Op does.
type Mode uint8

const (
	// Receive is set for a receive or a probe, and clear for a send.
	Receive Mode = 1 << iota
	// Synchronous makes a send complete only once its receive has matched.
	Synchronous
	// NonEmpty makes a receive refuse an empty message as a mismatch.
	NonEmpty
	// Standing marks a receive that a service keeps posted. Waiting for it is
	// no stall, and gives way to the program's own calls.
	Standing
)

// A Grower makes room for a message whose length the receiver did not know.
type Grower interface {
	// Grow returns n new bytes, a whole number of elements. It runs under the
	// engine's lock, on any goroutine.
	Grow(n int) []byte
}

// An Op describes a send or a receive. Its rank and tag must be valid for it.
type Op struct {
	// Call names the operation in errors. If it is empty they give only the cause.
	Call      string
	Buf       layout.Buffer
	Rank, Tag int
	Mode      Mode
	// Grower, if set, supplies the receive's memory; Buf gives only its type.
	Grower Grower
}

// Explain puts the operation, and the rank that called it, around a cause.
func (op *Op) Explain(rank int, cause error) error {
	if op.Call == "" {
		return cause
	}
	direction := "to"
	if op.Mode&Receive != 0 {
		direction = "from"
	}
	return fmt.Errorf("mpi: %s %s %s, %s: %w (on rank %d)", op.Call, direction, rankName(op.Rank), tagName(op.Tag), cause, rank)
}

func rankName(rank int) string {
	switch rank {
	case AnySource:
		return "any rank"
	case ProcNull:
		return "ProcNull"
	}
	return "rank " + strconv.Itoa(rank)
}

func tagName(tag int) string {
	if tag == AnyTag {
		return "any tag"
	}
	return "tag " + strconv.Itoa(tag)
}

// A Status describes a message.
type Status struct {
	Source, Tag  int
	Count, Bytes int
}

// NoStatus is the status of anything but a receive that matched.
func NoStatus() Status { return Status{Source: AnySource, Tag: AnyTag} }

// Start begins op. Its buffer belongs to the engine until the request completes.
func (c *Channel) Start(op *Op) Request {
	e := c.engine
	e.loop.Lock()
	handle := c.start(op, byHandle).handle()
	e.leave()
	return handle
}

// Do is Start and Wait.
func (c *Channel) Do(op *Op) (Status, error) {
	e := c.engine
	e.loop.Lock()
	status, err := e.wait(c.start(op, blocking).handle())
	e.uncork()
	e.leave()
	return status, err
}

// Detach is Start for an operation whose outcome nobody will ask for. It returns
// an error only if op was refused.
func (c *Channel) Detach(op *Op) error {
	e := c.engine
	e.loop.Lock()
	defer e.leave()
	r := c.start(op, never)
	if r.done {
		_, err := e.spend(r)
		return err
	}
	r.detached, r.watched = true, true
	return nil
}

func (c *Channel) start(op *Op, m manner) *request {
	e := c.engine
	r := e.newRequest()
	r.op, r.channel = *op, c
	err := c.refusal()
	if e.auditing(m) && err == nil && op.Rank != ProcNull {
		e.beginAudit(r, m)
	}
	switch {
	case err != nil:
		e.abandon(r, err)
	case op.Rank == ProcNull:
		r.status.Source = ProcNull
		e.complete(r)
	case op.Mode&Receive != 0:
		e.startReceive(r, c.key(op))
	default:
		e.startSend(r)
	}
	return r
}
