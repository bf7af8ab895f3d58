package halo

import (
	"runtime"
	"sync"

	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/shmseg"
)

const (
	// maxRegions is a quarter of the mappings that Linux allows a process by
	// default. The runtime dies if it cannot have one for its heap.
	maxRegions = 16 << 10

	// Plans that were dropped may hold collectAfter bytes before a collection is
	// forced. Filling that much takes longer than collecting most heaps does.
	collectAfter = 64 << 20

	// leastCharge is what a small region counts for. So a collection comes after at
	// most 2,048 new ones, and dropped plans alone never reach maxRegions.
	leastCharge = 32 << 10

	// A region takes at most one part in memoryShare of what is left: messages
	// will do in its place, and the program may need the rest.
	memoryShare = 2

	// Reading the limits takes as long as the rest of making a small plan. So each
	// reading also covers the next regions, up to advanceBytes of them.
	advanceBytes = 1 << 20
)

// A budget counts the regions of plans that have not been collected. The collector
// sees only a plan's few bytes of heap, so by itself it would let them pile up.
type budget struct {
	mu      sync.Mutex
	regions int
	charged int // for all of those
	recent  int // what has been charged since the last collection that admit forced
	covered int // what is left of advanceBytes
}

// mappings is the budget of this process.
var mappings budget

// admit reports whether the process can afford another region of size bytes.
func (l *budget) admit(size int) bool {
	if l.collectionDue() {
		runtime.GC()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.regions >= maxRegions:
		return false
	case size <= l.covered:
		l.covered -= size
	case fits(size+advanceBytes, memlimit.Read()):
		l.covered = advanceBytes
	default:
		return false
	}
	return true
}

// collectionDue is true once each time that the total has doubled, as with the heap.
func (l *budget) collectionDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	due := l.recent >= max(collectAfter, l.charged-l.recent)
	if due {
		l.recent = 0
	}
	return due
}

func fits(size int, limits memlimit.Limits) bool {
	for _, limit := range limits {
		if limit.Pool != 0 && size > limit.Free/memoryShare {
			return false
		}
	}
	return true
}

// add counts a region of size bytes until it is collected.
func (l *budget) add(region *shmseg.Region, size int) {
	charge := max(size, leastCharge)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.regions, l.charged, l.recent = l.regions+1, l.charged+charge, l.recent+charge
	runtime.AddCleanup(region, l.remove, charge)
}

func (l *budget) remove(charge int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.regions, l.charged = l.regions-1, l.charged-charge
}
