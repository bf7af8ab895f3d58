package ch3

import (
	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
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
	serves  bool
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

// Serve marks the channel of a service, which goes on answering while its rank is in
// Finalize. It comes before any operation that could wait for such a rank.
func (c *Channel) Serve() {
	c.engine.loop.Lock()
	defer c.engine.loop.Unlock()
	c.serves = true
}

// Serves reports, under the lock, whether Serve has been called.
func (c *Channel) Serves() bool { return c.serves }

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

func (c *Channel) key(op *p2p.Op) match.Key {
	return match.Key{Context: c.context, Source: int32(op.Rank), Tag: int32(op.Tag)}
}

// newRequest returns a request for op. It is complete if there is nothing to do.
func (c *Channel) newRequest(op *p2p.Op, m Manner) *request {
	r := c.engine.newRequest()
	// Copied whole, op's fields would be read in wider pieces than they were just written in, which stalls.
	r.channel, r.op.Call, r.op.Rank, r.op.Tag, r.op.Mode, r.op.Grower = c, op.Call, op.Rank, op.Tag, op.Mode, op.Grower
	r.op.Buf.Set(&op.Buf)
	if c.plain(m) && op.Rank != p2p.ProcNull && op.Ctx == nil {
		return r
	}
	switch e, err := c.engine, c.refusalOf(op); {
	case err != nil:
		e.abandon(r, err)
	case op.Rank == p2p.ProcNull:
		r.status.Source = p2p.ProcNull
		e.complete(r)
	default:
		if e.follows(m) {
			e.follow(r, m)
		}
		if m != Detached {
			e.bind(r, op.Ctx)
		}
	}
	return r
}

// refusalOf returns why op may not start, or nil.
func (c *Channel) refusalOf(op *p2p.Op) error {
	if err := c.refusal(); err != nil {
		return err
	}
	if err := c.failureOf(op); err != nil {
		return err
	}
	return op.Ended()
}
