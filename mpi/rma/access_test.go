package rma_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestPutAndGetOfEverySize(t *testing.T) {
	everywhere(t, func(r rank) {
		const at = 3
		most := 300_001 + scaled(1<<20)
		w := open[byte](r, at+most+1)
		jobtest.MustMatch(make([]byte, at+most+1), w.Local())
		for _, n := range []int{0, 1, 129, 1024, 1025, 16352, 16353, 256 << 10, 256<<10 + 1, most} {
			must.NoError(w.Fence())
			src := jobtest.Pattern(n, n+r.Rank())
			must.NoError(w.Put(src, r.next(), at))
			clear(src)
			must.NoError(w.Fence())
			jobtest.MustMatch(slices.Concat(make([]byte, at), jobtest.Pattern(n, n+r.previous()), []byte{0}), w.Local()[:at+n+1])
			must.NoError(w.Get(src, r.next(), at))
			jobtest.MustMatch(jobtest.Pattern(n, n+r.Rank()), src)
		}
		must.NoError(w.Free())
	})
}

func TestOperationsApplyInOrder(t *testing.T) {
	inProcess(t, func(r rank) { followModel(r, 400, 12) })
}

// followModel takes random steps, each on up to 2^log elements. Each rank is the
// only origin of its target, so a plain slice predicts every read.
func followModel(r rank, steps int64, log int) {
	length := 1<<log + 900
	w, model, to := open[int64](r, length), make([]int64, length), r.next()
	random := rand.New(rand.NewPCG(1, uint64(r.Rank())))
	var requests []mpi.Request
	var got, want [][]int64
	for step := range steps {
		n := 1 + random.IntN(1<<[]int{random.IntN(log), log}[step%3/2])
		at := random.IntN(length - n + 1)
		buf, part := slices.Repeat([]int64{step}, n), model[at:at+n]
		switch random.IntN(6) {
		case 0:
			must.NoError(w.Put(buf, to, at))
			copy(part, buf)
		case 1:
			requests = append(requests, w.Iput(buf, to, at))
			copy(part, buf)
		case 2:
			must.NoError(w.Get(buf, to, at))
			got, want = append(got, buf), append(want, slices.Clone(part))
		case 3:
			requests = append(requests, w.Iget(buf, to, at))
			got, want = append(got, buf), append(want, slices.Clone(part))
		case 4:
			must.NoError(rma.Accumulate(w, buf, rma.Add, to, at))
			mpi.Sum(part, buf)
		case 5:
			must.Equal(part[0], value(rma.FetchAdd(w, step, to, at)))
			part[0] += step
		}
	}
	must.NoError(mpi.WaitAll(requests...))
	must.True(slices.EqualFunc(want, got, slices.Equal))
	must.NoError(w.Free())
}

// Two ranks each write a word of one target, and then read the other's word. In
// any order of the four, one of them reads what the other wrote.
func TestAGetNeverPassesAPut(t *testing.T) {
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		const apart = 16
		r, rounds := rank{Comm: c}, scaled(50_000)
		w, read := open[int](r, 2*apart), make([]int, rounds)
		for i := range read {
			r.barrier()
			if w.Put([]int{i + 1}, 0, apart*r.Rank()) != nil || w.Get(read[i:i+1], 0, apart*r.next()) != nil {
				panic("an access failed")
			}
		}
		both, _, err := mpi.AllgatherAppend(c, nil, read)
		must.NoError(err)
		for i := range read {
			if max(both[i], both[rounds+i]) <= i {
				return fmt.Errorf("in round %d each rank read before the other's Put", i)
			}
		}
		return w.Free()
	})
}

func TestFlushCompletesAnIputWithNoCallFromTheTarget(t *testing.T) {
	inProcess(t, func(r rank) {
		w := open[int32](r, 1)
		if r.Rank() == 0 {
			request := w.Iput([]int32{7}, 2, 0)
			must.NoError(w.Flush(2))
			r.signal(2)
			index, _, err := mpi.WaitAny(context.Background(), request)
			must.NoError(err)
			must.Zero(index)
		} else if r.Rank() == 2 {
			r.await(0)
			must.Equal([]int32{7}, w.Local())
		}
		must.NoError(w.Free())
	})
}

func TestPutWithinOneselfMayOverlap(t *testing.T) {
	inProcess(t, func(r rank) {
		const n = 600 << 10
		w, want := open[byte](r, n+1), jobtest.Pattern(n, 1)
		copy(w.Local(), want)
		must.NoError(w.Put(w.Local()[:n], r.Rank(), 1))
		jobtest.MustMatch(want, w.Local()[1:])
		must.NoError(w.Free())
	})
}

func TestWindowOfASplitCommunicator(t *testing.T) {
	everywhere(t, func(r rank) {
		r.Comm = value(r.Split(0, -r.Rank()))
		w := open[[2]float32](r, 1)
		must.NoError(r.Free())
		must.NoError(w.Put([][2]float32{{1, float32(r.Rank())}}, r.next(), 0))
		must.NoError(w.Fence())
		must.Equal([2]float32{1, float32(r.previous())}, w.Local()[0])
		must.NoError(w.Free())
	})
}

func TestAccessInPlaceAllocatesNothing(t *testing.T) {
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		r := rank{Comm: c}
		w, at := open[int64](r, 80), 40*r.Rank()
		var failed bool
		must.Zero(testing.AllocsPerRun(1000, func() {
			var buf [40]int64
			_, addErr := rma.FetchAdd(w, 1, r.next(), at)
			_, swapErr := rma.CompareAndSwap(w, 1, 2, r.next(), at)
			failed = failed || addErr != nil || swapErr != nil || w.Put(buf[:], r.next(), at) != nil || w.Get(buf[:], r.next(), at) != nil ||
				rma.Accumulate(w, buf[:], rma.Max, r.next(), at) != nil || rma.Accumulate(w, buf[:2], rma.Max, r.next(), at) != nil ||
				w.Flush(r.next()) != nil
		}))
		must.False(failed)
		return w.Free()
	})
}

func putElements[T comparable](r rank, n int) {
	w, src := open[T](r, n), make([]T, n)
	copy(layout.Bytes(src), jobtest.Pattern(len(layout.Bytes(src)), 1))
	allAre(nil, w.Put(src, r.next(), 0), w.Fence())
	must.True(slices.Equal(src, w.Local()))
	must.NoError(w.Free())
}

func TestElementsThatDoNotDivideARequest(t *testing.T) {
	inProcess(t, func(r rank) {
		putElements[[3]byte](r, 20_000)
		putElements[[20_001]byte](r, 3)
	})
}
