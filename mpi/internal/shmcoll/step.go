package shmcoll

import (
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/shmseg/arena"
)

// A Group is one rank's end of a communicator's slots. Every member must run the
// same collectives on it, in the same order, and takes every step of each. The
// engine's lock guards it.
//
// Publishing step k says two things: my data for k is ready, and I have finished
// reading for every step before k. So a member may write over its flag and its
// data for k once those that read them have published k+1.
type Group struct {
	table    *Table
	flags    []flag // the table's
	locals   int    // how many ranks that has
	channel  *ch3.Channel
	tasks    *task.Scheduler
	heap     *arena.Heap
	bell     shmseg.Bell
	wakeList *wakeList
	members  []member
	rank     int
	slot     int
	room     int // the most bytes that any member can write in one step
	share    int // see shareOfRoom

	queue                list.List[Run] // the collectives that have begun; only the first takes steps
	held                 bool           // the fast path has begun one that is ahead of them
	heldWhat, heldSerial uint64         // its own, for the Run that resumes it
	closed               bool

	step     uint64  // the last that this rank has published
	released uint64  // its steps up to this one have been read
	readers  []ranks // of each later one, those not yet seen to have read it
	unread   uint64  // the one that last kept this rank from writing
	looks    uint    // at flags that were not up yet

	// Data goes into one half of the slot, step after step, and then into the other.
	half, used int
	at         int       // where the latest is
	lastIn     [2]uint64 // the last step with data in each half

	*workspace
}

// A workspace is for the collective that is taking its steps. It belongs to the slot, so that making a Group allocates less.
type workspace struct {
	current        step
	areas          [2][]byte                      // this member's in the last two steps, where the other answers
	partial, spare []byte                         // for a reduction's results so far
	loans          []loan                         // by member; made on first use
	choosers       map[spec.Kind]*lmt.LoanChooser // likewise
	fence          atomic.Uint32                  // written only to order other accesses
}

type member struct {
	data      []byte
	seen      uint64 // a step that it is known to have published
	proposed  uint64 // the Step of its SlotProposal
	depth     uint32 // a power of two
	local     int32
	firstFlag int32
}

// ranks are count members, evenly spaced. With pairs, they are evenly spaced among the
// leaves of a reduction, whose first pairs leaves have two members and are led by the lower.
type ranks struct{ first, stride, count, pairs int }

func spaced(first, stride, count int) ranks { return ranks{first: first, stride: stride, count: count} }

func only(rank int) ranks { return spaced(rank, 1, 1) }

func (g *Group) everyone() ranks { return spaced(0, 1, len(g.members)) }

func (r *ranks) at(i int) int {
	leaf := r.first + i*r.stride
	return leaf + min(leaf, r.pairs)
}

// from returns r without its first n members.
func (r *ranks) from(n int) ranks {
	return ranks{first: r.first + n*r.stride, stride: r.stride, count: r.count - n, pairs: r.pairs}
}

func (g *Group) flag(m *member, step uint64) *flag {
	return &g.flags[int(m.firstFlag)+int(uint32(step)&(m.depth-1))*g.locals]
}

func (g *Group) status(m *member) *status { return &g.flags[m.firstFlag].status }

func (g *Group) depth() uint64 { return uint64(len(g.readers)) }

func (g *Group) readersOf(step uint64) *ranks { return &g.readers[step&(g.depth()-1)] }

// missing drops from r the members that have published a step, and returns the
// first that has not, or nil. A rank never looks at its own flags: a line that
// another core has read may have moved there.
func (g *Group) missing(r *ranks, step uint64) *member {
	for ; r.count > 0; r.first, r.count = r.first+r.stride, r.count-1 {
		rank := r.at(0)
		m := &g.members[rank]
		if m.seen >= step || rank == g.rank {
			continue
		}
		seen := g.flag(m, step).step.Load() // pairs with the Store in raise
		if seen < step {
			return m
		}
		m.seen = seen
	}
	return nil
}

// waitsFor reports whether a member has yet to publish a step, which its flag has
// just not shown. If so, and this rank is about to sleep, that member will wake it.
func (g *Group) waitsFor(m *member, step uint64) bool {
	return !g.wantsWaking(m) || g.flag(m, step).step.Load() < step
}

// wantsWaking reports whether this rank is about to sleep. If so the member will wake it, and it must look once more.
func (g *Group) wantsWaking(m *member) bool {
	armed := g.bell.Armed()
	if armed {
		g.table.wakeLists[m.local].add(g.table.local)
	}
	return armed
}

// runningElsewhere reports whether a wait for the current step's sources is worth a spin on an
// oversubscribed host. It is if everyone waits for everyone, and those that have not published
// are on other cores: the ranks of this core then have nothing to do either.
func (g *Group) runningElsewhere(readers, sources ranks) bool {
	if readers.count < len(g.members) || sources.count < len(g.members) {
		return false
	}
	for m := g.missing(&sources, g.step); m != nil; m = g.missing(&sources, g.step) {
		if bell := g.table.Bell(int(m.local)); !bell.Apart(&g.bell) {
			return false
		}
		sources.first, sources.count = sources.first+1, sources.count-1
	}
	return true
}

func (g *Group) hasBeenRead(step uint64) bool {
	for {
		m := g.missing(g.readersOf(step), step+1)
		if m == nil || g.waitsFor(m, step+1) {
			g.unread = step
			return m == nil
		}
	}
}

// release reports whether this rank's steps up to last have been read.
func (g *Group) release(last uint64) bool {
	if last <= g.released {
		return true
	}
	// The last comes first. A wait then watches one flag of a reader, and does not take each from it in turn.
	if !g.hasBeenRead(last) {
		return false
	}
	for ; g.released < last; g.released++ {
		if step := g.released + 1; g.readersOf(step).count > 0 && !g.hasBeenRead(step) {
			return false
		}
	}
	return true
}

// reserve returns the next step's flag and n bytes for its data, unless they are still being read.
func (g *Group) reserve(n int) (f *flag, area []byte) {
	step := g.step + 1
	// Once its flags run out it waits for half of them, which spares the next looks.
	if step > g.released+g.depth() && !g.release(step-g.depth()/2) {
		return nil, nil
	}
	own := &g.members[g.rank]
	f = g.flag(own, step)
	if n <= inlineBytes {
		return f, f.inline[:n]
	}
	// The current half has data of a later step than the other's, so this never
	// waits for the readers of the last step, who may be waiting for this one.
	// Turning as soon as it is free keeps the lines in use few.
	if other := 1 - g.half; g.used+n > g.room || g.used > 0 && g.lastIn[other] <= g.released {
		if !g.release(g.lastIn[other]) {
			return nil, nil
		}
		g.half, g.used = other, 0
	}
	at := g.half*g.room + g.used
	g.used, g.lastIn[g.half], g.at = g.used+wholeLines(n), step, at
	return f, own.data[at : at+n]
}

func wholeLines(n int) int { return (n + hw.Line - 1) &^ (hw.Line - 1) }

// publish ends this rank's writing for the step that it has reserved. marks are 0, or lends.
func (g *Group) publish(f *flag, what, sig uint64, size int, marks uint32, readers *ranks) {
	g.step++
	f.what, f.sig, f.at, f.size = what+g.step*perStep, sig, uint32(g.at)|marks, uint32(size)
	g.raise(f)
	*g.readersOf(g.step) = *readers
}

// skip passes over n steps, without waiting for room. Only the flags' numbers
// change, as a slower member may have yet to read the rest.
func (g *Group) skip(n int) {
	depth := len(g.readers)
	g.step += uint64(max(n-depth, 0))
	for range min(n, depth) {
		g.step++
		g.raise(g.flag(&g.members[g.rank], g.step))
	}
}

func (g *Group) raise(f *flag) {
	f.step.Store(g.step)
	if g.wakeList.filled.Load() != 0 { // pairs with the Store in add
		g.table.wake()
	}
}

// area returns the n bytes that a member has written in the current step, where n is at most room.
func (g *Group) area(member, n int) []byte {
	m := &g.members[member]
	f := g.flag(m, g.step)
	if n <= inlineBytes {
		return f.inline[:n]
	}
	return m.data[min(int(f.at&^lends), len(m.data)-n):][:n]
}

// memory returns n bytes of *kept, which it grows if it must.
func memory(kept *[]byte, n int) []byte {
	if len(*kept) < n {
		*kept = make([]byte, wholeLines(n))
	}
	return (*kept)[:n]
}
