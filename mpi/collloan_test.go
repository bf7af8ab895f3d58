package mpi_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/race"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// These are the shortest slices that collectives read in place, in elements of 8 bytes: in a Bcast, and in a reduction.
const leastBcastLoan, leastLoan = 16 << 10, 64 << 10

func TestCollectivesOnAllocatedSlicesMatchTheModel(t *testing.T) {
	// The first is the longest block of an Alltoall in shared memory.
	lengths := []int{8192, leastBcastLoan, leastBcastLoan + 3, leastLoan, leastLoan + 5}
	seed := seeded.Seed(t)
	for _, size := range []int{2, 3, 8} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			model := colltest.New(size, size*slices.Max(lengths))
			models := []*colltest.Model{model, model.By(mpi.Sum)}
			colltest.Run(t, core.Local{Size: size}, func(comm *core.Comm) {
				world := (*mpi.Comm)(comm)
				comms := []*mpi.Comm{world, ok(world.Dup())}
				common, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(1+world.Rank())))
				for i := range len(lengths) * max(8/size, 2) {
					var held [][]uint64
					mixed := i/len(lengths)%2 == 1
					trial := collectiveTrial{
						c: comms[common.IntN(2)], path: fmt.Sprint("allocated slices, mixed ", mixed), n: lengths[i%len(lengths)],
						Model: models[common.IntN(2)], nonblocking: own.IntN(3) == 0, inPlace: own.IntN(2*size) == 0, turn: i,
					}
					trial.move = func(buf []uint64) []uint64 {
						if mixed && own.IntN(2) == 0 {
							return buf
						}
						held = append(held, inArena(world, buf))
						return held[len(held)-1]
					}
					trial.all([]int{i % size}, trial.n*size <= 3*(leastLoan+5))
					if trial.n*size <= 3*(leastLoan+5) {
						trial.reducedUnevenly(i)
					}
					for _, buf := range held {
						must.NoError(mpi.Release(world, buf))
					}
				}
			})
		})
	}
}

func TestAReductionReadsAllocatedSlicesInPlace(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector is kept from seeing such reads, by a copy")
	}
	const n = leastLoan
	for _, size := range []int{2, 4} {
		colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
			c, inPlace := (*mpi.Comm)(world), 0
			dst, src := make([]uint64, n), ok(mpi.Alloc[uint64](c, n))
			op := func(_, operand []uint64) {
				if mem := layout.Bytes(operand); world.World().Heap().Locate(mem) != 0 && !layout.Overlap(mem, layout.Bytes(src)) {
					inPlace++
				}
			}
			for name, call := range []func() error{
				func() error { return mpi.Allreduce(c, dst, src, op) },
				func() error { return mpi.Reduce(c, dst, src, op, 0) },
				func() error { return mpi.ReduceScatterBlock(c, dst[:n/size], src, op) },
			} {
				inPlace = 0
				must.NoError(call())
				if c.Rank() > 0 {
					continue
				}
				must.Equal(name > 0 || size > 2, inPlace > 0, "call %d", name) // a pair runs the program's Op on one share each
			}
		})
	}
}

func TestALenderWaitsForItsReaders(t *testing.T) {
	model := colltest.New(3, leastBcastLoan)
	colltest.Run(t, core.Local{Size: 3}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		buf := inArena(c, model.Input(c.Rank(), leastBcastLoan))
		if c.Rank() == 0 {
			sent := mpi.Ibcast(c, buf, 0)
			await(c, 1)
			mustBePending(sent)
			signal(c, 2)
			ok(sent.Wait())
			clear(buf)
			return
		}
		if c.Rank() == 2 {
			await(c, 0)
		}
		must.NoError(mpi.Bcast(c, buf, 0))
		colltest.MustEqual(model.Input(0, leastBcastLoan), buf, "Bcast")
		if c.Rank() == 1 {
			signal(c, 0)
		}
	})
}

// Rank 2 is in the middle of a step when rank 1 has its slice back, and overwrites it.
func TestAReaderNoticesThatItsLenderHasLeft(t *testing.T) {
	for _, panics := range []bool{true, false} { // a panic breaks no communicator, so only the recall can tell
		reading, spoiled := make(chan struct{}), make(chan struct{})
		ctx, cancel := context.WithCancel(t.Context())
		colltest.Run(t, core.Local{Size: 3}, func(world *core.Comm) {
			c := ok((*mpi.Comm)(world).Dup())
			dst, src := make([]uint64, leastLoan), inArena(c, slices.Repeat([]uint64{1}, 3*leastLoan))
			switch c.Rank() {
			case 0:
				if err := mpi.ReduceScatterBlock(c, dst, src, mpi.Sum); err != nil { // it may have finished first
					must.ErrorIs(err, mpi.ErrAborted)
				}
			case 1:
				reduce := func() {
					must.ErrorIs(mpi.ReduceScatterBlock(c.WithContext(ctx), dst, src, func(_, _ []uint64) {
						if <-reading; panics {
							panic("op")
						}
						cancel()
					}), context.Canceled)
				}
				if panics {
					must.PanicsWithValue("op", reduce)
				} else {
					reduce()
				}
				clear(src)
				close(spoiled)
			case 2:
				var once sync.Once
				must.ErrorIs(mpi.ReduceScatterBlock(c, dst, src, func(dst, src []uint64) {
					once.Do(func() { close(reading) })
					<-spoiled
					mpi.Sum(dst, src)
				}), mpi.ErrAborted)
			}
			must.NoError((*mpi.Comm)(world).Barrier())
		})
		cancel()
	}
}

// Random bytes hold NaNs, infinities and sums that overflow.
func TestSumsOfAllocatedSlicesHaveTheBitsOfOrdinaryOnes(t *testing.T) {
	for _, size := range []int{2, 3} {
		colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
			c := (*mpi.Comm)(world)
			for _, compare := range []func(*mpi.Comm){
				compareSums[int8], compareSums[int32], compareSums[uint], compareSums[float32], compareSums[float64], compareSums[complex64], compareSums[complex128],
			} {
				compare(c)
			}
		})
	}
}

func compareSums[T mpi.Number](c *mpi.Comm) {
	n := 8*leastLoan/layout.Elem[T]().Size() + 3
	src, want, got := make([]T, n), make([]T, n), make([]T, n)
	ok(rand.NewChaCha8([32]byte{byte(c.Rank())}).Read(layout.Bytes(src)))
	must.NoError(mpi.Allreduce(c, want, src, mpi.Sum))
	must.NoError(mpi.Allreduce(c, got, inArena(c, src), mpi.Sum))
	mustMatch(layout.Bytes(want), layout.Bytes(got))
}
