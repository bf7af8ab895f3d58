package mpi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

func TestCollectivesAcrossHostsMatchTheModel(t *testing.T) {
	acrossHosts(t, job.Settings{}, []int{0, 0, 1, 1}, []int{0, 1, 1, 0, 0}, []int{0, 1, 2}) // consecutive, interleaved and apart
	acrossHosts(t, job.Settings{Check: true}, []int{0, 1, 1})
}

func acrossHosts(t *testing.T, settings job.Settings, placements ...[]int) {
	// In elements: past an eager message, and past a broadcast in parts.
	const long, longest = 2049, 16385
	for _, hosts := range placements {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			size := len(hosts)
			model := colltest.NewOn(hosts, max(longest, size*long))
			local := core.Local{Size: size, Hosts: hosts, Settings: settings}
			colltest.Run(t, local, func(world *core.Comm) {
				trial := collectiveTrial{Model: model, c: ok((*mpi.Comm)(world).Dup())}
				for way, path := range []string{"calls", "calls", "requests", "requests"} {
					trial.path, trial.nonblocking, trial.inPlace = path, path == "requests", way%2 == 1
					for _, trial.n = range []int{0, 5, long, longest} {
						roots := colltest.Ranks(size)
						if trial.n != 5 {
							roots = roots[(2*way+trial.n)%size:][:1]
						}
						trial.all(roots, trial.n <= long)
					}
				}
			})
		})
	}
}

func TestAPartOfTheWorldGroupsItsOwnMembers(t *testing.T) {
	const n = 5
	hosts := []int{0, 1, 2, 0, 1, 2, 0, 1, 2}
	for name, members := range map[string][]int{
		"consecutive": {8, 2, 6, 0, 3, 1}, "interleaved": {4, 0, 1, 3}, "one host": {7, 1, 4}, "one on each": {2, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			var theirs []int
			for _, member := range members {
				theirs = append(theirs, hosts[member])
			}
			model := colltest.NewOn(theirs, n*len(members))
			colltest.Run(t, core.Local{Size: len(hosts), Hosts: hosts}, func(comm *core.Comm) {
				world := (*mpi.Comm)(comm)
				key := slices.Index(members, world.Rank())
				if c := ok(world.Split(min(key+1, 1), key)); key >= 0 {
					trial := collectiveTrial{Model: model, c: c, path: "calls", n: n}
					trial.all(colltest.Ranks(c.Size()), true)
				}
			})
		})
	}
}
