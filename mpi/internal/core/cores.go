package core

import (
	"math/bits"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

// A coreSet has a bit for each core that a rank may run on.
type coreSet [16]atomic.Uint64

// hostCores are the sets of all the ranks of a host. A launcher that binds
// each rank to one core leaves none of them able to count the cores alone.
type hostCores shmseg.Table[coreSet]

func declareCores(p *job.Place, segment *shmseg.Segment) hostCores {
	sets := shmseg.Carve[coreSet](segment)
	own := &sets[p.OwnLocalRank()]
	cores := affinity(0)
	if p.MachineRanks > len(p.Neighbours) {
		// The others cannot declare theirs here. A launcher binds within its own.
		cores = append(cores, affinity(os.Getppid())...)
	}
	for _, core := range cores {
		own[core/64%len(own)].Or(1 << (core % 64))
	}
	return hostCores(sets)
}

// settle sets p.Cores and GOMAXPROCS, once every neighbour has declared.
func (h hostCores) settle(p *job.Place) {
	for word := range len(coreSet{}) {
		var union uint64
		for local := range h {
			union |= h[local][word].Load()
		}
		p.Cores += bits.OnesCount64(union)
	}
	// The runtime's default is the least of this process's affinity and its cgroup's quota.
	chosen := runtime.GOMAXPROCS(0)
	runtime.SetDefaultGOMAXPROCS()
	usable := runtime.GOMAXPROCS(0)
	if usable < runtime.NumCPU() {
		p.Cores = min(p.Cores, usable)
	}
	if chosen == usable && os.Getenv("GOMAXPROCS") == "" {
		// The extra one is for the background poller and the collector.
		chosen = min(max(p.Cores/p.MachineRanks, 1), usable) + 1
	}
	runtime.GOMAXPROCS(chosen)
}

// firstCores stands in where the system does not say which cores are usable.
func firstCores() []int {
	cores := make([]int, runtime.NumCPU())
	for i := range cores {
		cores[i] = i
	}
	return cores
}
