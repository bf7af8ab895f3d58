package mpi_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Past 64 ranks, those of a host work in tiers.
func TestCollectivesOfManyRanksMatchTheModel(t *testing.T) { collectivesOfMany(t, 65) }

func collectivesOfMany(t *testing.T, sizes ...int) {
	// In elements: past what a rank combines by itself, and past a round of shares.
	const long, longest = 300, 8200
	for _, size := range sizes {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			model := colltest.New(size, longest)
			colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
				c := (*mpi.Comm)(world)
				trial := collectiveTrial{Model: model, c: c, path: "the world"}
				for i, n := range []int{0, 1, 5, long, longest} {
					trial.n, trial.inPlace, trial.nonblocking = n, (i+size)%2 == 1, (i+size)%3 == 0
					root := (size - 1 + 33*i) % size
					trial.whole()
					if trial.wholeFrom(root); n <= long {
						trial.blocksFrom(root)
					}
					if n == 1 || n == 5 {
						trial.blocks()
					}
					if n <= 5 {
						must.Zero(c.Stats().Sent, "messages, by length %d", n)
					}
				}
				before := c.Stats().Sent
				trial.whole()
				trial.wholeFrom(64)
				must.Equal(before, c.Stats().Sent, "messages of long data")

				trial.n = 2
				trial.unevenParts(64)
				trial.appended(64)
				trial.c, trial.path = ok(c.Dup()), "a Dup"
				for _, trial.n = range []int{1, long} {
					trial.all([]int{size / 2}, false)
				}
				mustScanAlike(model, []*mpi.Comm{withoutGroup(c), c}, 1, long)
			})
		})
	}
}

// mustScanAlike checks that scans by an Op that shows its order give the same result on each communicator.
func mustScanAlike(model *colltest.Model, comms []*mpi.Comm, lengths ...int) {
	for _, n := range lengths {
		for exclusive, scan := range []func(*mpi.Comm, []uint64, []uint64, mpi.Op[uint64]) error{mpi.Scan[uint64], mpi.Exscan[uint64]} {
			results := make([][]uint64, len(comms))
			for i, c := range comms {
				results[i] = model.Input(c.Rank(), n)
				must.NoError(scan(c, results[i], results[i], colltest.Mix))
				colltest.MustEqual(results[0], results[i], "a scan of %d on communicator %d, exclusive %d", n, i, exclusive)
			}
		}
	}
}

func TestAScanHasTheSameBitsInSharedMemoryAndByMessages(t *testing.T) {
	for _, size := range []int{2, 3, 5, 7, 18} {
		chain := size * 2048 // elements, from which a scan combines strictly from the left
		model := colltest.New(size, chain)
		colltest.Run(t, core.Local{Size: size}, func(comm *core.Comm) {
			world := (*mpi.Comm)(comm)
			dup := ok(world.Dup())
			narrow, none := groupsOf(world)
			mustScanAlike(model, []*mpi.Comm{none, world, dup, narrow}, 1, 5, 256, 1000, 2049)
			if size < 18 {
				mustScanAlike(model, []*mpi.Comm{none, world}, chain-1, chain)
			}
		})
	}
}

func TestARankMayRunFarAheadOfALateReader(t *testing.T) {
	const size, late, calls = 3, 1, 40 // a group keeps 16 steps
	model := colltest.New(size, 1000)
	colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		me := c.Rank()
		for _, call := range []func(n int){
			func(n int) {
				buf := model.Input(me, n)
				must.NoError(mpi.Bcast(c, buf, 0))
				colltest.MustEqual(model.Input(0, n), buf, "Bcast of %d", n)
			},
			func(n int) {
				dst := make([]uint64, n)
				must.NoError(mpi.Scatter(c, dst, model.Gathered(model.Even(n)), 0))
				colltest.MustEqual(model.Input(me, n), dst, "Scatter of %d", n)
			},
			func(n int) {
				dst := make([]uint64, n)
				if must.NoError(mpi.Reduce(c, dst, model.Input(me, n), colltest.Mix, late)); me == late {
					colltest.MustEqual(model.Reduced(n), dst, "Reduce of %d", n)
				}
			},
			func(n int) {
				dst := make([]uint64, size*n)
				if must.NoError(mpi.Gather(c, dst, model.Input(me, n), late)); me == late {
					colltest.MustEqual(model.Gathered(model.Even(n)), dst, "Gather of %d", n)
				}
			},
		} {
			for _, step := range []int{1, 15} {
				for i := range calls {
					if me == late && i%(calls/2) == 0 {
						time.Sleep(5 * time.Millisecond) // the others run out of room, and fall asleep
					}
					call(i * step)
				}
			}
		}
	})
}

// From nine hosts on, short blocks go between the leaders by a tree.
func TestBlocksAcrossManyUnevenHostsMatchTheModel(t *testing.T) {
	consecutive := []int{0, 0, 0, 1, 2, 2, 3, 4, 5, 5, 6, 7, 8, 9, 9}
	for _, hosts := range [][]int{consecutive, slices.Concat(colltest.Ranks(9), []int{4, 0, 8, 4})} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			size := len(hosts)
			model := colltest.NewOn(hosts, size*129)
			colltest.Run(t, core.Local{Size: size, Hosts: hosts}, func(world *core.Comm) {
				trial := collectiveTrial{Model: model, c: (*mpi.Comm)(world), path: "leaders"}
				for root := range size {
					trial.n, trial.inPlace, trial.nonblocking = []int{3, 3, 0, 128, 129}[root%5], root%2 == 1, root%3 == 1
					if trial.blocksFrom(root); root > 0 && root < 5 {
						trial.blocks()
					}
				}
			})
		})
	}
}
