package shmcoll

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/shmseg"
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
	channel  *ch3.Channel
	bell     shmseg.Bell
	wakeList *wakeList
	members  []member
	rank     int
	slot     int
	room     int // the most bytes that any member can write in one step

	queue  list.List[Run] // the collectives that have begun; only the first takes steps
	closed bool

	step     uint64       // the last that this rank has published
	released uint64       // its steps up to this one have been read
	readers  [depth]ranks // of each later one, those not yet seen to have read it
	awaited  ranks        // those that it is waiting for,
	awaiting uint64       // and the step that they must publish

	// Data goes into one half of the slot, step after step, and then into the other.
	half, used int
	at         int       // where the latest is
	lastIn     [2]uint64 // the last step with data in each half

	partial, spare []byte // for a reduction's results so far
}

type member struct {
	data      []byte
	seen      uint64 // a step that it is known to have published
	local     int32
	firstFlag int32
}

// ranks are count members, evenly spaced. With pairs, they are evenly spaced among the
// leaves of a reduction, whose first pairs leaves have two members and are led by the lower.
type ranks struct{ first, stride, count, pairs int32 }

func spaced(first, stride, count int) ranks {
	return ranks{first: int32(first), stride: int32(stride), count: int32(count)}
}

func only(rank int) ranks { return spaced(rank, 1, 1) }

func (g *Group) everyone() ranks { return spaced(0, 1, len(g.members)) }

func (r *ranks) at(i int) int {
	leaf := r.first + int32(i)*r.stride
	return int(leaf + min(leaf, r.pairs))
}

func (g *Group) flag(member int, step uint64) *flag { return g.table.flag(&g.members[member], step) }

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
		seen := g.table.flag(m, step).step.Load() // pairs with the Store in raise
		if seen < step {
			return m
		}
		m.seen = seen
	}
	return nil
}

// arrived reports whether all of r have published a step. If not, and this rank is
// about to sleep, the first that has not will wake it.
func (g *Group) arrived(r *ranks, step uint64) bool {
	for m := g.missing(r, step); m != nil; {
		g.awaited, g.awaiting = *r, step
		if !g.bell.Armed() {
			return false
		}
		g.table.wakeLists[m.local].add(g.table.local)
		asked := m
		if m = g.missing(r, step); m == asked {
			return false
		}
	}
	return true
}

// runningElsewhere reports whether every member that is still awaited is on another core.
func (g *Group) runningElsewhere() bool {
	for r := g.awaited; ; r.first, r.count = r.first+r.stride, r.count-1 {
		m := g.missing(&r, g.awaiting)
		if m == nil {
			return true
		}
		if bell := g.table.Bell(int(m.local)); !bell.Apart(&g.bell) {
			return false
		}
	}
}

// release reports whether this rank's steps up to last have been read.
func (g *Group) release(last uint64) bool {
	for ; g.released < last; g.released++ {
		step := g.released + 1
		readers := &g.readers[step%depth]
		// A reader that is seen to be well on spares the next several looks.
		if ahead := step + depth/2; ahead <= g.step {
			g.missing(readers, ahead)
		}
		if !g.arrived(readers, step+1) {
			return false
		}
	}
	return true
}

// reserve returns the next step's flag and n bytes for its data, unless they are still being read.
func (g *Group) reserve(n int) (f *flag, area []byte) {
	step := g.step + 1
	if step > g.released+depth && !g.release(step-depth) {
		return nil, nil
	}
	own := &g.members[g.rank]
	f = g.table.flag(own, step)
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

// publish ends this rank's writing for the step that it has reserved.
func (g *Group) publish(f *flag, what, sig uint64, size int, readers ranks) {
	g.step++
	g.readers[g.step%depth] = readers
	f.what, f.sig, f.at, f.size = what+g.step*perStep, sig, uint32(g.at), uint32(size)
	g.raise(f)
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
	f := g.table.flag(m, g.step)
	if n <= inlineBytes {
		return f.inline[:n]
	}
	return m.data[min(int(f.at), len(m.data)-n):][:n]
}

// heardEveryone notes that all the members have published the current step, and so have read those before it.
func (g *Group) heardEveryone() { g.released = g.step - 1 }

// memory returns n bytes of *kept, which it grows if it must.
func memory(kept *[]byte, n int) []byte {
	if len(*kept) < n {
		*kept = make([]byte, wholeLines(n))
	}
	return (*kept)[:n]
}
