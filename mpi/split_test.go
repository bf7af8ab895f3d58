package mpi_test

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestSplitOrdersByKeyThenRank(t *testing.T) {
	run(t, 7, func(world *mpi.Comm) error {
		me := world.Rank()
		color := []int{math.MaxInt, 0, mpi.Undefined, 0, math.MaxInt, 0, 0}[me]
		c := ok(world.Split(color, []int{1, math.MaxInt, 0, math.MinInt, 0, 4, 4}[me]))
		near := slices.DeleteFunc([]int{0, 1, 2, 3, 4, 5, 6}, func(rank int) bool {
			hosts := (*core.Comm)(world).World().Place().Hosts
			return hosts != nil && hosts[rank] != hosts[me]
		})
		must.Equal(near, ok(mpi.AllgatherValue(ok(world.SplitHost()), me)))
		if color == mpi.Undefined {
			must.Nil(c)
			return nil
		}
		want := map[int][]int{0: {3, 5, 6, 1}, math.MaxInt: {4, 0}}[color]
		must.Equal(want, ok(mpi.AllgatherValue(c, me)))

		// Ranks in messages are those of the communicator, even of a split of a split.
		reversed := ok(c.Split(0, -c.Rank()))
		next, previous := (reversed.Rank()+1)%c.Size(), (reversed.Rank()+c.Size()-1)%c.Size()
		must.NoError(mpi.SendValue(reversed, me, next, 0))
		got, status, err := mpi.RecvValue[int](reversed, mpi.AnySource, 0)
		must.Equal(previous, status.Source)
		must.Equal(want[c.Size()-1-previous], got)
		return err
	})
}

func TestCommunicatorsMadeAtOnceNeverShareMessages(t *testing.T) {
	const goroutines, each = 4, 20
	run(t, 3, func(world *mpi.Comm) error {
		var parents [goroutines]*mpi.Comm
		for i := range parents {
			parents[i] = ok(world.Split(0, (world.Rank()+i/2)%3))
		}
		var made [goroutines * each]*mpi.Comm
		must.NoError(together(goroutines, func(i int) {
			for j := range each {
				c := ok(parents[i].Dup())
				must.Equal(3*i, ok(mpi.AllreduceValue(c, i, mpi.Sum)))
				made[i*each+j] = c
			}
		}))
		for i, c := range made {
			must.NoError(mpi.SendValue(c, i, (c.Rank()+1)%3, 0))
		}
		for i := len(made) - 1; i >= 0; i-- {
			must.Equal(i, value[int](made[i], mpi.AnySource, mpi.AnyTag))
		}
		return nil
	})
}

func TestTenThousandDups(t *testing.T) { manyDups(t, 10_000) }

func manyDups(t *testing.T, dups int) {
	colltest.Run(t, core.Local{Size: 2}, func(comm *core.Comm) {
		world, kept := (*mpi.Comm)(comm), make([]*mpi.Comm, 0, dups/2)
		before := jobtest.LiveHeap()
		for i := range dups {
			if c := ok(world.Dup()); i < dups/2 {
				ok(0, c.Free())
			} else {
				kept = append(kept, c)
			}
		}
		must.Less((jobtest.LiveHeap()-before)/len(kept), 2<<10, "bytes for each communicator, on both ranks")
		must.Equal(1, ok(mpi.AllreduceValue(kept[len(kept)-1], world.Rank(), mpi.Sum)))
	})
}

func TestADroppedCommunicatorSendsNothing(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) error {
		c, start := ok(world.Dup()), world.Stats()
		must.NoError(world.Barrier()) // between hosts, it sends messages of its own
		before := world.Stats()
		if world.Rank() == 0 {
			collected := make(chan struct{})
			runtime.AddCleanup(c, func(done chan struct{}) { close(done) }, collected)
			c = nil
			runtime.GC()
			<-collected
		}
		must.NoError(world.Barrier())
		after := world.Stats()
		must.Equal(before.Sent-start.Sent, after.Sent-before.Sent)
		must.Equal(before.Received-start.Received, after.Received-before.Received)
		runtime.KeepAlive(c)
		return nil
	})
}

func TestCartChoosesEvenDims(t *testing.T) {
	for size, cases := range map[int][][2][]int{
		1:  {{{}, {}}, {{0, 0}, {1, 1}}},
		7:  {{{0, 0}, {7, 1}}},
		12: {{{0, 0}, {4, 3}}, {{0, 0, 0}, {3, 2, 2}}, {{0, 3, 0}, {2, 3, 2}}, {{2, 6}, {2, 6}}},
		72: {{{0, 0}, {9, 8}}, {{0, 0, 0}, {6, 4, 3}}},
	} {
		colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
			for _, c := range cases {
				must.Equal(c[1], ok((*mpi.Comm)(world).Cart(c[0], nil)).Dims())
			}
		})
	}
}

func TestCart(t *testing.T) {
	run(t, 12, func(world *mpi.Comm) error {
		for _, dims := range [][]int{{5, 0}, {2, 3}, {-1, 0}, {}, {math.MaxInt, math.MaxInt, 12}} {
			must.ErrorIs(errOf(world.Cart(dims, nil)), mpi.ErrArg, "dims %v", dims)
		}
		must.ErrorIs(errOf(world.Cart([]int{0, 0}, []bool{true})), mpi.ErrArg)

		dims := []int{3, 0}
		g := ok(world.Cart(dims, []bool{false, true}))
		must.Equal([]int{3, 0}, dims)
		g.Dims()[0] = 99
		row, column := world.Rank()/4, world.Rank()%4
		must.Equal([]int{row, column}, g.Coords(g.Rank()))
		must.Nil(g.Coords(12))
		must.Equal([]int{7, 4, mpi.ProcNull, mpi.ProcNull, mpi.Undefined}, []int{g.RankAt(1, -1), g.RankAt(1, 8), g.RankAt(3, 0), g.RankAt(-1, 0), g.RankAt(1)})
		shift := func(dim, by int) [2]int {
			from, to := g.Shift(dim, by)
			return [2]int{from, to}
		}
		for by := -9; by <= 9; by++ {
			must.Equal([2]int{g.RankAt(row-by, column), g.RankAt(row+by, column)}, shift(0, by))
			must.Equal([2]int{g.RankAt(row, column-by), g.RankAt(row, column+by)}, shift(1, by))
		}
		must.Equal([2]int{mpi.ProcNull, mpi.ProcNull}, shift(0, math.MaxInt))
		must.Equal(shift(1, 3), shift(1, math.MaxInt))
		must.Equal([2]int{mpi.Undefined, mpi.Undefined}, shift(2, 1))

		must.ErrorIs(errOf(g.Sub([]bool{true})), mpi.ErrArg)
		across, down := ok(g.Sub([]bool{false, true})), ok(g.Sub([]bool{true, false}))
		must.Equal([]int{4 * row, 4*row + 1, 4*row + 2, 4*row + 3}, ok(mpi.AllgatherValue(across.Comm, world.Rank())))
		must.Equal([]int{column, column + 4, column + 8}, ok(mpi.AllgatherValue(down.Comm, world.Rank())))
		must.Equal([]int{3, mpi.ProcNull}, []int{across.RankAt(-1), down.RankAt(-1)})
		must.Equal(1, ok(g.Sub([]bool{false, false})).Size())
		return g.Free()
	})
}
