package window

import (
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
)

// guarded runs f on three ranks with an allocated window of bytes. Rank 2 is on another host.
func guarded(f func(c *core.Comm, w *Window, s *state) error) error {
	return core.Local{Size: 3, Hosts: []int{0, 0, 1}}.Run(func(c *core.Comm) error {
		w, err := Open(c, duplicate(c), Spec{Elem: layout.Byte, Length: 1000, Allocate: true})
		must.NoError(err)
		return f(c, w, w.live.Load())
	})
}

var ones = slices.Repeat([]byte{1}, 1000)

// addBoth adds 1 to every element of rank 0, and 1 more to the first, in either order.
func addBoth(w *Window, longFirst bool) {
	for _, long := range []bool{longFirst, !longFirst} {
		if long {
			must.NoError(w.Accumulate(ones, 1, Unsigned, int(Add), 0, 0))
		} else {
			_, err := w.FetchAdd(1, 1, 0, 0)
			must.NoError(err)
		}
	}
	must.NoError(w.Flush(0))
}

func TestAtomicsWaitForTheGuardsHolderUntilItFails(t *testing.T) {
	for _, test := range []struct{ longFirst, fails bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		var states [3]*state
		var added sync.WaitGroup
		added.Add(2)
		err := guarded(func(c *core.Comm, w *Window, s *state) error {
			states[w.rank] = s
			p := &s.parts[0]
			must.True(w.rank != 1 || s.tryHold(p))
			barrier(c)
			if w.rank != 1 {
				addBoth(w, test.longFirst)
				added.Done()
				added.Wait()
				return nil
			}
			for p.control.waiters.Load() < 2 { // rank 0, and its server for rank 2
				runtime.Gosched()
			}
			must.Equal(make([]byte, 1000), p.mem)
			if test.fails {
				states[0].engine.MarkFailed(1)
			} else {
				s.unhold(p)
			}
			added.Wait()
			must.Equal(append([]byte{4}, slices.Repeat([]byte{2}, 999)...), p.mem)
			return os.ErrProcessDone
		})
		require.NotContains(t, err.Error(), "panicked")
	}
}

func TestOverlappingWindowsRunNoPlainLoops(t *testing.T) {
	require.NoError(t, core.Local{Size: 1}.Run(func(c *core.Comm) error {
		mem := make([]byte, 300)
		over := func(from, to int) *state {
			w, err := create(c, layout.Byte, mem[from:to])
			must.NoError(err)
			return w.live.Load()
		}
		first, apart, opened := over(0, 100), over(200, 300), make(chan *state)
		must.True(first.tryHold(first.own))
		go func() { opened <- over(99, 200) }()
		for first.own.control.waiters.Load() == 0 { // it waits for the loop that has begun
			runtime.Gosched()
		}
		first.unhold(first.own)
		second := <-opened
		must.False(first.tryHold(first.own))
		must.False(second.tryHold(second.own))
		must.True(apart.tryHold(apart.own))
		return nil
	}))
}

func TestARankStoppedInAnAtomicHoldsUpNobody(t *testing.T) {
	require.NoError(t, guarded(func(c *core.Comm, w *Window, s *state) error {
		if w.rank == 1 {
			must.True(s.parts[0].tryBegin())
		}
		barrier(c)
		addBoth(w, true)
		must.NoError(w.Fence())
		must.True(w.rank != 0 || slices.Equal(append([]byte{6}, slices.Repeat([]byte{3}, 999)...), s.own.mem))
		return nil
	}))
}
