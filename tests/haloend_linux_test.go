package tests

import (
	"context"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestMakingAHaloEndsOnEveryRankOrNoneAndLeaksNothing(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(world *mpi.Comm) error {
		began := time.Now()
		must.NoError(newCircle(world, 8).Free())
		span := 2 * time.Since(began)
		held := func() []int { return []int{sharedMappings(), len(ok(os.ReadDir("/proc/self/fd")))} }
		before, random := held(), rand.New(rand.NewPCG(1, uint64(world.Rank())))
		for range 100 {
			c := ok(world.Dup())
			ctx, cancel := context.WithTimeout(context.Background(), time.Duration(random.Int64N(int64(span))))
			got := []int{0}
			plan, err := c.WithContext(ctx).Halo(
				[]mpi.Edge{{Rank: (c.Rank() + 2) % 3, View: mpi.Whole(got)}}, []mpi.Edge{{Rank: (c.Rank() + 1) % 3, View: mpi.Whole([]int{7})}})
			cancel()
			must.Equal(err == nil, ok(mpi.AllreduceValue(world, err == nil, mpi.Any)), err)
			if err == nil {
				ok(plan.Start().Wait())
				must.Equal(7, got[0])
				must.NoError(plan.Free())
			}
			must.Equal(before, held())
			must.NoError(c.Free())
		}
		return nil
	})
}
