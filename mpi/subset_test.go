package mpi_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
)

// joinSubset makes, checks and frees the communicator of those ranks, if this is one.
func joinSubset(c *mpi.Comm, ranks []int, tag int) {
	me := slices.Index(ranks, c.Rank())
	if me < 0 {
		return
	}
	part, size := ok(c.Subset(ranks, tag)), len(ranks)
	must.Equal([]int{me, size}, []int{part.Rank(), part.Size()})
	must.Equal(ranks, ok(mpi.AllgatherValue(part, c.Rank())))
	for i, rank := range ranks {
		must.Equal(c.WorldRank(rank), part.WorldRank(i))
	}
	got := []int{c.Rank(), tag}
	ok(mpi.Sendrecv(part, got, mpi.AnySource, mpi.AnyTag, got, (me+1)%size, 0))
	must.Equal([]int{ranks[(me+size-1)%size], tag}, got)
	must.NoError(part.Free())
}

func TestOverlappingSubsetsInARowShareATag(t *testing.T) {
	const size = 6
	everywhere(t, size, func(world *mpi.Comm) {
		random := rand.New(rand.NewPCG(3, 4))
		for _, c := range []*mpi.Comm{world, ok(world.Split(0, -world.Rank()))} {
			for range 15 {
				joinSubset(c, random.Perm(size)[:1+random.IntN(size)], mpi.MaxTag)
			}
		}
	})
}

func TestSubsetsAtOnceAreToldApartByTag(t *testing.T) {
	lists := [][]int{{0, 1, 2, 3}, {0, 1, 2, 3}, {3, 2, 1, 0}, {2, 0}, {1, 3, 0}, {2}}
	everywhere(t, 4, func(c *mpi.Comm) {
		anything := mpi.Irecv(c, make([]byte, 1000), mpi.AnySource, mpi.AnyTag)
		must.NoError(together(len(lists), func(tag int) {
			for range 3 {
				joinSubset(c, lists[tag], tag)
			}
		}))
		must.True(anything.Cancel(), "the tag has matched a message")
		must.Error(errOf(anything.Wait()))
	})
}

func TestASubsetTakesNoPlaceAmongCollectives(t *testing.T) {
	everywhere(t, 5, func(c *mpi.Comm) {
		// The others are in the first Allreduce meanwhile, and then these are too.
		joinSubset(c, []int{4, 1, 2}, 0)
		must.Equal(10, ok(mpi.AllreduceValue(c, c.Rank(), mpi.Sum)))
		sum := []int{c.Rank()}
		r := mpi.Iallreduce(c, sum, sum, mpi.Sum)
		joinSubset(c, []int{3, 1}, 1)
		ok(r.Wait())
		must.Equal(10, sum[0])
	})
}

func TestASubsetOfOneRankSendsNothing(t *testing.T) {
	run(t, 3, func(c *mpi.Comm) error {
		before := c.Stats().Sent
		self := ok(c.Subset([]int{c.Rank()}, 0))
		must.Equal(7, ok(mpi.AllreduceValue(self, 7, mpi.Sum)))
		must.Equal(before, c.Stats().Sent)
		return nil
	})
}

func TestSubsetRefusesListsThatDiffer(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		_, err := c.Subset([]int{c.Rank(), 1 - c.Rank()}, 5)
		mustNameTheCall(map[string]error{"Subset": err}, mpi.ErrArg)
		joinSubset(c, colltest.Ranks(2), 5)
		return nil
	})
}
