package window

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
)

const (
	// guardLines is how many of a host's ranks can announce atomics on one part
	// without sharing a cache line. Further ranks share.
	guardLines = 32

	// guardSpins is some microseconds, which is longer than Accumulate takes for a heldPiece or a stretch.
	guardSpins = 256
)

// A guard keeps a part's atomic instructions apart from Accumulate's plain loops.
//
// An atomic announces itself, waits until nobody holds the guard, runs, and
// retracts. A plain loop takes the guard, and runs only if nothing is announced.
// Both write before they read, so one always sees the other, and then the loop gives
// way. So atomics never wait for each other, and a loop cannot starve them.
type guard struct {
	holder atomic.Uint32 // its rank in the window, plus one
	// aliased is set, for good, once another window has some of the part's memory. That
	// one's atomics announce themselves to another guard, so no plain loop may run.
	aliased atomic.Bool
	_       [hw.Apart - 8]byte
	lines   [guardLines]announcements
}

// announcements count the atomics under way. The first can retract by a plain
// store, which saves a third of its atomic instructions.
type announcements struct {
	first, others atomic.Uint32
	_             [hw.Apart - 8]byte
}

// An announcement must be retracted.
type announcement struct {
	line  *announcements
	first bool
}

func (p *part) announce() announcement {
	a := announcement{p.line, p.line.first.CompareAndSwap(0, 1)}
	if !a.first {
		p.line.others.Add(1)
	}
	return a
}

func (a announcement) retract() {
	if a.first {
		hw.Release(&a.line.first, 0) // pairs with the Load in quiet
	} else {
		a.line.others.Add(^uint32(0))
	}
}

// tryBegin reports whether an atomic may run at once. If so, p.end must follow it.
func (p *part) tryBegin() bool {
	return p.line.first.CompareAndSwap(0, 1) && (p.control.guard.holder.Load() == 0 || p.end())
}

// end retracts what tryBegin has announced. Its result, false, lets that be inlined.
func (p *part) end() bool {
	hw.Release(&p.line.first, 0)
	return false
}

// tryAtomically runs f's atomics on a near part, unless the guard stays held for long.
func (p *part) tryAtomically(f func()) bool {
	defer p.announce().retract()
	for range guardSpins {
		if p.control.guard.holder.Load() == 0 { // pairs with the Store in unhold
			f()
			return true
		}
		hw.Pause()
	}
	return false
}

// atomically runs f's atomics on a near part, once nobody holds its guard. It takes
// the guard from a holder that has failed, whose elements are each old or new.
func (s *state) atomically(p *part, f func()) error {
	if p.tryAtomically(f) {
		return nil
	}
	defer p.announce().retract()
	holder := &p.control.guard.holder
	err := s.await(p, func() bool {
		h := holder.Load()
		return h == 0 || int(h) <= len(s.parts) && s.failure(int(h-1)) != nil && holder.CompareAndSwap(h, 0)
	}, func() error { return nil })
	if err == nil {
		f()
	}
	return err
}

// tryHold takes a near part's guard, if that and its atomics pause soon. unhold must follow.
func (s *state) tryHold(p *part) bool {
	g := &p.control.guard
	for spins := 0; spins < guardSpins && !g.aliased.Load(); spins++ {
		if g.holder.Load() == 0 && s.quiet(g) && g.holder.CompareAndSwap(0, uint32(s.handle.rank)+1) {
			if s.quiet(g) && !g.aliased.Load() {
				return true
			}
			s.unhold(p)
		}
		hw.Pause()
	}
	return false
}

// unhold is a full fence, so the holder's writes have arrived.
func (s *state) unhold(p *part) {
	p.control.guard.holder.Store(0)
	s.wake(p)
}

// quiet reports whether no atomic is announced.
func (s *state) quiet(g *guard) bool {
	for i := range min(len(s.neighbours), guardLines) {
		if line := &g.lines[i]; line.first.Load()|line.others.Load() != 0 {
			return false
		}
	}
	return true
}

// markAliases ends the plain loops on this rank's part, and on its parts of other windows, where
// they overlap. The window is listed already, so of two that open at once one sees the other.
func (s *state) markAliases() {
	for _, service := range s.comm.World().Services().All() {
		if other, ok := service.(*state); ok && other != s && layout.Overlap(s.own.mem, other.own.mem) {
			s.own.control.guard.aliased.Store(true)
			other.own.control.guard.aliased.Store(true)
			// This outwaits a loop that has begun. It fails only once that window, or the job, has ended.
			_ = other.atomically(other.own, func() {})
		}
	}
}
