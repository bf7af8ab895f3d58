package coll

import (
	"cmp"
	"slices"

	"github.com/nempi/nempi/mpi/internal/core"
)

// A ballot is what a rank tells the others when a communicator is split.
type ballot struct {
	colour, key int
	bid         core.Bid
}

// Split returns the communicator of the ranks with this one's colour, in the
// order of their keys and then their ranks. A negative colour gets nil.
func Split(c *core.Comm, name string, colour, key int) (*core.Comm, error) {
	world, me := c.World(), c.Collective().Rank()
	mine := ballot{colour: colour, key: key}
	if colour >= 0 {
		mine.bid = world.Bid()
	}
	ballots, err := AllgatherValue(c, name, mine)
	if err != nil || colour < 0 {
		world.Withdraw(mine.bid)
		return nil, err
	}
	var ranks []int
	for rank, b := range ballots {
		if b.colour == colour {
			ranks = append(ranks, rank)
		}
	}
	slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(ballots[a].key, ballots[b].key) })
	bid := func(i int) core.Bid { return ballots[ranks[i]].bid }
	if len(ranks) == len(ballots) && slices.IsSorted(ranks) {
		return c.Twin(bid), nil
	}
	members := make([]int32, len(ranks))
	for i, rank := range ranks {
		members[i] = c.Members()[rank]
	}
	return world.NewComm(slices.Index(ranks, me), members, bid), nil
}
