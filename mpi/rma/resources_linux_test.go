package rma_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
	"github.com/nempi/nempi/tests/proctest"
)

// holdings counts the process's descriptors and shared mappings.
func holdings() [2]int { return [2]int{proctest.Descriptors(), proctest.SharedMappings()} }

func TestFreeGivesEverythingBack(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		debug.SetGCPercent(-1) // so that no finalizer does Free's work
		r := rank{Comm: c}
		must.NoError(open[byte](r, 1).Free()) // starts the runtime's poller
		before := holdings()
		for range 20 {
			w := open[byte](r, 1<<20)
			must.Equal([2]int{before[0], before[1] + 1}, holdings())
			must.NoError(w.Free())
		}
		must.Equal(before, holdings())
		return nil
	})
}

func TestOneRankOutOfDescriptorsFailsAll(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		for starved := range c.Size() {
			allow := func() {}
			if c.Rank() == starved {
				allow = proctest.DenyDescriptors()
			}
			must.ErrorContains(second(rma.Allocate[byte](c, 1)), "too many open files")
			allow()
		}
		return open[byte](rank{Comm: c}, 1).Free()
	})
}

func TestLongTransfersTakeBoundedMemory(t *testing.T) {
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		const n = 64 << 20
		w := open[byte](rank{c, created}, n)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if c.Rank() == 0 {
			must.NoError(w.Put(w.Local(), 1, 0))
			must.NoError(w.Get(w.Local(), 1, 0))
		}
		must.NoError(w.Fence())
		runtime.ReadMemStats(&after)
		if !jobtest.Race() { // there a pool drops blocks on purpose
			must.Less(after.Sys-before.Sys, uint64(n/4))
		}
		return w.Free()
	})
}

func TestWaitingForALockDoesNotSpin(t *testing.T) {
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		const held = 500 * time.Millisecond
		w := open[byte](rank{Comm: c}, 0)
		if c.Rank() == 0 {
			must.NoError(w.Lock(0))
		}
		must.NoError(c.Barrier())
		before := proctest.CPUTime()
		if c.Rank() == 0 {
			time.Sleep(held)
		} else {
			must.NoError(w.Lock(0))
		}
		must.Less(proctest.CPUTime()-before, held/5)
		must.NoError(w.Unlock(0))
		return w.Free()
	})
}

// Ranks give up at random moments. Each window and its descriptor is then made on every rank, or on none.
func TestMakingEndsWithItsContextAndLeaksNothing(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		debug.SetGCPercent(-1) // so that no finalizer cleans up
		must.NoError(open[byte](rank{Comm: c}, 1).Free())
		mem := value(mpi.Alloc[byte](c, 8))
		must.NoError(value(rma.Create(c, mem)).Free())
		before, running := holdings(), goleak.IgnoreCurrent()
		random := rand.New(rand.NewPCG(1, uint64(c.Rank())))
		for round := range scaled(150) {
			dup := value(c.Dup())
			ctx, cancel := context.WithTimeout(context.Background(), time.Duration(random.IntN(8000<<(round%12))))
			bound, w, err := dup.WithContext(ctx), (*rma.Window[byte])(nil), error(nil)
			if c.Rank() == round%5 {
				bound = dup
			}
			if round%2 == 0 {
				w, err = rma.Allocate[byte](bound, 1<<16)
			} else {
				w, err = rma.Create(bound, mem)
			}
			cancel()
			must.True(err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, mpi.ErrAborted), "%v", err)
			must.Equal(err == nil, value(mpi.AllreduceValue(c, err == nil, mpi.Any)))
			if err == nil {
				allAre(nil, w.Put([]byte{1}, 0, c.Rank()), w.Fence(), w.Free())
			}
			must.NoError(dup.Free())
		}
		must.Equal(before, holdings())
		return goleak.Find(running, goleak.IgnoreAnyFunction("github.com/nempi/nempi/progress.(*Loop).tick"))
	})
}
