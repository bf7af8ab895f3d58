package coll

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
)

// A splitChoice is what a rank tells the others when a communicator is split.
type splitChoice struct {
	colour, key int
	proposal    core.ContextProposal
}

// Split returns the communicator of the ranks with this one's colour, in the
// order of their keys and then their ranks. A negative colour gets nil.
func Split(c *core.Comm, name string, colour, key int) (*core.Comm, error) {
	return SplitWith(c, name, "", colour, key)
}

// SplitWith is Split for a call whose ranks must agree on more, which detail puts in words for -check.
func SplitWith(c *core.Comm, name, detail string, colour, key int) (*core.Comm, error) {
	world, mine := c.World(), splitChoice{colour: colour, key: key}
	if colour >= 0 {
		mine.proposal = world.ProposeContext()
	}
	x, choices := allgathering(c, name, mine)
	x.detail, x.kept = detail, true
	err := x.Do()
	x.detail = ""
	origin := x.origin(colour)
	if colour >= 0 && x.begun && x.task.Halted() { // the others may have all the choices
		c.Tasks().Break(&task.Order{Channel: c.Collective(), Key: origin})
	}
	x.Drop()
	if err != nil || colour < 0 {
		world.Withdraw(mine.proposal)
		return nil, err
	}
	part := commOfColour(c, choices, colour)
	part.Order().Origin = origin
	return part, nil
}

// StartDup begins a Split into one part, in c's order. Once the request has
// ended with err, finish returns the communicator, or nil if err is not nil.
func StartDup(c *core.Comm, name string) (request ch3.Request, finish func(err error) *core.Comm) {
	mine := splitChoice{proposal: c.World().ProposeContext()}
	x, choices := allgathering(c, name, mine)
	x.kept = true
	return x.Start(), func(err error) *core.Comm {
		origin := x.origin(0)
		x.Drop()
		if err != nil {
			c.World().Withdraw(mine.proposal)
			return nil
		}
		twin := commOfColour(c, choices, 0)
		twin.Order().Origin = origin
		return twin
	}
}

// origin names the communicator that x, which has ended, makes for a colour.
func (x *Run) origin(colour int) uint64 {
	return task.Derive(task.Derive(x.comm.Order().Key, x.task.Serial), uint64(colour))
}

// commOfColour makes the communicator of one colour.
func commOfColour(c *core.Comm, choices []splitChoice, colour int) *core.Comm {
	ranks := make([]int, 0, len(choices))
	for rank, b := range choices {
		if b.colour == colour {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(choices[a].key, choices[b].key) })
	proposal := func(i int) core.ContextProposal { return choices[ranks[i]].proposal }
	if len(ranks) == len(choices) && slices.IsSorted(ranks) {
		return c.NewCongruent(proposal)
	}
	members := make([]int32, len(ranks))
	for i, rank := range ranks {
		members[i] = c.Members()[rank]
	}
	return c.World().NewComm(slices.Index(ranks, c.Collective().Rank()), members, proposal)
}

// Subset returns the communicator of the given ranks of c, which alone call it. This one is number me of them.
//
// One that is halted breaks only the calls with its tag, which could take its messages for their own.
func Subset(c *core.Comm, name string, ranks []int32, me, tag int) (*core.Comm, error) {
	type entry struct {
		list     uint32 // a checksum of ranks
		proposal core.ContextProposal
	}
	order := &task.Order{Channel: c.Subsets(), Key: task.Derive(c.Subsets().Context(), uint64(tag)), Partial: true}
	begin := func() round {
		x := New(c, name, spec.Allgather, layout.Byte)
		x.subset, x.subsetTag, x.task.Order, x.task.Serial = true, tag, order, 1
		all := x.round()
		return all.among(ranks, me)
	}
	world, r := c.World(), begin()
	mine := entry{crc32.ChecksumIEEE(layout.Bytes(ranks)), world.ProposeContext()}
	entries := share(&r, mine)
	err := r.run.do()
	if other := slices.IndexFunc(entries, func(e entry) bool { return e.list != mine.list }); err == nil && other >= 0 {
		err = errs.New(errs.Arg, "rank %d passed another list with tag %d", ranks[other], tag)
	}
	if err != nil {
		world.Withdraw(mine.proposal)
		return nil, err
	}
	members := make([]int32, len(ranks))
	for i, rank := range ranks {
		members[i] = c.Members()[rank]
	}
	part := world.NewComm(me, members, func(i int) core.ContextProposal { return entries[i].proposal })
	// After this barrier every member is known to have the communicator, and so can break it.
	r = begin()
	r.barrier()
	if err := r.run.do(); err != nil {
		Break(part)
		_ = part.Free() // only the engine's end refuses that
		return nil, err
	}
	return part, nil
}
