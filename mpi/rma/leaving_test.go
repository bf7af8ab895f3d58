package rma_test

import (
	"context"
	"os"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

// The leaver's waits end before any other rank does anything, and its tickets hold up nobody.
func TestFreeEndsItsRanksWaits(t *testing.T) {
	inProcess(t, func(r rank) {
		const target, leaver, third = 0, 2, 1
		w := open[int](r, 1)
		if r.Rank() == target {
			must.NoError(w.Lock(target))
			for range ledger {
				must.NoError(w.PutNotify(nil, target, 0, 1))
			}
		}
		r.barrier()
		if r.Rank() == leaver {
			waits := []func() error{
				func() error { return w.Lock(target) },
				func() error { return w.RLock(target) },
				func() error { return w.PutNotify(nil, target, 0, 2) },
			}
			var waiters, all sync.WaitGroup
			for _, wait := range waits {
				waiters.Go(func() { must.ErrorIs(wait(), mpi.ErrClosed) })
			}
			r.untilBlocked(len(waits))
			all.Go(func() {
				waiters.Wait()
				r.signal(target)
			})
			must.NoError(w.Free())
			all.Wait()
			return
		}
		must.ErrorIs(w.Fence(), mpi.ErrClosed)
		if r.Rank() == third {
			allAre(nil, w.Lock(target), w.PutNotify(nil, target, 0, 3), w.Unlock(target))
		} else {
			r.await(leaver)
			must.NoError(w.Unlock(target))
			for i := range ledger + 1 {
				_, note, err := w.WaitNotify(context.Background())
				must.NoError(err)
				must.EqualValues(1+i/ledger*2, note)
			}
		}
		must.NoError(w.Free())
	})
}

func TestARankInFinalizeHasDepartedButStillServes(t *testing.T) {
	everywhere(t, func(r rank) {
		w := open[int](r, 1)
		if r.Rank() != 2 {
			return
		}
		for target := range 2 {
			allAre(mpi.ErrClosed, second(mpi.Recv[byte](r.Comm, nil, target, 0)))
			got := []int{0}
			allAre(nil, w.Lock(target), w.Put([]int{7}, target, 0), second(w.Iget(got, target, 0).Wait()), w.Unlock(target))
			must.Equal([]int{7}, got)
		}
		allAre(mpi.ErrClosed, w.Fence(), second(rma.Allocate[int](r.Comm, 1)))
		must.NoError(w.Free())
	})
}

// survive has rank 1 fail, by calling die, while it holds locks and the others wait for it.
func survive(r rank, die func()) {
	const victim = 1
	w, unfreed, other := open[int](r, 1), open[int](r, 1), 2-r.Rank()
	if r.Rank() == victim {
		allAre(nil, w.Lock(0), unfreed.RLock(2))
	}
	r.barrier()
	if r.Rank() == victim {
		r.await(0)
		r.await(2)
		die()
		return
	}
	waits := []func() error{
		w.Fence,
		func() error { return w.Lock(0) },
		func() error { return unfreed.Lock(2) },
		func() error { _, _, err := w.WaitNotify(context.Background()); return err },
		func() (err error) {
			for err == nil {
				err = w.PutNotify(nil, victim, 0, 0)
			}
			return err
		},
	}
	var waiters sync.WaitGroup
	for _, wait := range waits {
		waiters.Go(func() { must.ErrorIs(wait(), mpi.ErrAborted) })
	}
	r.untilBlocked(len(waits))
	r.signal(victim)
	waiters.Wait()
	r.signal(other)
	r.await(other)
	allAre(mpi.ErrAborted, append(accesses(w, victim, 0), controls(w, victim)...)...)

	// What does not need the victim works on, even after the target's Free.
	allAre(nil, append(accesses(w, other, 0), w.Flush(other), w.Lock(2), w.Unlock(2))...)
	if r.Rank() == 0 {
		allAre(mpi.ErrAborted, w.Free())
		r.signal(other)
		r.await(other)
	} else {
		r.await(other)
		allAre(nil, accesses(w, other, 0)...)
		r.signal(other)
	}
}

func TestCallsThatNeedAFailedRank(t *testing.T) {
	for name, way := range map[string]struct {
		hosts  []int
		memory memory
	}{"allocate": {}, "create": {memory: created}, "shared": {memory: partlyShared}, "mixed": {hosts: []int{0, 0, 1}}} {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			var ranks [3]rank
			var finalized sync.WaitGroup
			finalized.Add(2)
			err := core.Local{Size: 3, Hosts: way.hosts}.Run(func(c *core.Comm) error {
				r := rank{(*mpi.Comm)(c), way.memory}
				ranks[r.Rank()] = r
				survive(r, func() {
					r.engine().Fail(os.ErrProcessDone)
					ranks[0].engine().MarkFailed(1)
					ranks[2].engine().MarkFailed(1)
				})
				if r.Rank() != 1 {
					must.ErrorIs(c.World().Close(), mpi.ErrAborted)
					finalized.Done()
				}
				finalized.Wait()
				return os.ErrProcessDone
			})
			require.ErrorIs(t, err, os.ErrProcessDone)
		})
	}
}

func TestCallsThatNeedAKilledRank(t *testing.T) {
	for name, memory := range map[string]memory{"allocate": allocated, "create": created, "shared": partlyShared} {
		t.Run(name, func(t *testing.T) {
			result := jobtest.Job{Ranks: 3, Wrap: []string{"-grace", "30s"}}.Exec(t, func() {
				mpi.RunContext(func(_ context.Context, c *mpi.Comm) error {
					survive(rank{c, memory}, func() {
						must.NoError(syscall.Kill(os.Getpid(), syscall.SIGKILL))
						select {}
					})
					_, err := os.Stdout.WriteString("survived\n")
					return err
				})
			})
			require.Equal(t, "survived\nsurvived\n", result.Stdout, result.Stderr)
			require.NotContains(t, result.Stderr, "-grace", "the survivors had to be killed")
		})
	}
}
