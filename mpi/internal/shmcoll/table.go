// Package shmcoll runs the common collectives through shared memory, for a
// communicator whose ranks are all on one host.
//
// Each member has a slot of its own. A collective is one or more steps:
// a member writes its data, publishes the step's number, waits for the numbers
// of those it listens to, and reads their data in place (step.go). So a barrier
// or a small reduction costs one exchange of cache lines, whatever the size, and
// on an oversubscribed host one turn of each rank.
//
// A rank has a fixed table of slots. A communicator that cannot get one on
// every member has no Group, and uses messages.
package shmcoll

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

const (
	// The first slots, of which the world takes one, have room to stream long
	// data. The others serve only what fits in one step.
	wideSlots, wideBytes     = 2, 64 << 10
	narrowSlots, narrowBytes = 30, 2 << 10

	// maxMembers bounds the lines that each member reads in a step. Past it,
	// the logarithmic algorithms over messages do less work.
	maxMembers = 64

	inlineBytes = 40

	flagsPerSlot = 2
)

// A flag is what a member says in one step. Steps use a slot's flags in
// turn, so that one can be written while another is read.
//
//	0   step     the last step published here; it only rises, across communicators too
//	8   what     the collective, its root and length, mixed with the step and the serial
//	16  sig      the kinds of the data
//	24  inline   the data, if it is this short
type flag struct {
	step      atomic.Uint64
	what, sig uint64
	inline    [inlineBytes]byte
	_         [hw.Apart - hw.Line]byte
}

// A shelf is the data of one rank's slots. Only that rank writes it, apart from
// the answers of reduceInShares.
type shelf struct {
	wide   [wideSlots][2 * wideBytes]byte
	narrow [narrowSlots][2 * narrowBytes]byte
}

// A flagRow is one rank's worth of flags, but not that rank's own: the table is
// in order of slot, then local rank. So the flags that a step reads share a page, which
// counts on an oversubscribed host, where every turn starts with a cold TLB.
type flagRow [wideSlots + narrowSlots][flagsPerSlot]flag

func (t *Table) flags(local, slot int) *[flagsPerSlot]flag {
	i := slot*len(t.rows) + local
	return &t.rows[i/len(flagRow{})][i%len(flagRow{})]
}

// A Table hands out one rank's slots. It is safe from any goroutine.
type Table struct {
	place   *job.Place
	segment *shmseg.Segment
	shelves shmseg.Table[shelf]
	rows    shmseg.Table[flagRow]

	mu      sync.Mutex
	taken   [wideSlots + narrowSlots]bool
	closing []*Group // closed here, and perhaps still read by a slower member
}

// NewTable carves the slots out of the segment.
func NewTable(p *job.Place, segment *shmseg.Segment) *Table {
	return &Table{place: p, segment: segment, shelves: shmseg.Carve[shelf](segment), rows: shmseg.Carve[flagRow](segment)}
}

// Bell returns the bell of the rank with that local rank.
func (t *Table) Bell(local int) shmseg.Bell { return t.segment.Bell(local) }

// An Offer is a slot that a rank has set aside for a new communicator. It holds
// no pointers, so the members can exchange theirs. The zero Offer is none.
type Offer struct {
	Slot int64 // plus one
	Step uint64
}

// Offer sets a slot aside, if one is free. The first on every rank is the same,
// so the world needs no exchange. Pass the result to Open or Withdraw.
func (t *Table) Offer() Offer {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closing = slices.DeleteFunc(t.closing, func(b *Group) bool {
		everyone := arrival{members: b.members, step: b.step}
		if !everyone.Holds() {
			return false
		}
		t.taken[b.slot] = false
		return true
	})
	slot := slices.Index(t.taken[:], false)
	if slot < 0 {
		return Offer{}
	}
	t.taken[slot] = true
	o := Offer{Slot: int64(slot + 1)}
	for i := range flagsPerSlot {
		o.Step = max(o.Step, t.flags(t.place.OwnLocalRank(), slot)[i].step.Load())
	}
	return o
}

// Withdraw frees the slot of an offer that no communicator will use.
func (t *Table) Withdraw(o Offer) {
	if o.Slot != 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.taken[o.Slot-1] = false
	}
}

// Open returns the group of the channel with that context, whose member i is rank
// ranks[i] of the job and made offer(i). Where there can be none, it withdraws
// this rank's offer and returns nil, on every member alike.
func (t *Table) Open(channel *ch3.Channel, context uint64, ranks []int32, offer func(member int) Offer) *Group {
	own := offer(channel.Rank())
	if len(ranks) < 2 || len(ranks) > maxMembers {
		t.Withdraw(own)
		return nil
	}
	b := &Group{table: t, channel: channel, rank: channel.Rank(), slot: int(own.Slot - 1), room: wideBytes, members: make([]member, len(ranks))}
	for i, rank := range ranks {
		o := offer(i)
		local, near := t.place.LocalRank(int(rank))
		if !near || o.Slot == 0 {
			t.Withdraw(own)
			return nil
		}
		b.members[i] = t.member(local, int(o.Slot-1))
		b.room = min(b.room, len(b.members[i].data)/2)
		b.step = max(b.step, o.Step)
	}
	b.others = slices.Concat(b.members[:b.rank], b.members[b.rank+1:])
	b.reached, b.serial, b.awaited.own = b.step, context*perContext, &b.members[b.rank].bell
	return b
}

func (t *Table) member(local, slot int) member {
	s := &t.shelves[local]
	m := member{flags: t.flags(local, slot), bell: t.segment.Bell(local)}
	if slot < wideSlots {
		m.data = s.wide[slot][:]
	} else {
		m.data = s.narrow[slot-wideSlots][:]
	}
	return m
}

// Close gives the slot back, once every member has closed. It does not wait: a
// collective in progress goes on to its end.
func (b *Group) Close() {
	switch {
	case b.closed.Swap(true):
	case b.mu.TryLock():
		b.retire()
	default:
		go func() {
			b.mu.Lock()
			b.retire()
		}()
	}
}

// retire tells the others that this rank will read nothing more, and unlocks b.mu.
func (b *Group) retire() {
	defer b.mu.Unlock()
	// Only the number changes: a slower member may have yet to read the rest.
	b.step++
	b.members[b.rank].flags[b.step%flagsPerSlot].step.Store(b.step)
	b.ringAll()
	b.table.mu.Lock()
	defer b.table.mu.Unlock()
	b.table.closing = append(b.table.closing, b)
}
