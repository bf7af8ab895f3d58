package rma_test

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
)

func TestFetchAddGivesEveryValueOnce(t *testing.T) {
	everywhere(t, func(r rank) {
		w, each := open[int64](r, 1), r.scaled(10_000)
		var mine []int64
		for r.Rank() > 0 && len(mine) < each {
			mine = append(mine, value(rma.FetchAdd(w, 1, 0, 0)))
		}
		all, _, err := mpi.AllgatherAppend(r.Comm, nil, mine)
		must.NoError(err)
		must.Len(all, 2*each)
		slices.Sort(all)
		must.Len(slices.Compact(all), 2*each)
		must.Equal(int64(2*each-1), all[len(all)-1])
		must.NoError(w.Free())
	})
}

// integers has every rank contend for elements that share a word.
func integers[T mpi.Integer](r rank) {
	const length = 5
	rounds := r.scaled(100)
	w, allOnes := open[T](r, length), ^T(0)
	for range rounds {
		value(rma.FetchAdd(w, allOnes, 0, 1))
		for old := T(0); !value(rma.CompareAndSwap(w, old, old+1, 0, 2)); {
			old = value(rma.FetchAdd(w, 0, 0, 2))
		}
		must.NoError(rma.Accumulate(w, []T{3}, rma.Add, 0, 3))
	}
	must.NoError(w.Fence())
	got, total := make([]T, length), rounds*r.Size()
	must.NoError(w.Get(got, 0, 0))
	must.Equal([]T{0, -T(total), T(total), 3 * T(total), 0}, got)
	must.NoError(w.Fence())
	must.Equal(r.Rank() == 0, value(rma.CompareAndSwap(w, -T(total), allOnes, r.Rank(), 1)))
	must.NoError(w.Free())
	reals(r, []T{0, 1, 100, allOnes, allOnes - 100})
}

// reals checks every Op on every pair of values against Go's own arithmetic.
func reals[T mpi.Real](r rank, values []T) {
	var before, src []T
	for _, a := range values {
		for _, b := range values {
			before, src = append(before, a), append(src, b)
		}
	}
	before, src = slices.Repeat(before, 3)[1:], slices.Repeat(src, 3)[1:] // whole vectors, and some more
	w := open[T](r, len(src))
	for op, model := range map[rma.Op]mpi.Op[T]{rma.Add: mpi.Sum[T], rma.Min: mpi.Min[T], rma.Max: mpi.Max[T], rma.Replace: func(dst, src []T) { copy(dst, src) }} {
		want, got := slices.Clone(before), make([]T, len(src))
		model(want, src)
		must.NoError(w.Put(before, r.next(), 0))
		for at := range len(values) { // one by one, which takes no guard
			must.NoError(rma.Accumulate(w, src[at:at+1], op, r.next(), at))
		}
		must.NoError(rma.Accumulate(w, src[len(values):], op, r.next(), len(values)))
		must.NoError(w.Get(got, r.next(), 0))
		must.Zero(slices.Compare(want, got), "op %d on %T: want %v, got %v", op, got, want, got) // Compare finds NaNs equal
	}
	must.NoError(w.Free())
}

func TestAtomicsOfEveryWidth(t *testing.T) {
	everywhere(t, func(r rank) {
		for _, test := range []func(rank){
			integers[int8], integers[uint8], integers[int16], integers[uint16],
			integers[int32], integers[uint32], integers[int], integers[uint64],
		} {
			test(r)
		}
		reals(r, []float32{0, -1.5, 3e38, float32(math.NaN())})
		reals(r, []float64{0, -1.5, math.Inf(1), math.NaN()})
	})
}

func TestNarrowAtomicsOnAnUnalignedSlice(t *testing.T) {
	inProcess(t, func(r rank) {
		around := []byte{9, 0, 0, 9, 9, 9, 9, 9}
		w := value(rma.Create(r.Comm, around[1:3]))
		must.NoError(rma.Accumulate(w, []byte{255, 1}, rma.Add, 0, 0))
		must.NoError(w.Free())
		if r.Rank() == 0 {
			must.Equal([]byte{9, 253, 3, 9, 9, 9, 9, 9}, around)
		}
	})
}

// Every rank adds to all the elements at once, while its other goroutines add to a few in every other way.
func TestLongAccumulateLosesNoOtherUpdate(t *testing.T) {
	everywhere(t, func(r rank) {
		const length, short = 9001, 3
		w, ones, rounds := open[int32](r, length), slices.Repeat([]int32{1}, length), scaled(200)
		added := make([]int32, length)
		var done atomic.Bool
		var others sync.WaitGroup
		for at, add := range map[int]func(at int) error{
			0:    func(at int) error { return second(rma.FetchAdd(w, 1, 0, at)) },
			4000: func(at int) error { return rma.Accumulate(w, ones[:short], rma.Add, 0, at) },
			9000: func(at int) (err error) {
				for swapped := false; !swapped && err == nil; {
					old := value(rma.FetchAdd(w, 0, 0, at))
					swapped, err = rma.CompareAndSwap(w, old, old+1, 0, at)
				}
				return err
			},
		} {
			others.Go(func() {
				for i := 0; i < 50*rounds && !done.Load(); i++ {
					must.NoError(add(at))
					added[at]++
				}
			})
		}
		for range rounds {
			must.NoError(rma.Accumulate(w, ones, rma.Add, 0, 0))
		}
		done.Store(true)
		others.Wait()
		added[4001], added[4002] = added[4000], added[4000]
		want := slices.Repeat([]int32{int32(rounds * r.Size())}, length)
		must.NoError(mpi.Allreduce(r.Comm, added, added, mpi.Sum))
		mpi.Sum(want, added)
		must.NoError(w.Fence())
		must.True(r.Rank() != 0 || slices.Equal(want, w.Local()))
		must.NoError(w.Free())
	})
}

func TestAccumulateWithinOneselfGoesInOrder(t *testing.T) {
	inProcess(t, func(r rank) {
		const n = 300
		w := open[int](r, n)
		w.Local()[0] = 1
		must.NoError(rma.Accumulate(w, w.Local()[:n-1], rma.Add, r.Rank(), 1))
		must.Equal(slices.Repeat([]int{1}, n), w.Local())
		must.NoError(w.Free())
	})
}

// One goroutine adds to all the elements through one window, while another adds to one through a second.
func TestAtomicsThroughTwoWindowsOverOneSlice(t *testing.T) {
	inProcess(t, func(r rank) {
		const length = 16
		whole, ones := open[int](r, length), slices.Repeat([]int{1}, length)
		tail := value(rma.Create(r.Comm, whole.Local()[1:]))
		if r.Rank() == 0 {
			var done atomic.Bool
			var other sync.WaitGroup
			rounds, added := scaled(50_000), 0
			other.Go(func() {
				for ; !done.Load(); added++ {
					must.NoError(second(rma.FetchAdd(tail, 1, 0, 0)))
				}
			})
			for range rounds {
				must.NoError(rma.Accumulate(whole, ones, rma.Add, 0, 0))
			}
			done.Store(true)
			other.Wait()
			must.Equal(rounds+added, whole.Local()[1])
		}
		allAre(nil, tail.Free(), whole.Free())
	})
}
