package tests

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
	"github.com/nempi/nempi/tests/proctest"
)

func TestMakingAHaloEndsOnEveryRankOrNoneAndLeaksNothing(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(world *mpi.Comm) error {
		began := time.Now()
		must.NoError(newCircle(world, 8).Free())
		span := 2 * time.Since(began)
		held := func() []int { return []int{proctest.SharedMappings(), proctest.Descriptors()} }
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

func TestAPlanThatNeedsAFailedRankIsAborted(t *testing.T) {
	overEachTransport(t, "", graceful(4, ampleGrace), func(t *testing.T, job jobtest.Job) {
		result := stoppable(t, job, func(_ context.Context, c *mpi.Comm) error {
			r, receive := newCircle(c, 300*kib), ok(mpi.RecvInit(c, []int{0}, 0, 0))
			r.finish(r.start(0), 0)
			if c.Rank() == 0 {
				for from := 1; from < c.Size(); from++ {
					await(c, from)
				}
				killWith(os.Getpid(), syscall.SIGKILL)
			}
			requests := []mpi.Request{receive.Start(), r.start(1)}
			signal(c, 0)
			_, err := requests[0].Wait()
			must.ErrorIs(err, mpi.ErrAborted)
			if _, err = requests[1].Wait(); c.Rank() != 2 { // which has no edge with rank 0
				must.ErrorIs(err, mpi.ErrAborted)
			}
			_, err = r.start(2).Wait()
			must.ErrorIs(err, mpi.ErrAborted)
			fmt.Println("saved")
			return nil
		})
		require.Equal(t, 3, strings.Count(result.Stdout, "saved\n"), result.Stderr)
		require.Equal(t, 137, result.Status)
	})
}
