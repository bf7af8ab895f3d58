//go:build !race

// Under the race detector sync.Pool drops items, so these counts would not hold.

package mpi_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

func TestCollectivesDoNotAllocate(t *testing.T) {
	collectiveAllocations(t, []int{0, 0}, 1, 1000, 20_000)
	collectiveAllocations(t, []int{0, 0, 0, 0, 0}, 1, 1000)
	collectiveAllocations(t, []int{0, 0, 1, 1, 1}, 1, 1000)
}

// collectiveAllocations requires that no collective allocates, at any of the lengths.
func collectiveAllocations(t *testing.T, hosts []int, lengths ...int) {
	const warmRounds, rounds = 50, 100
	// AllocsPerRun does this too, which would cut the ranks off from what they have pooled on other Ps.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for _, n := range lengths {
		t.Run(fmt.Sprintf("%v/%d", hosts, n), func(t *testing.T) {
			colltest.Run(t, core.Local{Size: len(hosts), Hosts: hosts}, func(comm *core.Comm) {
				world, dst, src := (*mpi.Comm)(comm), make([]float64, n), make([]float64, n)
				_, none := groupsOf(world)
				size, comms := len(hosts), slices.Compact([]*mpi.Comm{world, none})
				if n == 1 {
					comms = append(comms, world.WithContext(t.Context()))
				}
				each := (n + size - 1) / size
				in, out, counts := make([]float64, size*each), make([]float64, size*each), slices.Repeat([]int{each}, size)
				inViews, outViews, part, spaced := evenViews(in, size), evenViews(out, size), dst[:each], mpi.Strided(make([]float64, 2*each), each, 1, 2)
				own := func(dst, src []float64) { mpi.Sum(dst, src) }
				round := func() {
					for _, c := range comms {
						ok(0, c.Barrier())
						ok(0, mpi.Bcast(c, dst, 1))
						ok(0, mpi.BcastView(c, mpi.Strided(dst, n/2, 1, 2), 0))
						ok(0, mpi.Reduce(c, dst, src, mpi.Sum, 1))
						ok(0, mpi.Allreduce(c, dst, src, mpi.Sum))
						ok(mpi.AllreduceValue(c, 1.5, mpi.Max))
						ok(mpi.BcastValue(c, 1.5, 0))
						ok(mpi.ExscanValue(c, 1.5, mpi.Sum))
						ok(0, mpi.Allreduce(c, dst, src, own))
						ok(0, mpi.Scan(c, dst, src, mpi.Sum))
						ok(0, mpi.Exscan(c, dst, src, mpi.Sum))
						ok(0, mpi.ReduceScatterBlock(c, part, out, mpi.Sum))
						ok(0, mpi.ReduceScatter(c, part, out, counts, mpi.Sum))
						ok(0, mpi.Gather(c, in, part, 1))
						ok(0, mpi.Gatherv(c, in, counts, part, 1))
						ok(0, mpi.GatherView(c, inViews, spaced, 1))
						ok(0, mpi.Scatter(c, part, out, 1))
						ok(0, mpi.Scatterv(c, part, out, counts, 1))
						ok(0, mpi.ScatterView(c, spaced, outViews, 1))
						ok(0, mpi.Allgather(c, in, part))
						ok(0, mpi.Allgatherv(c, in, counts, part))
						ok(0, mpi.AllgatherView(c, inViews, spaced))
						ok(0, mpi.Alltoall(c, in, out))
						ok(0, mpi.Alltoallv(c, in, counts, out, counts))
						ok(0, mpi.AlltoallView(c, inViews, outViews))

						ok(c.Ibarrier().Wait())
						ok(mpi.Ibcast(c, dst, 1).Wait())
						ok(mpi.IbcastView(c, spaced, 0).Wait())
						ok(mpi.Ireduce(c, dst, src, mpi.Sum, 1).Wait())
						ok(mpi.Iallreduce(c, dst, src, mpi.Sum).Wait())
						ok(mpi.Iallreduce(c, dst, src, own).Wait())
						ok(mpi.Iscan(c, dst, src, mpi.Sum).Wait())
						ok(mpi.Iexscan(c, dst, src, mpi.Sum).Wait())
						ok(mpi.IreduceScatterBlock(c, part, out, mpi.Sum).Wait())
						ok(mpi.IreduceScatter(c, part, out, counts, mpi.Sum).Wait())
						ok(mpi.Igather(c, in, part, 1).Wait())
						ok(mpi.Igatherv(c, in, counts, part, 1).Wait())
						ok(mpi.IgatherView(c, inViews, spaced, 1).Wait())
						ok(mpi.Iscatter(c, part, out, 1).Wait())
						ok(mpi.Iscatterv(c, part, out, counts, 1).Wait())
						ok(mpi.IscatterView(c, spaced, outViews, 1).Wait())
						ok(mpi.Iallgather(c, in, part).Wait())
						ok(mpi.Iallgatherv(c, in, counts, part).Wait())
						ok(mpi.IallgatherView(c, inViews, spaced).Wait())
						ok(mpi.Ialltoall(c, in, out).Wait())
						ok(mpi.Ialltoallv(c, in, counts, out, counts).Wait())
						ok(mpi.IalltoallView(c, inViews, outViews).Wait())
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
