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
	row      []flag       // the table's flags from that step's on
	released uint64       // its steps up to this one have been read
	readers  [depth]ranks // of each later one, those not yet seen to have read it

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
type ranks struct{ first, stride, count, pairs int }

func spaced(first, stride, count int) ranks { return ranks{first: first, stride: stride, count: count} }

func only(rank int) ranks { return spaced(rank, 1, 1) }

func (g *Group) everyone() ranks { return spaced(0, 1, len(g.members)) }

func (r *ranks) at(i int) int {
	leaf := r.first + i*r.stride
	return leaf + min(leaf, r.pairs)
}

// flag returns a member's for the current step.
func (g *Group) flag(m *member) *flag { return &g.row[m.firstFlag] }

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

// waitsFor reports whether a member has yet to publish a step, which its flag has
// just not shown. If so, and this rank is about to sleep, that member will wake it.
func (g *Group) waitsFor(m *member, step uint64) bool {
	if !g.bell.Armed() {
		return true
	}
	g.table.wakeLists[m.local].add(g.table.local)
	return g.table.flag(m, step).step.Load() < step
}

// runningElsewhere reports whether all of r that have not published a step are on other cores.
func (g *Group) runningElsewhere(r ranks, step uint64) bool {
	for m := g.missing(&r, step); m != nil; m = g.missing(&r, step) {
		if bell := g.table.Bell(int(m.local)); !bell.Apart(&g.bell) {
			return false
		}
		r.first, r.count = r.first+r.stride, r.count-1
	}
	return true
}

// release reports whether this rank's steps up to last have been read.
func (g *Group) release(last uint64) bool {
	// Members that are seen to be well on spare the next several looks.
	if everyone, on := g.everyone(), g.step-depth/4; last < on && on < g.step && len(g.members) <= flatMembers && g.missing(&everyone, on) == nil {
		g.released = max(g.released, on-1)
	}
	for g.released < last {
		step := g.released + 1
		if m := g.missing(&g.readers[step%depth], step+1); m == nil {
			g.released = step
		} else if g.waitsFor(m, step+1) {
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
func (g *Group) publish(f *flag, what, sig uint64, size int, readers *ranks) {
	g.step++
	f.what, f.sig, f.at, f.size = what+g.step*perStep, sig, uint32(g.at), uint32(size)
	g.raise(f)
	g.readers[g.step%depth], g.row = *readers, g.table.row(g.step)
	if PF {
		// Owning the next flag's line by the time that it is written saves its readers a round trip.
		hw.PrefetchToWrite(&g.table.flag(&g.members[g.rank], g.step+1).inline[0])
	}
}

var PF = knob("PF", 1) == 1

// skip passes over n steps, without waiting for room. Only the flags' numbers
// change, as a slower member may have yet to read the rest.
func (g *Group) skip(n int) {
	g.step += uint64(max(n-depth, 0))
	for range min(n, depth) {
		g.step++
		g.raise(g.table.flag(&g.members[g.rank], g.step))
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
	f := g.flag(m)
	if n <= inlineBytes {
		return f.inline[:n]
	}
	return m.data[min(int(f.at), len(m.data)-n):][:n]
}

// memory returns n bytes of *kept, which it grows if it must.
func memory(kept *[]byte, n int) []byte {
	if len(*kept) < n {
		*kept = make([]byte, wholeLines(n))
	}
	return (*kept)[:n]
}
