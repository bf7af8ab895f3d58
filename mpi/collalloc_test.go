//go:build !race

// Under the race detector sync.Pool drops items, so these counts would not hold.

package mpi_test

import (
	"fmt"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

func TestCollectivesDoNotAllocate(t *testing.T) {
	const warmRounds, rounds = 50, 100
	for _, hosts := range [][]int{{0, 0}, {0, 0, 0, 0, 0}, {0, 0, 1, 1, 1}} {
		for _, n := range []int{1, 1000, 20_000} {
			t.Run(fmt.Sprintf("%v/%d", hosts, n), func(t *testing.T) {
				colltest.Run(t, core.Local{Size: len(hosts), Hosts: hosts}, func(comm *core.Comm) {
					world, dst, src := (*mpi.Comm)(comm), make([]float64, n), make([]float64, n)
					_, none := groupsOf(world)
					round := func() {
						for _, c := range []*mpi.Comm{world, none} {
							ok(0, c.Barrier())
							ok(0, mpi.Bcast(c, dst, 1))
							ok(0, mpi.BcastView(c, mpi.Strided(dst, n/2, 1, 2), 0))
							ok(0, mpi.Reduce(c, dst, src, mpi.Sum, 1))
							ok(0, mpi.Allreduce(c, dst, src, mpi.Sum))
							ok(mpi.AllreduceValue(c, 1.5, mpi.Max))
							ok(mpi.BcastValue(c, 1.5, 0))
						}
					}
					for range warmRounds {
						round()
					}
					if world.Rank() == 0 {
						must.Zero(testing.AllocsPerRun(rounds, round), "allocations in a round, by all ranks")
					} else {
						for range rounds + 1 {
							round()
						}
					}
					must.NoError(world.Barrier())
				})
			})
		}
	}
}
