package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// A checkedCall is one rank's part in a collective that may fail. If it succeeds, its result must be the model's.
// Either way it then spoils its buffers, which must be its own again.
type checkedCall struct {
	*colltest.Model
	c       *mpi.Comm
	n       int
	buffers func(like []uint64) []uint64 // returns a copy
}

func (k checkedCall) check(name string, want []uint64, dstLength, srcLength int, call func(dst, src []uint64) error) error {
	dst, src := k.buffers(make([]uint64, dstLength)), k.buffers(k.Input(k.c.Rank(), srcLength))
	err := call(dst, src)
	if err == nil && want != nil {
		colltest.MustEqual(want, dst, "%s of %d", name, k.n)
	}
	clear(dst)
	clear(src)
	return err
}

// checkedCalls has collectives in which rank 0 needs the last rank.
var checkedCalls = map[string]func(k checkedCall) error{
	"Barrier":  func(k checkedCall) error { return k.c.Barrier() },
	"Ibarrier": func(k checkedCall) error { return errOf(k.c.Ibarrier().Wait()) },
	"Agree":    func(k checkedCall) error { return k.c.Agree(nil) },
	"Bcast": func(k checkedCall) error {
		root := k.c.Size() - 1
		return k.check("Bcast", k.Input(root, k.n), k.n, k.n, func(dst, src []uint64) error {
			defer copy(dst, src)
			return mpi.Bcast(k.c, src, root)
		})
	},
	"Reduce": func(k checkedCall) error {
		var want []uint64
		if k.c.Rank() == 0 {
			want = k.Reduced(k.n)
		}
		return k.check("Reduce", want, k.n, k.n, func(dst, src []uint64) error { return mpi.Reduce(k.c, dst, src, k.Op, 0) })
	},
	"Allreduce": func(k checkedCall) error {
		return k.check("Allreduce", k.Reduced(k.n), k.n, k.n, func(dst, src []uint64) error { return mpi.Allreduce(k.c, dst, src, k.Op) })
	},
	"Iallreduce": func(k checkedCall) error {
		return k.check("Iallreduce", k.Reduced(k.n), k.n, k.n, func(dst, src []uint64) error {
			defer copy(dst, src)
			return errOf(mpi.Iallreduce(k.c, src, src, k.Op).Wait())
		})
	},
	"ReduceScatterBlock": func(k checkedCall) error {
		all := k.n * k.c.Size()
		return k.check("ReduceScatterBlock", k.Reduced(all)[k.c.Rank()*k.n:][:k.n], k.n, all, func(dst, src []uint64) error {
			return mpi.ReduceScatterBlock(k.c, dst, src, k.Op)
		})
	},
	"Allgather": func(k checkedCall) error {
		return k.check("Allgather", k.Gathered(k.Even(k.n)), k.n*k.c.Size(), k.n, func(dst, src []uint64) error { return mpi.Allgather(k.c, dst, src) })
	},
	"AllgatherAppend": func(k checkedCall) error {
		return k.check("AllgatherAppend", k.Gathered(k.Even(k.n)), k.n*k.c.Size(), k.n, func(dst, src []uint64) error {
			return errOf2(mpi.AllgatherAppend(k.c, dst[:0], src))
		})
	},
	"Alltoall": func(k checkedCall) error {
		return k.transpose("Alltoall", func(dst, src []uint64) error { return mpi.Alltoall(k.c, dst, src) })
	},
	"Ialltoallv": func(k checkedCall) error {
		return k.transpose("Ialltoallv", func(dst, src []uint64) error {
			return errOf(mpi.Ialltoallv(k.c, dst, k.Even(k.n), src, k.Even(k.n)).Wait())
		})
	},
	"Shuffle": func(k checkedCall) error {
		return k.transpose("Shuffle", func(dst, src []uint64) error {
			i := -1
			return errOf(mpi.Shuffle(k.c, dst[:0], src, func(uint64) int { i++; return i / k.n }))
		})
	},
	"Exchange": func(k checkedCall) error {
		return k.transpose("Exchange", func(dst, src []uint64) error {
			out := map[int][]uint64{}
			for to := range k.c.Size() {
				out[to] = src[to*k.n:][:k.n]
			}
			in, err := mpi.Exchange(k.c, out)
			for from, part := range in {
				copy(dst[from*k.n:], part)
			}
			return err
		})
	},
	"Dup":    func(k checkedCall) error { return useAndFree(k.c.Dup()) },
	"Subset": func(k checkedCall) error { return useAndFree(k.c.Subset(colltest.Ranks(k.c.Size()), 0)) },
}

func (k checkedCall) transpose(name string, call func(dst, src []uint64) error) error {
	all := k.n * k.c.Size()
	return k.check(name, k.Transposed(k.c.Rank(), func(int) []int { return k.Even(k.n) }), all, all, call)
}

// useAndFree would hang, were a communicator that some rank has failed to make not broken on the others.
func useAndFree(c *mpi.Comm, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(c.Barrier(), c.Free())
}

// everyPath runs main, which is given a model for blocks of up to longest elements, in a
// job where a new communicator has shared memory, and in others where it uses messages.
func everyPath(t *testing.T, size, longest int, main func(world *mpi.Comm, k checkedCall)) {
	halves := make([]int, size)
	for rank := range halves {
		halves[rank] = 2 * rank / size
	}
	for name, local := range map[string]core.Local{
		"slots": {}, "no slots": {}, "checked": {Settings: job.Settings{Check: true}}, "two hosts": {Hosts: halves},
	} {
		t.Run(name, func(t *testing.T) {
			model := colltest.New(size, size*longest)
			if local.Size = size; local.Hosts != nil {
				model = colltest.NewOn(halves, size*longest)
			}
			colltest.Run(t, local, func(world *core.Comm) {
				c := (*mpi.Comm)(world)
				if name == "no slots" {
					groupsOf(c)
				}
				main(c, checkedCall{Model: model, c: c, buffers: slices.Clone[[]uint64]})
			})
		})
	}
}

// breakLengths are in elements: for the fast path, and for several steps or a rendezvous.
var breakLengths = []int{1, 5000}

// eachCheckedCall runs f on a new communicator for each call and length.
func eachCheckedCall(t *testing.T, size int, f func(world *mpi.Comm, name string, k checkedCall)) {
	everyPath(t, size, slices.Max(breakLengths), func(world *mpi.Comm, k checkedCall) {
		for _, name := range sortedKeys(checkedCalls) {
			for _, k.n = range breakLengths {
				k.c = ok(world.Dup())
				f(world, name, k)
			}
		}
	})
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func endedContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func TestAContextEndsACollectiveThatWaitsAndBreaksTheRest(t *testing.T) {
	eachCheckedCall(t, 3, func(world *mpi.Comm, name string, k checkedCall) {
		c := k.c
		switch c.Rank() {
		case 0:
			ctx, cancel := context.WithTimeout(context.Background(), 500*time.Microsecond)
			defer cancel()
			k.c = c.WithContext(ctx)
			must.ErrorIs(checkedCalls[name](k), context.DeadlineExceeded, name)
			signal(c, 2)
		case 1: // it has no context, and in a Reduce it needs nobody
			if err := checkedCalls[name](k); err != nil || name != "Reduce" {
				must.ErrorIs(err, mpi.ErrAborted, name)
			}
			signal(c, 2)
		case 2:
			await(c, 0)
			await(c, 1)
			err := checkedCalls[name](k)
			must.ErrorIs(err, mpi.ErrAborted, name)
			must.ErrorContains(err, "rank 0 of the job gave up", name)
		}
		if name == "Subset" { // which has no place among the others
			must.NoError(errors.Join(c.Barrier(), useAndFree(c.Subset([]int{0, 1, 2}, 1))))
		} else {
			must.ErrorIs(c.Barrier(), mpi.ErrAborted, name)
		}
		must.NoError(errors.Join(c.Free(), world.Barrier()))
	})
}

func TestEveryCollectiveObeysAContextThatHasEnded(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) error {
		c := ok(world.Dup())
		mustNameTheCall(everyCollective[int](c.WithContext(nil)), mpi.ErrArg) //nolint:staticcheck // the bad input
		must.ErrorIs(errOf(c.WithContext(nil).Dup()), mpi.ErrArg)             //nolint:staticcheck // likewise

		ctx, cancel := context.WithCancel(context.Background())
		bound := c.WithContext(ctx)
		for name, err := range everyCollective[int](bound) {
			must.NoError(err, name)
		}
		made := ok(bound.Cart([]int{0}, nil))
		cancel()
		mustNameTheCall(everyCollective[int](bound), context.Canceled)
		mustNameTheCall(everyCollective[int](c), mpi.ErrAborted)
		must.ErrorIs(bound.Barrier(), mpi.ErrAborted)
		return made.Barrier()
	})
}

// The root of a Bcast waits for nobody, and so does not poll.
func TestARankThatNeverWaitsLearnsOfABreak(t *testing.T) {
	broken := make(chan struct{})
	colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		if c.Rank() == 0 {
			must.ErrorIs(c.WithContext(endedContext()).Barrier(), context.Canceled)
			close(broken)
			return
		}
		<-broken
		must.ErrorIs(mpi.Bcast(c, []int{1}, 1), mpi.ErrAborted)
	})
}

func TestCollectivesBeforeABreakFinish(t *testing.T) {
	const n = 5000
	everyPath(t, 3, n, func(world *mpi.Comm, k checkedCall) {
		c, buf := ok(world.Dup()), k.Input(world.Rank(), n)
		if c.Rank() != 0 {
			await(c, 0)
		}
		earlier := mpi.Iallreduce(c, buf, buf, k.Op)
		if c.Rank() == 0 {
			must.ErrorIs(c.WithContext(endedContext()).Barrier(), context.Canceled)
			signal(c, 1)
			signal(c, 2)
		}
		must.ErrorIs(errOf(c.Ibarrier().Wait()), mpi.ErrAborted)
		ok(earlier.Wait())
		colltest.MustEqual(k.Reduced(n), buf, "the earlier Iallreduce")
	})
}

func TestContextsThatEndAtRandomGiveNoWrongResult(t *testing.T) {
	const rounds, longest = 25, leastLoan
	seed := seeded.Seed(t)
	for _, size := range []int{2, 5} {
		everyPath(t, size, longest, func(world *mpi.Comm, k checkedCall) {
			names, random := sortedKeys(checkedCalls), rand.New(rand.NewPCG(seed, 0)) // the same on every rank
			var held [][]uint64
			for range rounds {
				c, first, call := ok(world.Dup()), random.IntN(size), checkedCalls[names[random.IntN(len(names))]]
				k.c, k.n = c, []int{1, 300, 3000, leastBcastLoan, longest}[random.IntN(5)]
				after, all, allocating := time.Duration(random.IntN(1500))*time.Microsecond, random.IntN(3) == 0, random.Uint64()|random.Uint64()
				k.buffers = slices.Clone
				if allocating>>c.Rank()&1 != 0 {
					k.buffers = func(like []uint64) []uint64 {
						held = append(held, inArena(world, like))
						return held[len(held)-1]
					}
				}
				ctx, cancel := context.WithTimeout(context.Background(), after)
				if all || c.Rank() == first {
					k.c = c.WithContext(ctx)
				}
				var err error
				for err == nil {
					err = call(k)
					for _, s := range held {
						must.NoError(mpi.Release(world, s))
					}
					held = held[:0]
				}
				if !errors.Is(err, context.DeadlineExceeded) {
					must.ErrorIs(err, mpi.ErrAborted)
				}
				cancel()
				must.NoError(c.Free())
			}
			if (*core.Comm)(world).Group() != nil && (*core.Comm)(ok(world.Dup())).Group() != nil {
				must.NoError(world.Barrier())
				mustHaveSlots(world, allSlots-2)
			}
		})
	}
}

// allSlots is how many of a rank's communicators can have shared memory.
const allSlots = 32

func mustHaveSlots(c *mpi.Comm, want int) {
	got := 0
	for (*core.Comm)(ok(c.Dup())).Group() != nil {
		got++
	}
	must.Equal(want, got, "free slots")
}

func TestTheMessagesOfBrokenCollectivesDoNotPileUp(t *testing.T) {
	colltest.Run(t, core.Local{Size: 2, Hosts: []int{0, 1}}, func(world *core.Comm) {
		w := (*mpi.Comm)(world)
		for range 20 {
			c := ok(w.Dup())
			if c.Rank() == 0 {
				must.NoError(mpi.Bcast(c, make([]byte, 100), 0))
				signal(w, 1)
			} else {
				await(w, 0)
				must.ErrorIs(mpi.Bcast(c.WithContext(endedContext()), make([]byte, 100), 0), context.Canceled)
			}
		}
		if w.Rank() == 0 {
			await(w, 1)
			return
		}
		must.NoError(errOf2(w.Iprobe(0, 0))) // it polls
		world.PointToPoint().Engine().Locked(func(in ch3.Held) { must.Empty(in.Unexpected().All()) })
		signal(w, 0)
	})
}

func TestACollectiveThatNeedsARankInFinalizeNamesIt(t *testing.T) {
	const size = 4
	everyPath(t, size, slices.Max(breakLengths), func(world *mpi.Comm, k checkedCall) {
		var calls []func()
		for _, name := range sortedKeys(checkedCalls) {
			for _, k.n = range breakLengths {
				k := k
				k.c = ok(world.Dup())
				calls = append(calls, func() {
					if err := checkedCalls[name](k); err != nil || name != "Reduce" || k.c.Rank() == 0 {
						must.ErrorIs(err, mpi.ErrClosed, name)
						must.ErrorContains(err, fmt.Sprintf("rank %d of the job is in Finalize", size-1), name)
					}
				})
			}
		}
		if world.Rank() == size-1 {
			return
		}
		for _, call := range calls {
			call()
		}
		// Until all have their errors, only one rank may be in Finalize.
		must.NoError(useAndFree(world.Subset(colltest.Ranks(size-1), 0)))
	})
}

func TestARootThatRunsAheadOfARankInFinalizeStops(t *testing.T) {
	colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
		var err error
		for c := (*mpi.Comm)(world); c.Rank() == 0 && err == nil; {
			if err = mpi.Bcast(c, []int{1}, 0); err != nil {
				must.ErrorIs(err, mpi.ErrClosed)
			}
		}
	})
}

func TestARankMayFinalizeOnceItHasDoneItsPart(t *testing.T) {
	for name, local := range map[string]core.Local{"one host": {}, "two hosts": {Hosts: []int{0, 0, 1}}} {
		t.Run(name, func(t *testing.T) {
			local.Size = 3
			colltest.Run(t, local, func(world *core.Comm) {
				w := (*mpi.Comm)(world)
				c, got := ok(w.Dup()), make([]int, 3)
				if c.Rank() == 1 { // the root waits for it, beside one that has gone
					must.ErrorIs(errOf(mpi.Recv[byte](w, nil, 2, 0)), mpi.ErrClosed)
				}
				must.NoError(mpi.Gatherv(c, got, []int{1, 1, 1}, []int{c.Rank() + 1}, 0))
				if c.Rank() == 0 {
					must.Equal([]int{1, 2, 3}, got)
				}
				must.NoError(c.Free())
			})
		})
	}
}

func TestCollectivesThatHoldAFailedRankAreAborted(t *testing.T) {
	for name, local := range map[string]core.Local{"one host": {}, "two hosts": {Hosts: []int{0, 1, 1}}} {
		t.Run(name, func(t *testing.T) {
			local.Size = 3
			var survivors sync.WaitGroup
			survivors.Add(2)
			made, over := make(chan struct{}), errors.New("the test is over")
			require.ErrorIs(t, local.Run(func(world *core.Comm) error {
				c := (*mpi.Comm)(world)
				pair, dup := ok(c.Split(c.Rank()/2, 0)), ok(c.Dup())
				if c.Rank() == 2 {
					close(made)
					survivors.Wait()
					return over
				}
				func() {
					defer survivors.Done()
					<-made
					waiting := dup.Ibarrier()
					must.NoError(pair.Barrier())
					world.PointToPoint().Engine().MarkFailed(2)
					must.ErrorIs(errOf(waiting.Wait()), mpi.ErrAborted)
					must.ErrorIs(mpi.Bcast(c, []int{1}, c.Rank()), mpi.ErrAborted)
					must.NoError(errors.Join(pair.Barrier(), useAndFree(c.Subset([]int{0, 1}, 0))))
				}()
				survivors.Wait()
				return over
			}), over)
		})
	}
}
