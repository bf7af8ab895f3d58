package core

import (
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
)

// A Comm is one rank's end of a communicator. Its collectives have a channel
// of their own, so that no receive of the program's can match their messages.
// That channel is never closed, so a started collective outlives Free.
type Comm struct {
	pointToPoint, collective ch3.Channel
	world                    *World
	members                  []int32 // each one's rank in the job; never written, so shared
	hosts                    *Hosts  // shared likewise
	group, fastPath          *shmcoll.Group
	tags                     atomic.Uint32 // how many its collectives have taken
}

// A ContextProposal is what a rank brings to a new communicator. It holds no pointers, so
// the members can exchange theirs.
type ContextProposal struct {
	Context uint64 // the communicator's, if the proposer becomes its rank 0
	Offer   shmcoll.Offer
}

// ProposeContext returns a context that no other proposal in the job has, and a slot if one is
// free. Pass it to NewComm or Withdraw.
func (w *World) ProposeContext() ContextProposal {
	serial := w.contexts.Add(1)*uint64(w.place.Size) + uint64(w.place.Rank)
	return ContextProposal{Context: ch3.FirstContext + 2*serial, Offer: w.groups.Offer()}
}

// Withdraw takes back a proposal that no communicator will use.
func (w *World) Withdraw(b ContextProposal) { w.groups.Withdraw(b.Offer) }

// NewComm returns this rank's end of the communicator whose member i is rank
// members[i] of the job, and made proposal(i). It keeps members.
func (w *World) NewComm(rank int, members []int32, proposal func(member int) ContextProposal) *Comm {
	return w.newComm(rank, members, w.hostsOf(members), proposal)
}

// Twin is NewComm for the members of c, in their order. It takes no memory for each.
func (c *Comm) Twin(proposal func(member int) ContextProposal) *Comm {
	return c.world.newComm(c.collective.Rank(), c.members, c.hosts, proposal)
}

func (w *World) newComm(rank int, members []int32, hosts *Hosts, proposal func(member int) ContextProposal) *Comm {
	context := proposal(0).Context
	c := &Comm{
		pointToPoint: w.engine.Channel(context, rank, members),
		collective:   w.engine.Channel(context+1, rank, members),
		world:        w,
		members:      members,
		hosts:        hosts,
	}
	c.group = w.groups.Open(&c.collective, context, members, func(member int) shmcoll.Offer { return proposal(member).Offer })
	if !w.place.Settings.Check {
		c.fastPath = c.group
	}
	return c
}

// PointToPoint returns the channel of the program's own messages.
func (c *Comm) PointToPoint() *ch3.Channel { return &c.pointToPoint }

// Collective returns the channel of the collectives' messages.
func (c *Comm) Collective() *ch3.Channel { return &c.collective }

// World returns the rank that the communicator belongs to.
func (c *Comm) World() *World { return c.world }

// Members returns each member's rank in the job. The caller must not change it.
func (c *Comm) Members() []int32 { return c.members }

// Hosts returns how the members share hosts. It is nil if all share one, or none do.
func (c *Comm) Hosts() *Hosts { return c.hosts }

// Group returns the communicator's shared memory. It is nil on every member or on none.
func (c *Comm) Group() *shmcoll.Group { return c.group }

// FastPath is Group, unless collectives must be checked before they run.
func (c *Comm) FastPath() *shmcoll.Group { return c.fastPath }

// NextTag returns the tag of the next collective, which may use the one after
// it too. Every rank starts them in one order, so they all agree on it.
func (c *Comm) NextTag() int { return int(c.tags.Add(2) & ch3.MaxTag) }

// Err returns why the communicator refuses new operations, or nil.
func (c *Comm) Err() error { return c.pointToPoint.Err() }

// Free refuses new operations, and lets started ones finish. It waits for no other rank.
func (c *Comm) Free() error {
	if c == c.world.comm {
		return errs.New(errs.Arg, "the world cannot be freed; Finalize ends it")
	}
	err := c.pointToPoint.Close()
	if err == nil && c.group != nil {
		c.group.Close()
	}
	return err
}
