package mpi_test

import (
	"slices"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Two ranks write their results into each other's areas, which the next collective uses at once.
func TestALongAllreduceOfTwoRanks(t *testing.T) {
	// The shortest that is shared out, each side of a whole round, and several rounds.
	lengths := []int{1025, 8191, 8192, 8193, severalSteps + 1}
	model := colltest.New(2, slices.Max(lengths))
	colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		me := c.Rank()
		for _, n := range lengths {
			src, dst := model.Input(me, n), make([]uint64, n)
			must.NoError(mpi.Allreduce(c, dst, src, colltest.Mix))
			colltest.MustEqual(model.Reduced(n), dst, "Allreduce of %d", n)
			colltest.MustEqual(model.Input(me, n), src, "the operand of %d", n)
			must.NoError(mpi.Allreduce(c, src, src, colltest.Mix))
			colltest.MustEqual(model.Reduced(n), src, "Allreduce of %d in place", n)
		}
	})
}

func TestTwoRanksWorkOnAfterAnOpPanicsInAnyRound(t *testing.T) {
	const n, rounds = severalSteps, 3
	model := colltest.New(2, n)
	colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		me, dst := c.Rank(), make([]uint64, n)
		for _, panicking := range [][]int{{0}, {1}, {0, 1}} {
			for round := range rounds {
				calls := 0
				spoil := func(dst, _ []uint64) {
					if clear(dst); calls == round {
						panic("op")
					}
					calls++
				}
				if slices.Contains(panicking, me) {
					must.PanicsWithValue("op", func() { _ = mpi.Allreduce(c, dst, model.Input(me, n), spoil) })
				} else {
					must.ErrorIs(mpi.Allreduce(c, dst, model.Input(me, n), colltest.Mix), mpi.ErrArg)
				}
				must.NoError(mpi.Allreduce(c, dst, model.Input(me, n), colltest.Mix))
				colltest.MustEqual(model.Reduced(n), dst, "after ranks %v panicked in round %d", panicking, round)
			}
		}
	})
}

func TestTwoRanksRefuseAnAllreduceBesideAReduce(t *testing.T) {
	const n = severalSteps
	model := colltest.New(2, n)
	colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		me := c.Rank()
		buf := model.Input(me, n)
		if me == 0 {
			must.ErrorIs(mpi.Allreduce(c, buf, buf, colltest.Mix), mpi.ErrArg)
		} else {
			must.ErrorIs(mpi.Reduce(c, buf, buf, colltest.Mix, 1), mpi.ErrArg)
		}
		must.NoError(mpi.Allreduce(c, buf, buf, colltest.Mix))
		colltest.MustEqual(model.Reduced(n), buf, "the next Allreduce")
	})
}
