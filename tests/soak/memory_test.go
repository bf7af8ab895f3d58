package soak

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/nempi/nempi/mpi"
)

// A gauge is something that a rank must not use more and more of.
type gauge struct {
	name  string
	slack int // the growth that bounded caches, and connections made on first use, explain
}

var gauges = [...]gauge{
	{"KiB of live heap", 4 << 10},
	{"live objects", 2000},
	{"KiB resident", 24 << 10},
	{"goroutines", 16},
	{"descriptors", 8},
}

// A usage holds a reading of each gauge.
type usage [len(gauges)]int

// fillQuarantine gives every reading the same share of the released blocks that -check
// keeps. A slow job would otherwise take all its time to reach their bound, and seem to leak.
func fillQuarantine(c *mpi.Comm) {
	const kept = 4096
	for range kept {
		check(mpi.Release(c, ok(mpi.Alloc[byte](c, 1))))
	}
}

// measure reads the gauges of a rank at rest. Without /proc, resident memory reads as 0.
func measure() usage {
	runtime.GC() // a sync.Pool empties in two cycles
	debug.FreeOSMemory()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	var mapped, resident int
	if runtime.GOOS == "linux" {
		ok(fmt.Sscan(string(ok(os.ReadFile("/proc/self/statm"))), &mapped, &resident))
	}
	dir := ok(os.Open("/dev/fd"))
	descriptors := ok(dir.Readdirnames(0))
	check(dir.Close())
	return usage{int(m.HeapAlloc >> 10), int(m.HeapObjects), resident * os.Getpagesize() >> 10, runtime.NumGoroutine(), len(descriptors)}
}

// judge fails if a gauge's least reading in the last third of a job is above
// its least in the middle third, by more than its slack. The first third warms
// up, and a leak raises the least reading where a burst does not.
func judge(history []usage, show bool) (err error) {
	for i, g := range gauges {
		var readings []int
		for _, u := range history {
			readings = append(readings, u[i])
		}
		if show {
			fmt.Println(g.name, readings)
		}
		third := len(readings) / 3
		if growth := slices.Min(readings[2*third:]) - slices.Min(readings[third:2*third]); growth > g.slack {
			err = errors.Join(err, fmt.Errorf("grew by %d %s: %v", growth, g.name, readings))
		}
	}
	return err
}
