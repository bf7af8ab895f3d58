package ch3

import (
	"fmt"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// The special ranks and tags, with the values that package mpi gives them.
const (
	AnySource = match.AnySource
	ProcNull  = -3
	AnyTag    = match.AnyTag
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

// Members returns each member's rank in the job. The caller must not change it.
func (c *Channel) Members() []int32 { return c.members }

// isFrom reports whether a message that names that source can be from that rank of the job.
func (c *Channel) isFrom(source, from int32) bool {
	return uint(source) < uint(len(c.members)) && c.members[source] == from
}

// runningElsewhere reports whether rank is a member that is at work on another of this host's cores.
func (c *Channel) runningElsewhere(rank int) bool {
	return rank >= 0 && c.engine.peer(c.members[rank]).large != nil && c.engine.shm.RunningElsewhere(int(c.members[rank]))
}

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
	// Uncancellable is for a service's receive that a program is handed: were that
	// cancelled, later ones would match the wrong messages.
	Uncancellable
	// Claiming makes a probe keep every other receive and probe from its message.
	Claiming
	// Buffered makes Detach copy what cannot leave at once.
	Buffered
	// Inner marks a step of the call that is named. Its errors give only the cause,
	// and a receive must get exactly its buffer's length.
	Inner
)

// A Grower makes room for a message whose length the receiver did not know.
type Grower interface {
	// Grow returns n new bytes, a whole number of elements. It runs under the
	// engine's lock, on any goroutine.
	Grow(n int) ([]byte, error)
}

// An Op describes a send or a receive. Its rank and tag must be valid for it.
type Op struct {
	// Call names the operation in errors. If it is empty they give only the cause.
	Call      string
	Buf       layout.Buffer
	Rank, Tag int
	Mode      Mode
	// Grower, if set, supplies the memory for a message that Buf is too short for.
	Grower Grower
}

// Set fills in all but the memory. Go would build a literal elsewhere and copy
// it, which takes a tenth of a short message's time.
func (op *Op) Set(call string, rank, tag int, mode Mode) {
	op.Call, op.Rank, op.Tag, op.Mode = call, rank, tag, mode
}

// CheckAddress returns why op's rank or tag is not valid in a channel of that size, or nil.
func (op *Op) CheckAddress(size int) error {
	switch receive := op.Mode&Receive != 0; {
	case uint(op.Rank) >= uint(size) && op.Rank != ProcNull && (!receive || op.Rank != AnySource):
		return errs.New(errs.Arg, "rank %d is not in this communicator, whose ranks are 0 to %d; use ProcNull for nobody", op.Rank, size-1)
	case uint(op.Tag) > MaxTag && (!receive || op.Tag != AnyTag):
		return errs.New(errs.Arg, "tag %d is not in 0 to %d", op.Tag, MaxTag)
	}
	return nil
}

// Programs reports whether the program itself asked for this send or receive.
func (op *Op) Programs() bool { return op.Call != "" && op.Mode&Inner == 0 }

// Explain puts the operation, and the rank that called it, around a cause.
func (op *Op) Explain(rank int, cause error) error {
	if !op.Programs() {
		return cause
	}
	direction, whom := "to", fmt.Sprint("rank ", op.Rank)
	if op.Mode&Receive != 0 {
		direction = "from"
	}
	switch op.Rank {
	case AnySource:
		whom = "any rank"
	case ProcNull:
		whom = "ProcNull"
	}
	return fmt.Errorf("mpi: %s %s %s, %s: %w (on rank %d)", op.Call, direction, whom, TagName(op.Tag), cause, rank)
}

// TagName returns "tag 7", or "any tag".
func TagName(tag int) string {
	if tag == AnyTag {
		return "any tag"
	}
	return fmt.Sprint("tag ", tag)
}

// A Status describes a message.
type Status struct {
	Source, Tag  int
	Count, Bytes int
}

// NoStatus is the status of anything but a receive that matched.
func NoStatus() Status { return Status{Source: AnySource, Tag: AnyTag} }

func (c *Channel) key(op *Op) match.Key {
	return match.Key{Context: c.context, Source: int32(op.Rank), Tag: int32(op.Tag)}
}

// newRequest returns a request for op. It is complete if there is nothing to do.
func (c *Channel) newRequest(op *Op, m Manner) *request {
	r := c.engine.newRequest()
	// Copied whole, op's fields would be read in wider pieces than they were just written in, which stalls.
	r.channel, r.op.Call, r.op.Rank, r.op.Tag, r.op.Mode, r.op.Grower = c, op.Call, op.Rank, op.Tag, op.Mode, op.Grower
	r.op.Buf.Set(&op.Buf)
	switch {
	case c.plain(m) && op.Rank != ProcNull:
	case c.refusal() != nil:
		c.engine.abandon(r, c.refusal())
	case op.Rank == ProcNull:
		r.status.Source = ProcNull
		c.engine.complete(r)
	case c.engine.follows(m):
		c.engine.follow(r, m)
	}
	return r
}
