package rma_test

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

// unserved runs rank 0's f while rank 1 holds its engine's lock, and so can answer nothing.
func unserved(r rank, held, done chan struct{}, f func()) {
	if r.Rank() == 1 {
		r.engine().Locked(func(ch3.Held) {
			held <- struct{}{}
			<-done
		})
	} else if r.Rank() == 0 {
		<-held
		defer func() { done <- struct{}{} }()
		f()
	}
}

func TestASliceFromAllocIsReachedInPlace(t *testing.T) {
	held, done := make(chan struct{}), make(chan struct{})
	require.NoError(t, core.Local{Size: 3}.Run(func(c *core.Comm) error {
		r := rank{Comm: (*mpi.Comm)(c)}
		whole := value(mpi.Alloc[int](r.Comm, 3))
		w := value(rma.Create(r.Comm, [][]int{nil, whole[1:2], {0}}[r.Rank()]))
		unserved(r, held, done, func() { allAre(nil, append(accesses(w, 1, 0), w.Flush(1), w.Lock(1), w.Unlock(1))...) })
		must.NoError(w.Free())
		must.True(r.Rank() != 1 || slices.Equal([]int{0, 3, 0}, whole), "%v", whole)
		return mpi.Release(r.Comm, whole)
	}))
}

// A rationed copier is the kernel's, for so many long copies.
type rationed struct{ left *atomic.Int64 }

func (c rationed) allow(mem []byte) error {
	if len(mem) > 64 && c.left.Add(-1) < 0 {
		return os.ErrPermission
	}
	return nil
}

func (c rationed) Read(pid int, dst []byte, remote uint64) error {
	return errors.Join(c.allow(dst), lmt.Kernel().Read(pid, dst[:c.length(dst)], remote))
}

func (c rationed) Write(pid int, remote uint64, src []byte) error {
	return errors.Join(c.allow(src), lmt.Kernel().Write(pid, remote, src[:c.length(src)]))
}

// length leaves a refused copy half done.
func (c rationed) length(mem []byte) int {
	if c.left.Load() < 0 && len(mem) > 64 {
		return len(mem) / 2
	}
	return len(mem)
}

// directly runs f on two ranks, of which the first may make so many direct copies.
func directly(t *testing.T, copies int64, f func(r rank)) {
	own := []byte{1}
	if lmt.Kernel() == nil || lmt.Kernel().Read(os.Getpid(), []byte{0}, lmt.Address(own)) != nil || jobtest.Race() {
		t.Skip("there is no direct copy, or the race detector cannot see its order")
	}
	var left [2]atomic.Int64
	left[0].Store(copies)
	require.NoError(t, core.Local{Size: 2, Copier: func(rank int) lmt.Copier { return rationed{&left[rank]} }}.Run(func(c *core.Comm) error {
		f(rank{(*mpi.Comm)(c), created})
		return nil
	}))
	runtime.KeepAlive(own)
}

func TestLongCopiesNeedNothingOfTheTarget(t *testing.T) {
	held, done := make(chan struct{}), make(chan struct{})
	directly(t, 100, func(r rank) {
		const n = 2*lmt.MinDirect + 5
		w, got := open[byte](r, n+2), make([]byte, n)
		unserved(r, held, done, func() {
			allAre(nil, w.Put(jobtest.Pattern(n, 1), 1, 1), w.Get(got, 1, 1))
			jobtest.MustMatch(jobtest.Pattern(n, 1), got)
			allAre(nil, mpi.WaitAll(w.Iput(jobtest.Pattern(n, 2), 1, 1), w.Iget(got, 1, 1)), w.Flush(1))
			jobtest.MustMatch(jobtest.Pattern(n, 2), got)
		})
		must.NoError(w.Fence())
		if r.Rank() == 1 {
			jobtest.MustMatch(slices.Concat([]byte{0}, jobtest.Pattern(n, 2), []byte{0}), w.Local())
		}
	})
}

func TestDirectCopiesKeepTheirOrderAndMayBeRefused(t *testing.T) {
	for _, copies := range []int64{0, 1, 6, 1 << 30} {
		directly(t, copies, func(r rank) { followModel(r, 100, 16) })
	}
}

func TestGetIntoAStackThatMoves(t *testing.T) {
	inProcess(t, func(r rank) {
		const n = 100_000
		w := open[byte](r, n)
		copy(w.Local(), jobtest.Pattern(n, r.Rank()))
		must.NoError(w.Fence())
		ended := make(chan bool)
		for _, size := range []int{8, n} {
			go func() { // whose stack is just large enough for its first frame
				var got [n]byte
				ended <- w.Get(got[:size], r.next(), 0) == nil && slices.Equal(jobtest.Pattern(n, r.next())[:size], got[:size])
			}()
			runtime.GC()
			must.True(<-ended)
		}
		must.NoError(w.Free())
	})
}

func TestManyIputsTakeTheMemoryOfTheirRequests(t *testing.T) {
	held, done := make(chan struct{}), make(chan struct{})
	require.NoError(t, core.Local{Size: 2}.Run(func(c *core.Comm) error {
		r, count := rank{(*mpi.Comm)(c), created}, scaled(100_000)
		w, src, requests := open[int](r, count), make([]int, count), make([]mpi.Request, 2*count)
		unserved(r, held, done, func() {
			before, goroutines := jobtest.LiveHeap(), runtime.NumGoroutine()
			for i := range src {
				requests[count+i] = mpi.Isend(r.Comm, src[:0], mpi.ProcNull, 0)
			}
			bare := jobtest.LiveHeap() - before
			for i := range src {
				src[i] = i
				requests[i] = w.Iput(src[i:i+1], 1, i)
			}
			puts := jobtest.LiveHeap() - before - bare
			t.Logf("an Iput takes %d bytes, and a bare request %d", puts/count, bare/count)
			must.Less(runtime.NumGoroutine(), goroutines+10)
			must.True(puts < bare*3/2 || jobtest.Race()) // where they are too few to outweigh those on their way
		})
		allAre(nil, mpi.WaitAll(requests...), w.Fence())
		for i := 0; r.Rank() == 1 && i < count; i++ {
			must.True(w.Local()[i] == i)
		}
		return w.Free()
	}))
}
