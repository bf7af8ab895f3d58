package shmcoll_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
	"github.com/nempi/nempi/shmseg/arena"
	"github.com/nempi/nempi/tests/jobtest"
)

func allocate[T any](c *mpi.Comm, like []T) []T {
	s, err := mpi.Alloc[T](c, len(like))
	must.NoError(err)
	copy(s, like)
	return s
}

func TestALoanFromAnotherRankIsChecked(t *testing.T) {
	colltest.Run(t, core.Local{Size: 3}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		for _, by := range []arena.Ref{1 << 32, 1 << 50, 1 << 63} {
			buf := allocate(c, make([]uint64, shmcoll.LeastCommonLoan/8))
			if c.Rank() == 0 {
				buf[0] = 1
				sent := mpi.Ibcast(c, buf, 0)
				world.Group().SpoilLoan(func(ref arena.Ref) arena.Ref { return ref + by })
				must.NoError(errors.Join(mpi.Send[byte](c, nil, 1, 0), mpi.Send[byte](c, nil, 2, 0)))
				must.NoError(mpi.WaitAll(sent))
				continue
			}
			_, err := mpi.Recv[byte](c, nil, 0, 0)
			must.NoError(err)
			must.ErrorIs(mpi.Bcast(c, buf, 0), arena.ErrBadRef, "moved by %#x", by)
			must.Zero(buf[0])
		}
		must.NoError(c.Barrier())
	})
}

// Among processes each slice must first be mapped. A lost wake-up hangs this job.
func TestProcessesReadEachOthersSlices(t *testing.T) {
	const n, pastYielding = shmcoll.LeastLoan/8 + 5, 4 * time.Millisecond
	for _, ranks := range []int{2, 3} {
		t.Run(fmt.Sprint(ranks), func(t *testing.T) {
			jobtest.Job{Ranks: ranks}.Run(t, func(c *mpi.Comm) error {
				me, model := c.Rank(), colltest.New(ranks, n).By(mpi.Sum)
				dst, src := allocate(c, make([]uint64, n)), allocate(c, make([]uint64, n))
				for round := range map[int]int{2: 20, 3: 4}[ranks] { // enough for a pair to try both ways
					copy(src, model.Input(me, n))
					if round == me {
						time.Sleep(pastYielding)
					}
					must.NoError(mpi.Bcast(c, src, round%2))
					colltest.MustEqual(model.Input(round%2, n), src, "Bcast")
					copy(src, model.Input(me, n))
					must.NoError(mpi.Allreduce(c, dst, src, mpi.Sum))
					colltest.MustEqual(model.Reduced(n), dst, "Allreduce")
					clear(dst)
					must.NoError(mpi.Allreduce(c, src, src, mpi.Sum))
					colltest.MustEqual(model.Reduced(n), src, "Allreduce in place")
				}
				return nil
			})
		})
	}
}

// Rank 1 is stopped while it reads rank 0's slice.
func TestAContextEndsACollectiveWhoseReaderIsStopped(t *testing.T) {
	jobtest.Job{Ranks: 2}.Run(t, func(world *mpi.Comm) error {
		pids, err := mpi.AllgatherValue(world, os.Getpid())
		must.NoError(err)
		c, err := world.Dup()
		must.NoError(err)
		src := allocate(c, make([]uint64, shmcoll.LeastLoan/8))
		if c.Rank() == 1 {
			meet := sync.OnceFunc(func() { must.NoError(errors.Join(mpi.Send[byte](world, nil, 0, 0), world.Barrier())) })
			must.ErrorIs(mpi.Reduce(c, make([]uint64, len(src)), src, func(_, _ []uint64) { meet() }, 1), mpi.ErrAborted)
			return nil
		}
		ctx, cancel := context.WithCancel(context.Background())
		reduced := mpi.Ireduce(c.WithContext(ctx), nil, src, mpi.Sum, 1)
		_, err = mpi.Recv[byte](world, nil, 1, 0)
		must.NoError(err)
		must.NoError(syscall.Kill(pids[1], syscall.SIGSTOP))
		cancel()
		err = mpi.WaitAll(reduced)
		must.NoError(syscall.Kill(pids[1], syscall.SIGCONT))
		must.ErrorIs(err, context.Canceled)
		return world.Barrier()
	})
}
