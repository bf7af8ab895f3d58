package progress

import (
	"sync/atomic"

	"github.com/nempi/nempi/shmseg"
)

// clashesToMove is how many waits in a row must find that another rank has
// waited on this core since. Fewer would move a rank that only followed another.
const clashesToMove = 3

// maxCores is as many as an affinity mask holds. Higher numbers wrap round.
const maxCores = 1024

// A coreLog says which local rank, plus one, last gave up waiting on each core. Only
// local rank 0's is used.
type coreLog [maxCores]atomic.Uint32

// A spreader parts two ranks that take turns on one core while the host has a
// core for each. The kernel tends to wake a rank on its waker's core, and takes
// many milliseconds to undo that; meanwhile each message costs a whole spin.
type spreader struct {
	log     *coreLog
	local   uint32
	clashes int
}

func newSpreader(segment *shmseg.Segment, local int) spreader {
	return spreader{log: &shmseg.Carve[coreLog](segment)[0], local: uint32(local + 1)}
}

// spunOut notes that a spin has ended with no answer, and moves the thread if
// that keeps happening on a shared core.
func (s *spreader) spunOut() {
	core, known := currentCore()
	if !known {
		return
	}
	last := &s.log[core%len(s.log)]
	if other := last.Swap(s.local); other == 0 || other == s.local {
		s.clashes = 0
	} else if s.clashes++; s.clashes == clashesToMove {
		s.clashes = 0
		last.Store(0) // so that the other rank stays
		leaveCore(core)
	}
}
