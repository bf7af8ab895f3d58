// Package shmcoll runs collectives through shared memory, for a communicator
// whose ranks are all on one host.
//
// Each member has a slot of its own (table.go). A collective is one or more steps:
// a member writes its data, publishes the step's number, waits for the numbers
// of those it listens to, and reads their data in place (step.go). So a barrier
// or a small reduction costs one exchange of cache lines, and on an oversubscribed
// host one turn of each rank. A Run takes a collective through its steps
// (run.go), and an algorithm says what each one holds (move.go, reduce.go, pair.go, scan.go).
// A short blocking one needs no Run (fast.go). A long slice in an arena is read
// where it lies (loan.go). A wait ends if its member is absent (absent.go).
//
// A rank has a fixed table of slots. A communicator that cannot get one on
// every member has no Group, and uses messages.
package shmcoll

import (
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/task"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/shmseg/arena"
)

const (
	// The first slots, of which the world takes the widest, have room to stream long
	// data. The others serve only what fits in one step. Together they fill what the
	// segment has left.
	worldBytes               = 64 << 10
	wideSlots, wideBytes     = 4, 16 << 10
	narrowSlots, narrowBytes = 27, 2 << 10
	slots                    = 1 + wideSlots + narrowSlots

	inlineBytes = 32

	// A slot's depth is how many steps its member may be ahead of those that read it.
	// On an oversubscribed host, that many rooted collectives take one turn of each rank.
	worldDepth, wideDepth, narrowDepth = 64, 32, 8
)

// A flag is what a member says in one step. Only that member writes it. Steps use
// a slot's flags in turn, so that some can be written while others are read.
//
//	0   step     the last step published here; it only rises, across communicators too
//	8   what     the collective, its root and length, mixed with the step and the serial
//	16  sig      the kinds of the data
//	24  at       where the data is in the slot, unless it is inline; its top bit says that there is a loan
//	28  size     a length that only the writer knows, in a v form
//	32  inline   the data, if it is this short
//	64  loan     what the member lends, in a collective's first step
//	72  status   in a slot's first flag, what holds for the whole slot
type flag struct {
	step      atomic.Uint64
	what, sig uint64
	at, size  uint32
	inline    [inlineBytes]byte
	loan      arena.Ref
	status
}

// A heading is what a flag says of the data.
type heading struct {
	sig  layout.Sig
	size int
}

func (f *flag) heading() heading { return heading{layout.Sig(f.sig), int(f.size)} }

// A status is what a member says of its slot, apart from any one step. Only that member writes it.
type status struct {
	// left is above the Step of every SlotProposal of the slot that the member has finished with.
	left atomic.Uint64
	// returned is a step of the last collective whose loans the member has finished reading.
	returned atomic.Uint64
	// recalled is the first step of the last collective whose loan it has taken back from its readers.
	recalled atomic.Uint64
	_        [hw.Apart - hw.Line - 32]byte
}

// A slotData is the data of one rank's slots, each in two halves. Only that rank
// publishes there, but a reader that is the only one may write over what it has read.
type slotData struct {
	world  [2 * worldBytes]byte
	wide   [wideSlots][2 * wideBytes]byte
	narrow [narrowSlots][2 * narrowBytes]byte
}

// A flagRow is one rank's worth of flags, but not that rank's own: the table is in
// order of slot, then step, then local rank. So the flags that a step reads share a
// page, which counts on an oversubscribed host, where every turn starts with a cold TLB.
type flagRow [worldDepth + wideSlots*wideDepth + narrowSlots*narrowDepth]flag

// A wakeList has the ranks that sleep until its own rank next publishes a step.
// They add themselves, and it takes them out.
type wakeList struct {
	filled  atomic.Uint32
	notices atomic.Uint32 // the rank's counter for its scheduler, in a line that each step reads anyway
	_       [hw.Apart - 8]byte
	ranks   [job.MaxNeighbours / 64]atomic.Uint64 // a bit for each local rank
}

// add is for a rank whose bell is armed, and which will look at the flag once more.
// Both sides write before they read, so one of them always sees the other.
func (w *wakeList) add(local int) {
	w.ranks[local/64].Or(1 << (local % 64))
	w.filled.Store(1)
}

// wake rings those that are on this rank's list, after it has published.
func (t *Table) wake() {
	w := &t.wakeLists[t.local]
	w.filled.Store(0)
	for i := range (len(t.wakeLists) + 63) / 64 {
		for word := w.ranks[i].Swap(0); word != 0; word &= word - 1 {
			bell := t.segment.Bell(i*64 + bits.TrailingZeros64(word))
			bell.Ring()
		}
	}
}

// A Table hands out one rank's slots. It is safe from any goroutine.
type Table struct {
	place     *job.Place
	local     int
	segment   *shmseg.Segment
	tasks     *task.Scheduler
	slotData  shmseg.Table[slotData]
	flags     []flag
	wakeLists shmseg.Table[wakeList]

	// For each slot's next Group, so that making one allocates less.
	readers    [slots][]ranks
	workspaces [slots]workspace

	mu        sync.Mutex
	taken     [slots]bool
	lastSteps [slots]uint64 // no flag of each has a higher one
	closing   []*Group      // closed here, and perhaps still read by a slower member
}

// NewTable carves the slots out of the segment.
func NewTable(p *job.Place, segment *shmseg.Segment, tasks *task.Scheduler) *Table {
	t := &Table{place: p, local: p.OwnLocalRank(), segment: segment, tasks: tasks, slotData: shmseg.Carve[slotData](segment)}
	t.flags = layout.Elements[flag](layout.Bytes(shmseg.Carve[flagRow](segment)))
	t.wakeLists = shmseg.Carve[wakeList](segment)
	tasks.CountNotices(p.Rank, func(rank int) *atomic.Uint32 {
		if local, near := p.LocalRank(rank); near {
			return &t.wakeLists[local].notices
		}
		return nil
	})
	return t
}

// Bell returns the bell of the rank with that local rank.
func (t *Table) Bell(local int) shmseg.Bell { return t.segment.Bell(local) }

func (t *Table) member(local, slot int) member {
	m, s := member{local: int32(local)}, &t.slotData[local]
	var before int // flags of each rank, in the earlier slots
	switch wide, narrow := slot-1, slot-1-wideSlots; {
	case slot == 0:
		m.data, m.depth = s.world[:], worldDepth
	case narrow < 0:
		m.data, m.depth, before = s.wide[wide][:], wideDepth, worldDepth+wide*wideDepth
	default:
		m.data, m.depth, before = s.narrow[narrow][:], narrowDepth, worldDepth+wideSlots*wideDepth+narrow*narrowDepth
	}
	m.firstFlag = int32(before*len(t.slotData) + local)
	return m
}

// A SlotProposal is a slot that a rank has set aside for a new communicator. It holds
// no pointers, so the members can exchange theirs. The zero SlotProposal is none.
type SlotProposal struct {
	Slot int64 // plus one
	Step uint64
}

// Propose sets a slot aside, if one is free. The first on every rank is the same,
// so the world needs no exchange. Pass the result to Open or Withdraw.
func (t *Table) Propose() SlotProposal {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closing = slices.DeleteFunc(t.closing, func(g *Group) bool {
		t.taken[g.slot] = !g.othersHaveLeft()
		return !t.taken[g.slot]
	})
	slot := slices.Index(t.taken[:], false)
	if slot < 0 {
		return SlotProposal{}
	}
	t.taken[slot] = true
	return SlotProposal{Slot: int64(slot + 1), Step: t.lastSteps[slot]}
}

// Withdraw frees the slot of a proposal that this rank will not use. A member that has made
// the communicator all the same finds that this one has left it, and reads none of its data.
func (t *Table) Withdraw(o SlotProposal) {
	if o.Slot != 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.taken[o.Slot-1] = false
		own := t.member(t.local, int(o.Slot-1))
		t.leave(int(o.Slot-1), &own, o.Step)
	}
}

// leave says that this rank has finished with a slot, whose steps have reached last. The caller holds mu.
func (t *Table) leave(slot int, own *member, last uint64) {
	t.lastSteps[slot] = last + 1
	t.flags[own.firstFlag].left.Store(last + 1)
	if t.wakeLists[t.local].filled.Load() != 0 { // pairs with the Store in add
		t.wake()
	}
}

// Open returns the group of a channel, whose member i made proposal(i). Where there
// can be none, it withdraws this rank's proposal and returns nil, on every member alike.
func (t *Table) Open(channel *ch3.Channel, proposal func(member int) SlotProposal) *Group {
	own, members := proposal(channel.Rank()), channel.Members()
	for i, rank := range members {
		if _, near := t.place.LocalRank(int(rank)); len(members) < 2 || !near || proposal(i).Slot == 0 {
			t.Withdraw(own)
			return nil
		}
	}
	g := &Group{
		table: t, flags: t.flags, locals: len(t.slotData), channel: channel, bell: t.Bell(t.local), wakeList: &t.wakeLists[t.local],
		heap: channel.Engine().Heap(), tasks: t.tasks, rank: channel.Rank(), slot: int(own.Slot - 1), room: worldBytes, members: make([]member, len(members)),
	}
	for i, rank := range members {
		o := proposal(i)
		local, _ := t.place.LocalRank(int(rank))
		g.members[i] = t.member(local, int(o.Slot-1))
		g.members[i].proposed = o.Step
		g.room = min(g.room, len(g.members[i].data)/2)
		g.step = max(g.step, o.Step)
	}
	kept := &t.readers[g.slot]
	*kept = append((*kept)[:0], make([]ranks, g.members[g.rank].depth)...)
	g.share, g.released, g.readers = g.shareOfRoom(), g.step, *kept
	g.workspace = &t.workspaces[g.slot]
	*g.workspace = workspace{}
	return g
}

// Close gives the slot back, once every member has closed. It does not wait: the
// collectives that have begun go on to their ends. No more may begin.
func (g *Group) Close() {
	g.tasks.Lock()
	defer g.tasks.Unlock()
	g.closed = true
	g.retireIfIdle()
}

// retireIfIdle tells the others, once it is so, that this rank will read nothing more.
func (g *Group) retireIfIdle() {
	if !g.closed || g.held || !g.queue.Empty() {
		return
	}
	t := g.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closing = append(t.closing, g)
	t.leave(g.slot, &g.members[g.rank], g.step)
}
