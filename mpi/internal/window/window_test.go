package window

import (
	"math"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

var must = jobtest.Must

func TestLayout(t *testing.T) {
	require.EqualValues(t, requestBytes, reflect.TypeFor[request]().Size())
	shared := reflect.TypeFor[control]()
	require.EqualValues(t, controlBytes, shared.Size())
	for name, offset := range map[string]int{"lock": 0, "waiters": hw.Apart, "guard": 2 * hw.Apart, "ledger": 4480} {
		field, _ := shared.FieldByName(name)
		require.EqualValues(t, offset, field.Offset, name)
	}
}

func TestLockGrantsInOrderAsItsCountsWrap(t *testing.T) {
	for _, start := range []uint64{0, math.MaxUint32, math.MaxUint64} {
		var l ticketLock
		l.asked.Store(start)
		l.finished.Store(start)
		modes := []LockMode{Shared, Shared, Exclusive, Shared, Exclusive}
		var tickets []uint64
		for _, m := range modes {
			tickets = append(tickets, l.ask(m))
		}
		for first, last := range []int{1, 1, 2, 3, 4} {
			for i := first; i < len(modes); i++ {
				require.Equal(t, i <= last, l.grants(modes[i], tickets[i]), "ticket %d, after %d have finished", i, first)
			}
			l.finished.Add(modes[first].unit())
		}
	}
}

func TestRanksThatShareAPoolAddUp(t *testing.T) {
	drawing := func(pool uint64) peerSpec {
		return peerSpec{length: 600 << 20, width: 1, allocate: true, limits: memlimit.Limits{memlimit.Cgroup: {Pool: pool, Free: 1 << 30}}}
	}
	require.NoError(t, judge([]peerSpec{drawing(1), drawing(2), drawing(0), drawing(0)}))
	require.ErrorContains(t, judge([]peerSpec{drawing(1), drawing(2), drawing(1)}), "rank 2's cgroup, which has 1073741824 bytes")
}

func duplicate(c *core.Comm) *core.Comm {
	dup, err := coll.Split(c, "Dup", 0, 0)
	must.NoError(err)
	return dup
}

// create makes a window of mem, whose elements have that type.
func create(c *core.Comm, elem *layout.Type, mem []byte) (*Window, error) {
	return Open(c, duplicate(c), Spec{Elem: elem, Length: len(mem) / elem.Size(), Mem: mem})
}

// pair runs f on two ranks with a created window of 8 bytes each.
func pair(t *testing.T, f func(c *core.Comm, w *Window, mem []byte)) {
	require.NoError(t, core.Local{Size: 2}.Run(func(c *core.Comm) error {
		mem := make([]byte, 8)
		w, err := create(c, layout.Byte, mem)
		if err == nil {
			f(c, w, mem)
		}
		return err
	}))
}

func barrier(c *core.Comm) {
	_, err := coll.Sum(c, "Barrier", 0)
	must.NoError(err)
}

func TestTargetChecksAgain(t *testing.T) {
	pair(t, func(_ *core.Comm, w *Window, mem []byte) {
		peer, ones := 1-w.rank, []byte{1, 1}
		w.live.Load().parts[peer].length = 1 << 20
		must.NoError(w.Put(ones, 2, peer, 7))
		must.ErrorIs(w.Flush(peer), errs.Arg)
		must.ErrorIs(w.Get(ones, 2, peer, 7), errs.Arg)
		must.ErrorIs(w.Get(make([]byte, 3*readPiece), 3*readPiece, peer, 0), errs.Arg)
		must.ErrorIs(w.PutNotify(ones, 2, peer, 7, 0), errs.Arg)
		_, err := w.FetchAdd(1, 1, peer, 8)
		must.ErrorIs(err, errs.Arg)
		must.NoError(w.Free())
		must.Equal(make([]byte, 8), mem)
	})
}

func TestDepositAndFind(t *testing.T) {
	pair(t, func(c *core.Comm, w *Window, _ []byte) {
		peer, ok := w.RankOf(1 - w.rank)
		must.True(ok)
		_, ok = w.RankOf(2)
		must.False(ok)
		must.ErrorIs(w.Check(peer, 7, 2), errs.Arg)
		must.ErrorIs(w.Check(peer, 1, -1), errs.Arg)
		must.NoError(w.Deposit([]byte{5}, peer, 7))
		barrier(c)
		local, _ := Find(c.World(), w.ID())
		must.Equal([]byte{7: 5}, local)
		must.NoError(w.Free())
		_, ok = Find(c.World(), w.ID())
		must.False(ok)
	})
}
