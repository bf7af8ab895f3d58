package core

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
	"github.com/nempi/nempi/mpi/internal/task"
)

// A Comm is one rank's end of a communicator. Its collectives have a channel
// of their own, so that no receive of the program's can match their messages, and
// Subset has a third. Those two are never closed, so a started collective outlives Free.
type Comm struct {
	*communicator
	ctx context.Context // nil unless the handle is from WithContext
	_   [0]func()       // programs compare pointers to it, never its value
}

// A communicator is what all the handles on it share.
type communicator struct {
	unbound                           Comm
	pointToPoint, collective, subsets ch3.Channel
	world                             *World
	members                           []int32 // each one's rank in the job; never written, so shared
	hosts                             *Hosts  // shared likewise
	group                             *shmcoll.Group
	order                             task.Order                // of its collectives
	spare                             atomic.Pointer[task.Task] // that of a collective which has ended, for the next
}

// A communicator's channels have contexts that follow one another.
const (
	collectiveContext = 1 + iota
	subsetsContext
	contexts
)

// A ContextProposal is what a rank brings to a new communicator. It holds no pointers, so
// the members can exchange theirs.
type ContextProposal struct {
	Context uint64 // the communicator's, if the proposer becomes its rank 0
	Slot    shmcoll.SlotProposal
}

// ProposeContext returns a context that no other proposal in the job has, and a slot if one is
// free. Pass it to NewComm or Withdraw.
func (w *World) ProposeContext() ContextProposal {
	serial := w.contexts.Add(1)*uint64(w.place.Size) + uint64(w.place.Rank)
	return ContextProposal{Context: ch3.FirstContext + contexts*serial, Slot: w.groups.Propose()}
}

// Withdraw takes back a proposal that no communicator will use.
func (w *World) Withdraw(p ContextProposal) { w.groups.Withdraw(p.Slot) }

// NewComm returns this rank's end of the communicator whose member i is rank
// members[i] of the job, and made proposal(i). It keeps members.
func (w *World) NewComm(rank int, members []int32, proposal func(member int) ContextProposal) *Comm {
	return w.newComm(rank, members, w.hostsOf(members), proposal)
}

// NewCongruent is NewComm for the members of c, in their order. It shares c's lists of them.
func (c *Comm) NewCongruent(proposal func(member int) ContextProposal) *Comm {
	return c.world.newComm(c.collective.Rank(), c.members, c.hosts, proposal)
}

func (w *World) newComm(rank int, members []int32, hosts *Hosts, proposal func(member int) ContextProposal) *Comm {
	first := proposal(0).Context
	c := &communicator{
		pointToPoint: w.engine.Channel(first, rank, members),
		collective:   w.engine.Channel(first+collectiveContext, rank, members),
		subsets:      w.engine.Channel(first+subsetsContext, rank, members),
		world:        w,
		members:      members,
		hosts:        hosts,
	}
	c.order = task.Order{Channel: &c.collective, Key: c.collective.Context()}
	c.group = w.groups.Open(&c.collective, func(member int) shmcoll.SlotProposal { return proposal(member).Slot })
	c.unbound.communicator = c
	return &c.unbound
}

// Exists reports whether c, which may be nil or zero, is a handle on a communicator.
func (c *Comm) Exists() bool { return c != nil && c.communicator != nil }

// Context returns the one that ends the handle's calls, or nil.
func (c *Comm) Context() context.Context { return c.ctx }

// Unbound returns the communicator's one handle that has no context.
func (c *Comm) Unbound() *Comm { return &c.unbound }

// WithContext returns a handle whose calls end when ctx does. A nil ctx has ended, with errs.Arg.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if ctx == nil {
		ctx = missingContext
	}
	if ctx.Done() == nil {
		return c.Unbound()
	}
	return &Comm{communicator: c.communicator, ctx: ctx}
}

// A refusedContext has ended, for a reason that is not a context's own.
type refusedContext struct{ context.Context }

func (refusedContext) Err() error {
	return errs.New(errs.Arg, "WithContext was given a nil context; use context.Background()")
}

var missingContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return refusedContext{ctx}
}()

// Serve marks the communicator as a service's own: see ch3.Channel.Serve.
func (c *Comm) Serve() {
	c.pointToPoint.Serve()
	c.collective.Serve()
}

// PointToPoint returns the channel of the program's own messages.
func (c *Comm) PointToPoint() *ch3.Channel { return &c.pointToPoint }

// Collective returns the channel of the collectives' messages.
func (c *Comm) Collective() *ch3.Channel { return &c.collective }

// Subsets returns the channel on which some of the members make a communicator.
func (c *Comm) Subsets() *ch3.Channel { return &c.subsets }

// Tasks returns the rank's scheduler.
func (c *Comm) Tasks() *task.Scheduler { return c.world.tasks }

// World returns the rank that the communicator belongs to.
func (c *Comm) World() *World { return c.world }

// Members returns each member's rank in the job. The caller must not change it.
func (c *Comm) Members() []int32 { return c.members }

// Hosts returns how the members share hosts. It is nil if all share one, or none do.
func (c *Comm) Hosts() *Hosts { return c.hosts }

// Group returns the communicator's shared memory. It is nil on every member or on none.
func (c *Comm) Group() *shmcoll.Group { return c.group }

// Order returns the order of the communicator's collectives.
func (c *Comm) Order() *task.Order { return &c.order }

// TakeSpare returns the task that KeepSpare has kept, or nil. The two
// together cost a quarter of what a sync.Pool does.
func (c *Comm) TakeSpare() *task.Task {
	return c.spare.Swap(nil)
}

// KeepSpare reports whether it has kept t.
func (c *Comm) KeepSpare(t *task.Task) bool { return c.spare.CompareAndSwap(nil, t) }

// Explain names the call in an error that involves no one peer.
func (c *Comm) Explain(call string, cause error) error {
	return fmt.Errorf("mpi: %s: %w (on rank %d)", call, cause, c.pointToPoint.Rank())
}

// Err returns why the communicator refuses new operations, or nil.
func (c *Comm) Err() error { return c.pointToPoint.Err() }

// Free refuses new operations, and lets started ones finish. It waits for no other rank.
func (c *Comm) Free() error {
	if c.Unbound() == c.world.comm {
		return errs.New(errs.Arg, "the world cannot be freed; Finalize ends it")
	}
	err := c.pointToPoint.Close()
	if err == nil && c.group != nil {
		c.group.Close()
	}
	return err
}
