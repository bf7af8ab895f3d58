package window

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/progress"
)

func TestARequestThatMakesNoSenseFailsItsTarget(t *testing.T) {
	message := func(r request, data int) []byte {
		return slices.Concat(layout.BytesOf(&r), slices.Repeat([]byte{1}, data))
	}
	word, triple := layout.Elem[int64](), layout.Elem[[3]byte]()
	for name, test := range map[string]struct {
		elem    *layout.Type
		message []byte
	}{
		"empty":              {word, nil},
		"short":              {word, message(request{}, 0)[1:]},
		"long":               {word, message(request{}, writePiece+8)},
		"ragged Accumulate":  {word, message(request{verb: verbAccumulate, at: 16}, 1)},
		"ragged Put":         {word, message(request{verb: verbPut}, 9)},
		"ragged struct":      {triple, message(request{verb: verbPut}, 4)},
		"ragged note":        {word, message(request{verb: verbNotify, tag: 1}, 9)},
		"unaligned":          {word, message(request{verb: verbAccumulate, at: 1}, 8)},
		"unaligned FetchAdd": {word, message(request{verb: verbFetchAdd, tag: 1, at: 4, a: 1}, 0)},
		"no number":          {triple, message(request{verb: verbFetchAdd, tag: 1, at: 21, a: 1}, 0)},
		"narrow float":       {layout.Byte, message(request{verb: verbAccumulate, class: Float}, 8)},
		"verb":               {word, message(request{verb: verbs, tag: 1}, 0)},
		"op":                 {word, message(request{verb: verbAccumulate, op: Replace + 1}, 8)},
		"class":              {word, message(request{verb: verbAccumulate, class: Float + 1}, 8)},
		"mode":               {word, message(request{verb: verbLock, tag: 1, mode: lockModes}, 0)},
		"tag":                {word, message(request{verb: verbGet, tag: -1, a: 8}, 0)},
		"data with a Flush":  {word, message(request{verb: verbFlush, tag: 1}, 8)},
		"lock not held":      {word, message(request{verb: verbUnlock, tag: 1}, 0)},
	} {
		t.Run(name, func(t *testing.T) {
			around := [2][]byte{make([]byte, 64), make([]byte, 64)}
			err := core.Local{Size: 2}.Run(func(c *core.Comm) error {
				w, err := create(c, test.elem, around[c.PointToPoint().Rank()][:24])
				if err != nil || w.rank == 0 {
					_ = w.channel.Send(describe(new(p2p.Op), test.message, 1, requestTag, 0)) // a long one ends with the job
					return err
				}
				return w.channel.Await(context.Background(), progress.ConditionFunc(func() bool { return false }))
			})
			require.ErrorIs(t, err, errs.Aborted)
			require.ErrorContains(t, err, "rank 0 sent a window a request that makes no sense")
			require.Equal(t, make([]byte, 64), around[1])
		})
	}
}

func TestASliceOutsideItsArenaIsRefused(t *testing.T) {
	require.NoError(t, core.Local{Size: 2}.Run(func(c *core.Comm) error {
		mem, err := c.World().Heap().Alloc(8, true)
		must.NoError(err)
		spec := Spec{Elem: layout.Byte, Length: len(mem), Mem: mem}
		if c.PointToPoint().Rank() == 1 {
			spec.Length = 1 << 40
		}
		_, err = Open(c, duplicate(c), spec)
		must.ErrorContains(err, "reaching rank 1's slice")
		return nil
	}))
}

// The server may apply both requests in one poll, with no atomic instruction between
// them. Without the fence the Get could pass the Put, as a near origin sees them.
func TestTheServerFencesBetweenAPutAndAGet(t *testing.T) {
	var owner *part
	pair(t, func(c *core.Comm, w *Window, _ []byte) {
		if w.rank == 1 {
			owner = w.live.Load().own
		}
		barrier(c)
		if w.rank == 0 {
			must.NoError(w.Deposit([]byte{1}, 1, 0))
			must.Equal(uint32(1), owner.unfenced.Load())
			must.NoError(w.Get([]byte{0}, 1, 1, 1))
			must.Zero(owner.unfenced.Load())
		}
		barrier(c)
	})
}
