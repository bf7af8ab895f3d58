package mpi_test

import (
	"testing"

	"github.com/nempi/nempi/mpi"
)

func TestWorldRankSeesThroughSplits(t *testing.T) {
	run(t, 5, func(world *mpi.Comm) error {
		half := ok(world.Split(world.Rank()%2, -world.Rank()))
		rotated := ok(half.Split(0, (half.Rank()+1)%half.Size()))
		for _, c := range []*mpi.Comm{world, half, rotated} {
			for rank, want := range ok(mpi.AllgatherValue(c, world.Rank())) {
				must.Equal(want, c.WorldRank(rank))
			}
			for _, absent := range []int{-1, c.Size(), mpi.ProcNull, mpi.AnySource} {
				must.Equal(mpi.Undefined, c.WorldRank(absent))
			}
		}
		must.Equal(mpi.Undefined, (*mpi.Comm)(nil).WorldRank(0))
		must.Equal(mpi.Undefined, new(mpi.Comm).WorldRank(0))
		return nil
	})
}
