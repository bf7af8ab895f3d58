package progress

import (
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

const (
	// loggedCores is the size of a coreLog. Higher numbers wrap round, which at worst
	// makes a rank count its host's ranks when it need not.
	loggedCores = 1024

	// A rank counts its host's ranks once in turnsPerRank turns for each of them,
	// which keeps the cost of counting at a few percent of the yields'. With too few
	// cores each move doubles the interval, up to maxBackoff times, in case the kernel knows better.
	turnsPerRank, maxBackoff = 16, 8
)

// A coreLog says which local rank, plus one, last yielded each core. Only the
// first rank's is used. Cores that are near in number lie apart in it.
type coreLog [loggedCores / wordsApart][wordsApart]atomic.Uint32

const wordsApart = hw.Apart / 4

// placement evens out a host's ranks over its cores. Ranks that wait for each
// other go at the pace of the fullest core; and the kernel tends to wake a rank
// on its waker's core, and is slow to move a thread that has only just run.
// Any goroutine may use it, without the lock: a lost count changes nothing that matters.
type placement struct {
	segment      *shmseg.Segment
	log          *coreLog
	local, ranks int
	turns        atomic.Uint32 // yields of a core that another rank has had since the last
	moves        atomic.Uint32

	counting sync.Mutex // guards the rest
	allowed  coreMask
	load     []uint16 // awake ranks, by core
}

func (m *placement) start(p *job.Place, segment *shmseg.Segment) {
	m.segment, m.local, m.ranks = segment, p.OwnLocalRank(), len(p.Neighbours)
	m.log = &shmseg.Carve[coreLog](segment)[0]
	m.load = make([]uint16, m.allowed.start())
}

// yielding notes in the rank's bell which core it is about to yield. Now and
// then it first moves the thread to an emptier one, if it may.
func (m *placement) yielding(bell *shmseg.Bell, mayMove bool) {
	core, known := currentCore()
	if !known {
		return
	}
	bell.Yielding(core)
	last := &m.log[core%len(m.log)][core/len(m.log)%wordsApart]
	if last.Load() == uint32(m.local+1) {
		return
	}
	hw.Release(last, uint32(m.local+1))
	turns := m.turns.Load() + 1
	if mayMove && turns >= uint32(m.ranks*turnsPerRank)<<m.moves.Load() {
		turns = 0
		m.rebalance(bell, core)
	}
	hw.Release(&m.turns, turns)
}

func (m *placement) rebalance(bell *shmseg.Bell, core int) {
	if core >= len(m.load) || !m.counting.TryLock() {
		return
	}
	defer m.counting.Unlock()
	clear(m.load)
	for local := range m.ranks {
		other := m.segment.Bell(local)
		if at, awake := other.Whereabouts(); awake && at < len(m.load) {
			m.load[at]++
		}
	}
	m.allowed.read()
	to, found := emptierCore(m.load, core, &m.allowed)
	if !found {
		return
	}
	bell.Yielding(to) // first, so that no other rank moves for the same reason
	if m.allowed.moveTo(to) && m.ranks > m.allowed.count() {
		m.moves.Store(min(m.moves.Load()+1, maxBackoff))
	}
}

// emptierCore returns the allowed core with the fewest ranks, if a move there from core evens them out.
func emptierCore(load []uint16, core int, allowed *coreMask) (best int, found bool) {
	fewest := int(load[core]) - 1
	for other, ranks := range load {
		if int(ranks) < fewest && allowed.has(other) {
			best, fewest, found = other, int(ranks), true
		}
	}
	return best, found
}
