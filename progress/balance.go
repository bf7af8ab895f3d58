package progress

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/shmseg"
)

// A rank counts its host's ranks once in yieldsPerRank yields for each of them,
// which keeps the cost of counting at a few percent of the yields'. Each move
// doubles the interval, up to maxBackoff times, in case the kernel knows better.
const yieldsPerRank, maxBackoff = 16, 8

// A balancer evens out the ranks of an oversubscribed host over its cores. Ranks that
// wait for each other go at the pace of the fullest core, and the kernel is slow
// to move a thread that has only just run. Any goroutine may use it, without the
// lock: a lost count changes nothing that matters.
type balancer struct {
	segment       *shmseg.Segment
	ranks         int
	yields, moves atomic.Uint32
}

// yielding is called at each yield, and returns the core that the thread is on afterwards.
func (b *balancer) yielding(core int) int {
	yields := b.yields.Load() + 1
	if yields < uint32(b.ranks*yieldsPerRank)<<b.moves.Load() {
		hw.Release(&b.yields, yields)
		return core
	}
	b.yields.Store(0)
	var load [maxCores]uint16
	for local := range b.ranks {
		bell := b.segment.Bell(local)
		if at, awake := bell.Whereabouts(); awake {
			load[at%maxCores]++
		}
	}
	if to, found := emptierCore(&load, core, allowedCores()); found && moveTo(to) {
		b.moves.Store(min(b.moves.Load()+1, maxBackoff))
		return to
	}
	return core
}

// emptierCore returns the allowed core with the fewest ranks, if a move there from core evens them out.
func emptierCore(load *[maxCores]uint16, core int, allowed coreMask) (best int, found bool) {
	fewest := int(load[core%maxCores]) - 1
	for other, ranks := range load {
		if int(ranks) < fewest && allowed.has(other) {
			best, fewest, found = other, int(ranks), true
		}
	}
	return best, found
}
