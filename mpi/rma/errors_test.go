package rma_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

func second[T any](_ T, err error) error { return err }

// accesses returns the error of every call that names an element.
func accesses(w *rma.Window[int], rank, at int) []error {
	one := []int{1}
	return []error{
		w.Put(one, rank, at), w.Get(one, rank, at), w.PutNotify(one, rank, at, 0),
		second(w.Iput(one, rank, at).Wait()), second(w.Iget(one, rank, at).Wait()),
		second(rma.FetchAdd(w, 1, rank, at)), second(rma.CompareAndSwap(w, 0, 1, rank, at)), rma.Accumulate(w, one, rma.Add, rank, at),
	}
}

func controls(w *rma.Window[int], rank int) []error {
	return []error{w.Flush(rank), w.Lock(rank), w.Unlock(rank), w.RLock(rank), w.RUnlock(rank)}
}

func allAre(want error, errs ...error) {
	for i, err := range errs {
		must.ErrorIs(err, want, "call %d", i)
	}
}

func TestBadArguments(t *testing.T) {
	inProcess(t, func(r rank) {
		w := open[int](r, r.Rank())
		for rank := range r.Size() {
			for _, at := range []int{-1, rank, math.MaxInt, math.MinInt, 1 << 61} {
				allAre(mpi.ErrArg, accesses(w, rank, at)...)
			}
			allAre(mpi.ErrArg, w.Put(make([]int, rank+1), rank, 0), w.Put(nil, rank, rank+1), w.Unlock(rank), w.RUnlock(rank))
			must.NoError(w.Put(nil, rank, rank))
			must.NoError(w.RLock(rank))
			must.ErrorContains(w.Unlock(rank), "does not hold the lock from Lock")
			must.NoError(w.RUnlock(rank))
		}
		for _, rank := range []int{-1, mpi.AnySource, r.Size()} {
			allAre(mpi.ErrArg, append(accesses(w, rank, 0), controls(w, rank)...)...)
		}
		allAre(nil, append(accesses(w, mpi.ProcNull, 0), controls(w, mpi.ProcNull)...)...)
		allAre(mpi.ErrArg, rma.Accumulate(w, []int{1}, 256, 2, 0))
		must.ErrorContains(w.Put([]int{1, 2}, 2, 1), "rma: Put, target 2: 2 elements at offset 1 do not fit in rank 2's window, which has 2")
		must.NoError(w.Fence())
		must.ElementsMatch(make([]int, r.Rank()), w.Local())
		must.NoError(w.Free())

		for w, want := range map[*rma.Window[int]]error{w: mpi.ErrClosed, nil: mpi.ErrArg} {
			_, _, waitErr := w.WaitNotify(context.Background())
			_, _, _, testErr := w.TestNotify()
			allAre(want, append(accesses(w, 2, 0), controls(w, 2)...)...)
			allAre(want, waitErr, testErr, w.Fence(), w.Free())
			must.Nil(w.Local())
		}
	})
}

func TestOpeningFailsOnEveryRank(t *testing.T) {
	everywhere(t, func(r rank) {
		odd := func(mine, theirs func() error) error {
			if r.Rank() == 1 {
				return mine()
			}
			return theirs()
		}
		ints := func(n int) func() error { return func() error { return second(rma.Allocate[int64](r.Comm, n)) } }
		allAre(mpi.ErrArg, odd(ints(-1), ints(1)), odd(ints(math.MaxInt), ints(1)), second(rma.Allocate[int](nil, 1)),
			odd(func() error { return second(rma.Create(r.Comm, []int64{1})) }, ints(1)))
		allAre(mpi.ErrTypeMismatch, odd(func() error { return second(rma.Allocate[float64](r.Comm, 1)) }, ints(1)))
		allAre(mpi.ErrPointerType, odd(func() error { return second(rma.Allocate[string](r.Comm, 1)) }, ints(1)))
		tooLarge := odd(ints(1<<42), ints(1))
		allAre(mpi.ErrArg, tooLarge)
		must.ErrorContains(tooLarge, "bytes of memory left")

		w := open[struct{}](r, 2)
		must.Len(w.Local(), 2)
		must.NoError(w.Put(make([]struct{}, 2), r.next(), 0))
		must.NoError(w.Get(make([]struct{}, 2), r.next(), 0))
		must.NoError(w.Free())
	})
}

func TestCallsThatRaceWithFree(t *testing.T) {
	everywhere(t, func(r rank) {
		const length = 4096
		for range 5 {
			w := open[int](r, length+1)
			for i := range length {
				w.Local()[i] = 7
			}
			must.NoError(w.Fence())
			got := make([]int, length)
			var started, ended sync.WaitGroup
			for _, call := range []func() error{
				func() error {
					err := w.Get(got, r.next(), 0)
					must.True(err != nil || slices.Min(got) == 7)
					return err
				},
				func() error { return second(rma.FetchAdd(w, 1, r.next(), length)) },
				func() error { return errors.Join(w.Lock(0), w.Unlock(0)) },
			} {
				started.Add(1)
				ended.Go(func() {
					err := call()
					for started.Done(); err == nil; runtime.Gosched() {
						err = call()
					}
					must.ErrorIs(err, mpi.ErrClosed)
				})
			}
			started.Wait()
			must.NoError(w.Free())
			ended.Wait()
		}
	})
}

func TestFinalizeWithAWindowLocked(t *testing.T) {
	everywhere(t, func(r rank) {
		w := open[int](r, 1)
		if r.Rank() == 0 {
			must.NoError(w.Lock(0))
			must.NoError(w.RLock(1))
		}
		r.barrier()
		if r.Rank() < 2 {
			return
		}
		// The others have gone on to Finalize, and still answer.
		for target := range 2 {
			must.NoError(w.Lock(target))
			must.Zero(value(rma.FetchAdd(w, 1, target, 0)))
		}
		for range ledger {
			must.NoError(w.PutNotify(nil, 0, 0, 0))
		}
		allAre(mpi.ErrClosed, w.PutNotify(nil, 0, 0, 0), w.Fence())
	})
}

func TestFailureEndsEveryWait(t *testing.T) {
	defer colltest.Watchdog(t).Stop()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	failure, errs := errors.New("on purpose"), make([]error, 4)
	err := core.Local{Size: 5, Hosts: []int{0, 1, 0, 0, 0}}.Run(func(c *core.Comm) error {
		r := rank{Comm: (*mpi.Comm)(c)}
		w := open[int](r, 1)
		if r.Rank() == 4 {
			must.NoError(w.Lock(0))
			for rank := range errs {
				r.signal(rank)
				r.await(rank)
			}
			return failure
		}
		r.await(4)
		err := mpi.Send[byte](r.Comm, nil, 4, jobtest.SignalTag)
		for err == nil {
			switch r.Rank() {
			case 0, 1:
				err = w.Lock(0)
			case 2:
				_, _, err = w.WaitNotify(context.Background())
			case 3:
				_, err = rma.CompareAndSwap(w, 1, 2, 0, 0)
			}
		}
		errs[r.Rank()] = err
		return err
	})
	require.ErrorIs(t, err, failure)
	for _, err := range errs {
		require.ErrorIs(t, err, mpi.ErrAborted)
	}
}
