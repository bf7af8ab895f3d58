package core

import (
	"math/bits"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/nempi/nempi/internal/cpus"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

// maxCores is the most that Linux can be built for. Higher numbers would wrap round.
const maxCores = 8192

// hostCores is what the ranks of a host may run on. Only the first rank's is used.
type hostCores struct {
	// allowed has a bit for each core, and every rank sets its own: a launcher that
	// binds each rank to one core leaves none of them able to count the cores alone.
	allowed [maxCores / 64]atomic.Uint64
	// quota is written by the first rank for all, since finding it takes several files.
	quota atomic.Int64
	_     [hw.Apart - 8]byte
}

func declareCores(p *job.Place, segment *shmseg.Segment) *hostCores {
	h := &shmseg.Carve[hostCores](segment)[0]
	if p.OwnLocalRank() == 0 {
		h.quota.Store(int64(cpus.Quota()))
	}
	h.allow(cpus.Allowed(0))
	if p.MachineRanks > len(p.Neighbours) {
		// The others cannot declare theirs here. A launcher binds within its own.
		h.allow(cpus.Allowed(os.Getppid()))
	}
	return h
}

func (h *hostCores) allow(cores []int) {
	for _, core := range cores {
		if word, bit := &h.allowed[core/64%len(h.allowed)], uint64(1)<<(core%64); word.Load()&bit == 0 {
			word.Or(bit)
		}
	}
}

// count returns how many ranks can run at once. Every neighbour must have declared.
func (h *hostCores) count() (cores int) {
	for i := range h.allowed {
		cores += bits.OnesCount64(h.allowed[i].Load())
	}
	return min(cores, int(h.quota.Load()))
}

// apply sets p.Cores and GOMAXPROCS, once every neighbour has called declareCores.
func (h *hostCores) apply(p *job.Place) {
	p.Cores = h.count()
	chosen := runtime.GOMAXPROCS(0)
	runtime.SetDefaultGOMAXPROCS()
	byDefault := runtime.GOMAXPROCS(0)
	if byDefault < runtime.NumCPU() { // this rank's own cgroup, which may not be the first rank's
		p.Cores = min(p.Cores, byDefault)
	}
	if chosen == byDefault && os.Getenv("GOMAXPROCS") == "" {
		// The extra one is for the background poller and the collector.
		chosen = min(max(p.Cores/p.MachineRanks, 1), byDefault) + 1
	}
	runtime.GOMAXPROCS(chosen)
}
