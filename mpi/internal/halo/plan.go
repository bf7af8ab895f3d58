// Package halo owns exchanges between neighbours that are set up once, and
// started many times.
//
// New pairs the edges (match.go), and gives each host a region of shared memory
// (share.go, mappings.go). In it, all the edges from one rank to another go
// through one ring, with no header and no matching (ring.go). Edges between hosts
// are messages (message.go), and those from a rank to itself are copied. A start is
// a task.Task that moves all three kinds on (start.go).
package halo

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/task"
	"github.com/nempi/nempi/shmseg"
)

// call is the name that diagnostics give to making a plan, and to starting it.
const call = "Halo"

// An Edge is one view that a rank sends or receives. Its rank and tag are valid.
type Edge struct {
	Rank, Tag int
	Index     int // in the caller's list, for errors
	Buf       layout.Buffer
}

// A Plan is one rank's part of an exchange. After New, the engine's lock guards it.
type Plan struct {
	comm *core.Comm
	task task.Task
	// Each start is a collective of order. So one that cannot finish ends on every rank,
	// and no later one goes on with rings that it has left half way.
	order task.Order

	// channel carries the messages, and is never closed. It is an object of its own
	// because spent requests still point to it, and must not keep the plan alive.
	channel         *ch3.Channel
	receives, sends []message

	region  *shmseg.Region // nil if there are no rings
	bell    shmseg.Bell    // this rank's
	writers []*writer
	readers []*reader

	own []ownEdge

	left           remainder
	running, freed bool
}

// An ownEdge is a pair of edges from this rank to itself.
type ownEdge struct{ dst, src layout.Buffer }

// New makes a plan, and takes over recv and send. It is collective, and succeeds
// on every rank or on none. refusal is the fault that the caller has found in its edges, if any.
func New(c *core.Comm, recv, send []Edge, refusal error) (*Plan, error) {
	in, out, err := match(c, recv, send, refusal)
	if err != nil {
		return nil, err
	}
	p := &Plan{comm: c, bell: c.World().Bell(c.World().Place().Rank)}
	p.task = task.Task{Name: call, Steps: (*steps)(p), Order: &p.order}
	p.channel, err = newChannel(c)
	if err != nil {
		return nil, err
	}
	p.order = task.Order{Channel: p.channel, Key: p.channel.Context()}
	shared, err := p.share(p.near(in), p.near(out))
	if err == nil {
		err = coll.Confirm(c, call)
	}
	if err != nil {
		p.release()
		return nil, err
	}
	p.receives, p.sends = p.messages(in, p2p.Receive, shared), p.messages(out, 0, shared)
	sources := out.with(p.rank())
	for i, e := range in.with(p.rank()) {
		p.own = append(p.own, ownEdge{dst: e.Buf, src: sources[i].Buf})
	}
	p.comm = c.Unbound() // only the making ends with c's context
	return p, nil
}

func (p *Plan) rank() int { return p.comm.PointToPoint().Rank() }

// newChannel returns a channel with the members of c, and a new context. It is collective.
func newChannel(c *core.Comm) (*ch3.Channel, error) {
	parent, proposed := c.PointToPoint(), 0
	if parent.Rank() == 0 {
		proposal := c.World().ProposeContext()
		c.World().Withdraw(proposal) // its slot is for collectives, and there are few
		proposed = int(proposal.Context)
	}
	context, err := coll.Sum(c, call, proposed)
	channel := parent.Engine().Channel(uint64(context), parent.Rank(), parent.Members())
	return &channel, err
}

// isNear reports whether rank is another one of this host.
func (p *Plan) isNear(rank int) bool {
	_, local := p.comm.World().Place().LocalRank(int(p.comm.Members()[rank]))
	return local && rank != p.rank()
}

// near returns the bundles that can go through rings.
func (p *Plan) near(all bundles) (near bundles) {
	for _, b := range all {
		if p.isNear(b.rank()) {
			near = append(near, b)
		}
	}
	return near
}

// messages returns those for the edges to or from other ranks that have no ring.
func (p *Plan) messages(all bundles, mode p2p.Mode, shared bool) (messages []message) {
	for _, b := range all {
		if hasRing := shared && p.isNear(b.rank()); !hasRing && b.rank() != p.rank() {
			messages = append(messages, messagesOf(b, mode)...)
		}
	}
	return messages
}

// Start begins the exchange. The last start must be complete, and the plan not freed.
func (p *Plan) Start() ch3.Request { return p.comm.Tasks().Start(p.comm.PointToPoint(), &p.task) }

// Free gives up the plan's shared memory, once a start that is under way has
// ended. It waits for nothing. The other ranks can still read what this one has sent.
func (p *Plan) Free() {
	p.channel.Engine().Locked(func(ch3.Held) {
		p.freed = true
		if !p.running {
			p.release()
		}
	})
}

func (p *Plan) release() {
	if p.region != nil {
		_ = p.region.Release() // if this fails, the pages go when the region is collected
	}
	p.region, p.writers, p.readers = nil, nil, nil
}
