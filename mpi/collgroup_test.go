package mpi_test

import (
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// severalSteps is a number of ints that a wide shared-memory group streams in three steps.
const severalSteps = 3 * 8192

// onBoards runs main on three ranks of one host, for a length that each member
// reduces whole, and for one that they share out.
func inGroups(t *testing.T, main func(world *mpi.Comm, ones []int)) {
	for _, n := range []int{3, severalSteps} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			colltest.Run(t, core.Local{Size: 3}, func(world *core.Comm) { main((*mpi.Comm)(world), slices.Repeat([]int{1}, n)) })
		})
	}
}

// sumAfter returns a Sum that calls f before its first use.
func sumAfter(f func()) mpi.Op[int] {
	once := sync.OnceFunc(f)
	return func(dst, src []int) {
		once()
		mpi.Sum(dst, src)
	}
}

func mustAllBe(want int, got []int) {
	must.Equal([]int{want}, slices.Compact(got))
}

func TestAnOpMayCallTheLibrary(t *testing.T) {
	inGroups(t, func(world *mpi.Comm, ones []int) {
		other, me := ok(world.Dup()), world.Rank()
		must.NoError(mpi.Allreduce(world, ones, ones, sumAfter(func() {
			got := make([]byte, large)
			ok(mpi.Sendrecv(world, got, (me+2)%3, 0, pattern(large, me), (me+1)%3, 0))
			mustMatch(pattern(large, (me+2)%3), got)
			must.Equal(3, ok(mpi.AllreduceValue(other, me, mpi.Sum)))
		})))
		mustAllBe(3, ones)
	})
}

func TestAGroupWorksOnAfterAnOpPanics(t *testing.T) {
	inGroups(t, func(world *mpi.Comm, ones []int) {
		for _, panicking := range [][]int{{0, 1, 2}, {1}} {
			sum := make([]int, len(ones))
			if slices.Contains(panicking, world.Rank()) {
				must.PanicsWithValue("op", func() { _ = mpi.Allreduce(world, sum, ones, func(_, _ []int) { panic("op") }) })
			} else if err := mpi.Allreduce(world, sum, ones, mpi.Sum); len(ones) == severalSteps {
				must.ErrorIs(err, mpi.ErrArg, "a share of the result is missing")
			} else {
				mustAllBe(3, ok(sum, err))
			}
			must.NoError(mpi.Allreduce(world, sum, ones, mpi.Sum))
			mustAllBe(3, sum)
		}
	})
}

func TestFreeDoesNotWaitForACollectiveInProgress(t *testing.T) {
	inGroups(t, func(world *mpi.Comm, ones []int) {
		var c *mpi.Comm
		for next := ok(world.Dup()); (*core.Comm)(next).Group().Streams(); next = ok(world.Dup()) {
			c = next
		}
		must.NoError(mpi.Allreduce(c, ones, ones, sumAfter(func() {
			must.NoError(c.Free())
			must.ErrorIs(c.Barrier(), mpi.ErrClosed)
		})))
		mustAllBe(3, ones)
		// c had the last wide slot, which must come back.
		for wide := false; !wide; {
			c = ok(world.Dup())
			wide = (*core.Comm)(c).Group().Streams()
			must.NoError(c.Free())
		}
	})
}

func TestARankOutOfStepTakesNoDataForAnotherPlace(t *testing.T) {
	err := core.Local{Size: 3}.Run(func(world *core.Comm) error {
		c, buf := (*mpi.Comm)(world), make([]int, severalSteps)
		if c.Rank() == 2 {
			must.ErrorIs(mpi.Bcast(c, buf[1:], 0), mpi.ErrArg)
		} else if err := mpi.Bcast(c, buf, 0); err != nil {
			return err
		}
		// Rank 2 has left after one step, so the root's next is the middle of its data.
		if err := mpi.Bcast(c, buf, 0); err != nil || c.Rank() != 2 {
			return err
		}
		panic("a broadcast succeeded, out of step")
	})
	require.ErrorIs(t, err, mpi.ErrArg)
}

func TestAFreedSlotGivesNothingToItsOldCommunicator(t *testing.T) {
	colltest.Run(t, core.Local{Size: 2}, func(comm *core.Comm) {
		world := (*mpi.Comm)(comm)
		old := ok(world.Dup())
		if world.Rank() == 0 {
			must.NoError(old.Free())
		} else {
			must.ErrorIs(old.Barrier(), mpi.ErrArg)
		}
		must.NoError(world.Barrier())
		must.Equal(7, ok(mpi.BcastValue(ok(world.Dup()), 7, 0)))
		if world.Rank() == 1 {
			must.ErrorIs(errOf(mpi.BcastValue(old, 0, 0)), mpi.ErrArg)
		}
	})
}

func TestLongReductionsTakeOtherElementsOfTheSameKinds(t *testing.T) {
	const n = 3 * 1000
	for _, size := range []int{2, 3} {
		colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
			c := (*mpi.Comm)(world)
			if c.Rank() == 0 {
				reduceOnes(c, n, 1, mpi.Sum[int], func(v int) int { return v })
				return
			}
			reduceOnes(c, n/3, [3]int{1, 1, 1}, func(dst, src [][3]int) {
				for i := range dst {
					mpi.Sum(dst[i][:], src[i][:])
				}
			}, func(v [3]int) int { return slices.Max(v[:]) })
		})
	}
}

func reduceOnes[T comparable](c *mpi.Comm, n int, one T, sum mpi.Op[T], count func(T) int) {
	dst, src := make([]T, n), slices.Repeat([]T{one}, n*c.Size())
	check := func(want int, err error) {
		must.NoError(err)
		must.Len(slices.Compact(slices.Clone(dst)), 1)
		must.Equal(want, count(dst[0]))
	}
	check(c.Size(), errOf(mpi.Iallreduce(c, dst, src[:n], sum).Wait()))
	check(c.Rank()+1, mpi.Scan(c, dst, src[:n], sum))
	check(c.Size(), mpi.ReduceScatterBlock(c, dst, src, sum))
}

func TestALongReductionRefusesElementsThatItWouldCutElsewhere(t *testing.T) {
	colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
		c, flat, sevens := (*mpi.Comm)(world), make([]int, 7*5001), make([][7]int, 5001)
		if c.Rank() == 0 {
			must.ErrorIs(mpi.Allreduce(c, flat, flat, mpi.Sum), mpi.ErrArg)
		} else {
			must.ErrorIs(mpi.Allreduce(c, sevens, sevens, func(_, _ [][7]int) {}), mpi.ErrArg)
		}
	})
}

// The root fails in the first of many steps, and no other rank listens to it.
func TestAGroupStaysInStepWithARootThatHasFailed(t *testing.T) {
	for _, n := range []int{4 << 10, 31 << 10, 100 << 10} {
		colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
			c, ones := (*mpi.Comm)(world), slices.Repeat([]int{1}, n)
			if c.Rank() == 0 {
				must.ErrorIs(mpi.Bcast(c, make([]float64, n), 1), mpi.ErrTypeMismatch)
				must.Panics(func() { _ = mpi.Reduce(c, make([]int, n), ones, func(_, _ []int) { panic("op") }, 0) })
			} else {
				must.NoError(mpi.Bcast(c, ones, 1))
				must.NoError(mpi.Reduce(c, nil, ones, mpi.Sum, 0))
			}
			must.NoError(mpi.Allreduce(c, ones, ones, mpi.Sum))
			mustAllBe(2, ones)
		})
	}
}

func TestAShortReductionWhoseOpBlocksHoldsUpNoLaterCollective(t *testing.T) {
	run(t, 5, func(c *mpi.Comm) error {
		gate, sum, below := make(chan struct{}), []int{1, 1}, []int{1}
		op := func(dst, src []int) {
			<-gate
			mpi.Sum(dst, src)
		}
		requests := []mpi.Request{mpi.Iallreduce(c, sum, sum, op), mpi.Iscan(c, below, below, op)}
		must.Equal(10, ok(mpi.AllreduceValue(c, c.Rank(), mpi.Sum)))
		close(gate)
		must.NoError(mpi.WaitAll(requests...))
		must.Equal([]int{5, 5, c.Rank() + 1}, append(sum, below...))
		return nil
	})
}

func TestEmptyCollectivesMatchAnyKind(t *testing.T) {
	run(t, 3, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			return mpi.Bcast[float32](c, nil, 0)
		}
		return mpi.Bcast[int](c, nil, 0)
	})
}

// A blocking call takes the fast path, and a nonblocking one does not. In a program they
// may not meet, but a blocking one takes either path, by what else its rank is doing.
func TestTheFastPathMeetsTheGeneralOne(t *testing.T) {
	for _, size := range []int{2, 3, 5} {
		model := colltest.New(size, size*256)
		colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
			trial := collectiveTrial{Model: model, c: (*mpi.Comm)(world), path: "both paths"}
			for general := range 2 {
				trial.nonblocking = trial.c.Rank()%2 == general
				for _, trial.n = range []int{0, 1, 5, 256} {
					for _, trial.inPlace = range []bool{false, true} {
						trial.whole()
						trial.blocks()
						for root := range size {
							trial.wholeFrom(root)
							trial.blocksFrom(root)
						}
					}
				}
			}
		})
	}
}

func TestACollectiveBehindABlockedOpEndsAfterFinalize(t *testing.T) {
	inOp, gate, queued := make(chan struct{}), make(chan struct{}), make(chan mpi.Request, 1)
	var reducing sync.WaitGroup
	require.NoError(t, core.Local{Size: 2, Warnings: &lockedBuffer{}}.Run(func(world *core.Comm) error {
		c, one := (*mpi.Comm)(world), []int{1}
		if c.Rank() == 1 {
			must.NoError(mpi.Reduce(c, nil, one, mpi.Sum, 0))
			signal(c, 0)
			return nil
		}
		await(c, 1) // so that the root need not wait, and stays on the fast path
		reducing.Go(func() { _ = mpi.Reduce(c, one, one, sumAfter(func() { close(inOp); <-gate }), 0) })
		<-inOp
		queued <- c.Ibarrier()
		return nil
	}))
	barrier := <-queued
	done := barrier.Done()
	close(gate)
	<-done
	reducing.Wait()
	require.ErrorIs(t, errOf(barrier.Wait()), mpi.ErrClosed)
}
