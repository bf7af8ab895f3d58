package mpi_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

// ownSum is Sum as an Op of the program's, which the poller may not run.
func ownSum(dst, src []int) { mpi.Sum(dst, src) }

// waits are the ways to see a request to its end.
var waits = []func(r mpi.Request) error{
	func(r mpi.Request) error { return errOf(r.Wait()) },
	func(r mpi.Request) error { return mpi.WaitAll(mpi.Request{}, r) },
	func(r mpi.Request) error { return errOf2(mpi.WaitAny(context.Background(), mpi.Request{}, r)) },
	func(r mpi.Request) error {
		for ; ; runtime.Gosched() {
			if done, _, err := r.Test(); done {
				return err
			}
		}
	},
	func(r mpi.Request) error {
		<-r.Done()
		return errOf(r.Wait())
	},
}

// startSums starts an Iallreduce of each element of sums.
func startSums(c *mpi.Comm, requests []mpi.Request, sums []int) []mpi.Request {
	for i := range sums {
		sums[i] = i
		requests = append(requests, mpi.Iallreduce(c, sums[i:i+1], sums[i:i+1], mpi.Sum))
	}
	return requests
}

func TestPendingCollectivesHaveNoGoroutines(t *testing.T) {
	const pending = 1000
	run(t, 2, func(world *mpi.Comm) error {
		_, none := groupsOf(world)
		for _, c := range []*mpi.Comm{world, none} {
			if c.Rank() == 1 {
				await(c, 0)
			}
			before, sums := runtime.NumGoroutine(), make([]int, pending)
			requests := startSums(c, nil, sums)
			if c.Rank() == 0 {
				mustBePending(requests[0])
				must.Less(runtime.NumGoroutine(), before+10) // an engine has a few of its own
				signal(c, 1)
			}
			must.NoError(mpi.WaitAll(requests...))
			for i, sum := range sums {
				must.Equal(2*i, sum)
			}
		}
		return nil
	})
}

func BenchmarkIallreducesAtOnce(b *testing.B) {
	for _, pending := range []int{1000, 10_000} {
		for _, way := range []string{"group", "messages"} {
			b.Run(fmt.Sprint(way, "/", pending), func(b *testing.B) {
				require.NoError(b, core.Local{Size: 2}.Run(func(world *core.Comm) error {
					c, sums, requests := (*mpi.Comm)(world), make([]int, pending), make([]mpi.Request, 0, pending)
					if way == "messages" {
						_, c = groupsOf(c)
					}
					if c.Rank() == 0 {
						b.ResetTimer()
					}
					for range b.N {
						ok(0, mpi.WaitAll(startSums(c, requests, sums)...))
					}
					return nil
				}))
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*pending), "ns/call")
			})
		}
	}
}

func TestACollectiveEndsWhileItsRankOnlyBlocksOnDone(t *testing.T) {
	everywhere(t, 3, func(c *mpi.Comm) {
		for _, op := range []mpi.Op[int]{mpi.Sum[int], ownSum} {
			for _, n := range []int{3, severalSteps} {
				sum, below := slices.Repeat([]int{1}, n), slices.Repeat([]int{1}, n)
				first, second := mpi.Iallreduce(c, sum, sum, op), mpi.Iscan(c, below, below, op)
				<-second.Done()
				<-first.Done()
				mustAllBe(3, sum)
				mustAllBe(c.Rank()+1, below)
				must.NoError(mpi.WaitAll(first, second))
			}
		}
	})
}

func TestTheOpOfAStartedCollectiveMayCallTheLibrary(t *testing.T) {
	// With two ranks, each of them calls the Op, whatever the algorithm.
	everyPlacement(t, 2, func([]int) func(*mpi.Comm, string) {
		return func(c *mpi.Comm, _ string) {
			other, me, peer := ok(c.Dup()), c.Rank(), 1-c.Rank()
			for way := range waits {
				for _, n := range []int{3, severalSteps} {
					ones, inner, called := slices.Repeat([]int{1}, n), []int{1}, false
					r := mpi.Iallreduce(c, ones, ones, sumAfter(func() {
						got := make([]byte, 20_000)
						ok(mpi.Sendrecv(c, got, peer, 0, pattern(len(got), me), peer, 0))
						mustMatch(pattern(len(got), peer), got)
						must.Equal(1, ok(mpi.AllreduceValue(other, me, mpi.Sum)))
						must.NoError(waits[way](mpi.Iallreduce(other, inner, inner, ownSum)))
						called = true
					}))
					must.NoError(waits[(way+me*n)%len(waits)](r))
					must.True(called)
					mustAllBe(2, append(ones, inner...))
				}
			}
			must.NoError(other.Free())
		}
	})
}

func TestAnOpThatBlocksHoldsUpNoOtherCommunicator(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		other, first, second := ok(c.Dup()), []int{1}, []int{2}
		entered, released := make(chan struct{}), make(chan struct{})
		blocked := mpi.Iallreduce(c, first, first, sumAfter(func() {
			close(entered)
			<-released
		}))
		<-entered
		free := mpi.Iallreduce(other, second, second, ownSum)
		<-free.Done()
		close(released)
		must.NoError(mpi.WaitAll(blocked, free))
		must.Equal([]int{2, 4}, append(first, second...))
		return nil
	})
}

func TestManyCollectivesAtOnceEndInAnyOrder(t *testing.T) {
	const size, calls = 4, 60
	everywhere(t, size, func(c *mpi.Comm) {
		me := c.Rank()
		shared, own := rand.New(rand.NewPCG(5, 6)), rand.New(rand.NewPCG(7, uint64(me)))
		var pending []func()
		for i := range calls {
			n, root := []int{1, 1, 9, 9, 300, 2100}[shared.IntN(6)], shared.IntN(size)
			op, counts := []mpi.Op[int]{mpi.Sum[int], ownSum}[own.IntN(2)], slices.Repeat([]int{n}, size)
			mine := slices.Repeat([]int{i + me}, size*n)
			got, want := slices.Clone(mine), slices.Clone(mine)
			fill := func(length int, of func(part int) int) {
				for j := range length {
					want[j] = of(j / n)
				}
			}
			var r mpi.Request
			switch shared.IntN(7) {
			case 0:
				r = mpi.Iallreduce(c, got[:n], mine[:n], op)
				fill(n, func(int) int { return size*i + 6 })
			case 1:
				r = mpi.Iscan(c, got[:n], mine[:n], op)
				fill(n, func(int) int { return (me+1)*i + me*(me+1)/2 })
			case 2:
				r = mpi.Ibcast(c, got, root)
				fill(size*n, func(int) int { return i + root })
			case 3:
				r = mpi.Ialltoallv(c, got, counts, mine, counts)
				fill(size*n, func(from int) int { return i + from })
			case 4:
				if r = mpi.Igather(c, got, mine[:n], root); me == root {
					fill(size*n, func(from int) int { return i + from })
				}
			case 5:
				must.Equal(size*i, ok(mpi.AllreduceValue(c, i, op)))
			default:
				must.Equal(map[int][]int{(me + 1) % size: {i}}, ok(mpi.Exchange(c, map[int][]int{(me + size - 1) % size: {i}})))
			}
			pending = append(pending, func() {
				must.NoError(waits[own.IntN(len(waits))](r))
				must.True(slices.Equal(want, got), "call %d", i)
			})
		}
		for _, i := range own.Perm(len(pending)) {
			pending[i]()
		}
	})
}

func TestCollectivesWithAProgramsOpOutliveFree(t *testing.T) {
	everywhere(t, 3, func(parent *mpi.Comm) {
		c, sums := ok(parent.Dup()), [][]int{{1}, slices.Repeat([]int{1}, severalSteps), {1}}
		if c.Rank() == 0 { // the others free the communicator before anything can finish
			await(parent, 1)
			await(parent, 2)
		}
		var requests []mpi.Request
		for _, sum := range sums {
			requests = append(requests, mpi.Iallreduce(c, sum, sum, ownSum))
		}
		if must.NoError(c.Free()); parent.Rank() != 0 {
			signal(parent, 0)
		}
		must.ErrorIs(errOf(c.Ibarrier().Wait()), mpi.ErrClosed)
		slices.Reverse(requests)
		must.NoError(mpi.WaitAll(requests...))
		mustAllBe(3, slices.Concat(sums...))
	})
}

func TestFinalizeNamesAnIbarrierThatNobodyWaitedFor(t *testing.T) {
	const size = 3
	for _, starters := range [][]int{{1}, colltest.Ranks(size)} {
		t.Run(fmt.Sprint(starters), func(t *testing.T) {
			runWith(t, size, func(c *mpi.Comm) error {
				if slices.Contains(starters, c.Rank()) {
					c.Ibarrier()
				}
				return nil
			}, func(t *testing.T, warnings string, err error) {
				require.NoError(t, err)
				for _, rank := range starters {
					require.Contains(t, warnings, fmt.Sprintf("rank %d reached Finalize, and never waited for its Ibarrier\n", rank))
				}
				for line := range strings.Lines(warnings) {
					require.Contains(t, line, "Ibarrier")
					require.NotContains(t, line, "tag")
				}
			})
		})
	}
}

func TestFinalizeEndsWithCollectivesPending(t *testing.T) {
	const size = 3
	for _, starters := range []int{1, 2, size} {
		t.Run(fmt.Sprint(starters), func(t *testing.T) {
			runWith(t, size, func(c *mpi.Comm) error {
				for _, op := range []mpi.Op[int]{mpi.Sum[int], ownSum} {
					for _, n := range []int{1, severalSteps} {
						if c.Rank() < starters {
							mpi.Iallreduce(c, make([]int, n), make([]int, n), op)
						}
					}
				}
				return nil
			}, func(t *testing.T, warnings string, err error) {
				require.NoError(t, err)
				require.Equal(t, starters, strings.Count(warnings, "never waited for its Iallreduce, nor for 3 more\n"), warnings)
			})
		})
	}
}

func TestABurstOfCollectivesLeavesOnlyThePoolBehind(t *testing.T) {
	heap := func() int {
		runtime.GC() // a sync.Pool empties in two cycles
		return jobtest.LiveHeap()
	}
	require.NoError(t, core.Local{Size: 1}.Run(func(w *core.Comm) error {
		c, before := (*mpi.Comm)(w), heap()
		requests := make([]mpi.Request, 200_000)
		for i := range requests {
			requests[i] = c.Ibarrier()
		}
		must.NoError(mpi.WaitAll(requests...))
		clear(requests)
		must.Less(heap()-before, 60<<20)
		return nil
	}))
}
