// Package window owns one-sided access, in bytes. Package rma gives it types,
// and package am deposits payloads through it.
//
// Each rank's part of a window is its data and a control block, which holds its
// lock (lock.go), its ledger of notes (ledger.go) and the guard of its atomics
// (guard.go). An origin reaches a part in one way for the window's whole life,
// which is what keeps its operations in order. A near part is in the origin's
// address space: its own, or a neighbour's that is allocated or lies in an arena. It is
// read and written in place (access.go, atomic.go, accumulate.go). For a far part
// the origin sends requests (origin.go), and the target's server does to its own
// part what a neighbour would have done (server.go).
package window

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/shmseg"
)

// A Window is one rank's handle on a window. It is safe from any goroutine.
// Offsets and counts are in elements, and slices hold whole elements.
type Window struct {
	// live is nil from the start of Free. A fast path takes no lock: it
	// loads this before, and again after. The second load shows whether the memory
	// was still the window's, and keeps region reachable until then.
	live   atomic.Pointer[state]
	region *shmseg.Region

	id      uint64
	rank    int
	members []int32
	channel *ch3.Channel
}

// state is what an open window has.
type state struct {
	engine *ch3.Engine
	parts  []part // by rank

	handle     *Window
	comm       *core.Comm
	channel    *ch3.Channel
	own        *part
	neighbours []*part // those whose control this rank has mapped, own included
	anyFar     bool    // some part is far
	ownIsFar   bool    // this rank's is, for its neighbours

	helpers sync.WaitGroup // the goroutines that wait for the server, or with a forfeited ticket
	closed  chan struct{}  // closed when Free or OnFinalize has finished

	// Guarded by the engine's lock.
	server *server // nil unless this rank's part is far for some origin
	over   bool    // every rank has left

	mu    sync.Mutex // guards each part's held, the taking of notes, and the end of live
	calls calls      // every call but those of the fast paths
}

// calls counts those under way.
type calls struct {
	count atomic.Int64 // negative once it is closed
	none  chan struct{}
}

// begin must be followed by end, also if it returns false.
func (c *calls) begin() bool { return c.count.Add(1) > 0 }

func (c *calls) end() {
	if c.count.Add(-1) == math.MinInt64 {
		select {
		case c.none <- struct{}{}:
		default:
		}
	}
}

// close refuses new calls, and reports whether some are left. Then none gets a token after the last.
func (c *calls) close() (some bool) { return c.count.Add(math.MinInt64) != math.MinInt64 }

// A part is one rank's share of the window, as this rank sees it.
type part struct {
	length   int           // in elements
	width    int           // of an element, in bytes
	mem      []byte        // if near
	unfenced atomic.Uint32 // this rank has copied to mem since its last Flush
	// fast is set for a near part whose memory is safe to touch after Free. A neighbour's
	// own slice is not: it may be another's by then, so Free must wait for the access.
	fast bool

	window  *state
	control *control       // nil unless it is a neighbour's
	tickets []atomic.Int32 // beside control: how many each rank has for the lock
	line    *announcements // this rank's, in control
	bell    shmseg.Bell

	lane    *lane  // nil if near
	address uint64 // of a far part, if it is on this host

	held [lockModes]int // how many times this rank holds its lock
}

// holds reports whether the part has n elements from at.
func (p *part) holds(at, n int) bool {
	return uint(at) <= uint(p.length) && uint(n) <= uint(p.length-at)
}

// from returns a near part's bytes from an element on.
func (p *part) from(at int) []byte { return p.mem[at*p.width:] }

// mark follows a copy to a near part. Atomics need none: each is a fence itself.
func (p *part) mark() { hw.Release(&p.unfenced, 1) }

// fence returns once this rank's copies to a near part have arrived.
func (p *part) fence() {
	// A goroutine sees its own mark, which follows its data, until that has left
	// its core. So if another has cleared the mark, the data has arrived.
	if p.unfenced.Load() != 0 {
		p.unfenced.And(0) // a full fence, and on AMD EPYC quicker than a Swap
	}
}

// endRead follows a copy from a near part, and an atomic load must follow it. On
// arm64 that load alone would let the copy finish after it, and so after a later
// access. A release of any word holds the copy before the load.
func endRead() {
	var word atomic.Uint32
	hw.Release(&word, 1)
}

var (
	errNoWindow = errs.New(errs.Arg, "the window is nil")
	errFreed    = errs.New(errs.Closed, "the window has been freed, or Finalize has been called")
)

// ID returns a number that every member has for the window, and nothing else in the job has.
func (w *Window) ID() uint64 { return w.id }

// RankOf returns the window's number for a rank of the job, if that is a member.
func (w *Window) RankOf(jobRank int) (int, bool) {
	if uint(jobRank) < uint(len(w.members)) && int(w.members[jobRank]) == jobRank {
		return jobRank, true
	}
	rank := slices.IndexFunc(w.members, func(member int32) bool { return int(member) == jobRank })
	return rank, rank >= 0
}

// Find returns this rank's memory in the window with that ID, if it has not
// been freed. The memory must not be used after Free.
func Find(world *core.World, id uint64) (local []byte, ok bool) {
	s, ok := world.Services().Find(id).(*state)
	if !ok {
		return nil, false
	}
	return s.own.mem, true
}

// Local returns this rank's memory and its length in elements, or nothing after Free.
func (w *Window) Local() ([]byte, int) {
	s, err := w.open()
	if err != nil {
		return nil, 0
	}
	return s.own.mem, s.own.length
}

// Check returns why n elements from at cannot be reached in a rank's part, or
// nil. Its error gives only the cause.
func (w *Window) Check(rank, at, n int) error {
	s, err := w.open()
	if err != nil {
		return err
	}
	return s.check(rank, at, n)
}

func (s *state) check(rank, at, n int) error {
	switch {
	case rank == p2p.ProcNull:
		return nil
	case uint(rank) >= uint(len(s.parts)):
		return errs.New(errs.Arg, "rank %d is not in this window, whose ranks are 0 to %d; use ProcNull for nobody", rank, len(s.parts)-1)
	case !s.parts[rank].holds(at, n):
		return errs.New(errs.Arg, "%d elements at offset %d do not fit in rank %d's window, which has %d", n, at, rank, s.parts[rank].length)
	}
	return s.checkAlive(rank)
}

// open returns the state, or why the window refuses calls.
func (w *Window) open() (*state, error) {
	if w == nil {
		return nil, errNoWindow
	}
	s := w.live.Load()
	if s == nil {
		return nil, errFreed
	}
	if s.engine.Refuses() {
		return nil, s.channel.Err()
	}
	return s, nil
}

// enter starts a call that Free must wait for. Unless it fails, the caller must
// call s.calls.end.
func (w *Window) enter() (*state, error) {
	s, err := w.open()
	if err != nil {
		return nil, err
	}
	if !s.calls.begin() {
		s.calls.end()
		return nil, errFreed
	}
	return s, nil
}

func (s *state) closing() bool { return s.handle.live.Load() == nil }

// reach runs a call on n elements from at of a rank's part, if they exist, and
// names the call in any error. For ProcNull it does nothing.
func (w *Window) reach(call string, rank, at, n int, f func(*state, *part) error) error {
	s, err := w.enter()
	if err == nil {
		defer s.calls.end()
		err = s.check(rank, at, n)
	}
	if err == nil && rank != p2p.ProcNull {
		err = f(s, &s.parts[rank])
	}
	return w.explainAt(call, rank, err)
}

// explain names the call in an error. It keeps nil.
func (w *Window) explain(call string, cause error) error {
	switch {
	case cause == nil:
		return nil
	case w == nil:
		return fmt.Errorf("rma: %s: %w", call, cause)
	}
	return fmt.Errorf("rma: %s: %w (on rank %d)", call, cause, w.rank)
}

func (w *Window) explainAt(call string, rank int, cause error) error {
	if cause == nil {
		return nil
	}
	return w.explain(fmt.Sprintf("%s, target %d", call, rank), cause)
}
