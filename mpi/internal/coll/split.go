package coll

import (
	"cmp"
	"slices"

	"github.com/nempi/nempi/mpi/internal/core"
)

// A ballot is what a rank tells the others when a communicator is split.
type ballot struct {
	colour, key int
	proposal    core.ContextProposal
}

// Split returns the communicator of the ranks with this one's colour, in the
// order of their keys and then their ranks. A negative colour gets nil.
func Split(c *core.Comm, name string, colour, key int) (*core.Comm, error) {
	world, me := c.World(), c.Collective().Rank()
	mine := ballot{colour: colour, key: key}
	if colour >= 0 {
		mine.proposal = world.ProposeContext()
	}
	ballots, err := AllgatherValue(c, name, mine)
	if err != nil || colour < 0 {
		world.Withdraw(mine.proposal)
		return nil, err
	}
	var ranks []int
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
