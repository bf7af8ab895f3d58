package coll

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// A ballot is what a rank tells the others when a communicator is split.
type ballot struct {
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
	world, me := c.World(), c.Collective().Rank()
	mine := ballot{colour: colour, key: key}
	if colour >= 0 {
		mine.proposal = world.ProposeContext()
	}
	x, ballots := allgathering(c, name, mine)
	x.detail = detail
	if err := x.Do(); err != nil || colour < 0 {
		world.Withdraw(mine.proposal)
		return nil, err
	}
	ranks := make([]int, 0, len(ballots))
	for rank, b := range ballots {
		if b.colour == colour {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(ballots[a].key, ballots[b].key) })
	proposal := func(i int) core.ContextProposal { return ballots[ranks[i]].proposal }
	if len(ranks) == len(ballots) && slices.IsSorted(ranks) {
		return c.Twin(proposal), nil
	}
	members := make([]int32, len(ranks))
	for i, rank := range ranks {
		members[i] = c.Members()[rank]
	}
	return world.NewComm(slices.Index(ranks, me), members, proposal), nil
}

// Subset returns the communicator of the given ranks of c, which alone call it. This one is number me of them.
func Subset(c *core.Comm, name string, ranks []int32, me, tag int) (*core.Comm, error) {
	type entry struct {
		list     uint32 // a checksum of ranks
		proposal core.ContextProposal
	}
	world, x := c.World(), New(c, name, spec.Allgather, layout.Byte)
	mine := entry{crc32.ChecksumIEEE(layout.Bytes(ranks)), world.ProposeContext()}
	x.subset, x.serial = true, uint64(tag)
	all := x.round()
	r := all.among(ranks, me)
	entries := share(&r, mine)
	err := x.do()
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
	return world.NewComm(me, members, func(i int) core.ContextProposal { return entries[i].proposal }), nil
}
