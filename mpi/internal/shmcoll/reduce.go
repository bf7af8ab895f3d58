package shmcoll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/mpi/internal/spec"
)

var (
	// wholeBytes is the most that a member reads and combines by itself. Past it,
	// sharing out the work repays the second step.
	wholeBytes = knob("WB", 16<<10)
	pairShare  = knob("PS", 32<<10)
)

const (
	// flatMembers bounds the lines that each member reads in a step of a barrier,
	// a short reduction or a scan. More members work in tiers.
	flatMembers = 64

	// leastShare keeps a share of a long reduction worth the flag that comes with it.
	leastShare = 512
)

// A barrier is a reduction of nothing.
func (x *Run) chooseReduction() bool {
	g, c := x.group, x.call
	size, bytes := len(g.members), len(c.Src.Mem)
	x.agreeOn(bytes)
	switch {
	case size > flatMembers:
		// As many blocks as each has leaves, or half as many.
		x.width = 1 << (bits.Len(uint(size)) / 2)
		if bytes <= g.room && (bytes*x.width <= wholeBytes || !g.Streams()) {
			x.algorithm, x.steps = tiers{}, 2
			return true
		}
	case bytes <= g.room && (bytes*size <= wholeBytes || !g.Streams()):
		x.algorithm, x.piece = whole{}, bytes
		return true
	case size == 2 && c.Root != spec.Everyone:
		x.algorithm = whole{}
		return x.inPieces(bytes, x.elements(min(g.room, pairPiece)))
	}
	x.algorithm, x.width = shares{}, min(size, g.room/leastShare)
	most := x.elements(g.room / x.width &^ (hw.Line - 1))
	if size == 2 {
		x.algorithm, most = answers{}, x.elements(min(g.room, pairShare))
	}
	if !g.Streams() || most == 0 {
		return false
	}
	rounds, elemSize := ceilDiv(bytes, x.width*most), c.Elem().Size()
	x.piece, x.steps = ceilDiv(bytes/elemSize, x.width*rounds)*elemSize, rounds+1
	return true
}

// elements returns the length of the whole elements in n bytes. Members whose elements differ would cut other pieces.
func (x *Run) elements(n int) int {
	size := x.call.Elem().Size()
	x.agreeOn(size)
	return n - n%size
}

// whole has every member that gets the result combine all the operands.
type whole struct{}

func (whole) plan(x *Run) {
	g, c := x.group, x.call
	x.at = x.index * x.piece
	x.length = min(x.piece, len(c.Src.Mem)-x.at)
	if c.Listens(g.rank) {
		x.sources, x.combines = g.everyone(), x.length > 0
	}
	if c.Root == spec.Everyone {
		x.readers, x.bytes = g.everyone(), x.length
	} else if c.Root != g.rank {
		x.readers, x.bytes = only(c.Root), x.length
	}
}

func (whole) write(x *Run, area []byte) { hw.Copy(area, x.call.Src.Mem[x.at:][:len(area)]) }

func (whole) read(x *Run) error {
	if c := x.call; x.combines {
		t := tree{x: x, order: balanced, own: c.Src.Mem[x.at:][:x.length], bytes: x.length}
		t.onlyReader = c.Root != spec.Everyone || len(x.group.members) == 2
		t.combine(c.Dst.Mem[x.at:][:x.length])
	}
	return nil
}

// tiers cuts the tree of a short reduction into blocks of width leaves. In the first
// step each block's lowest member combines the block, and in the second the blocks' results meet.
type tiers struct{}

func (tiers) plan(x *Run) {
	g, c := x.group, x.call
	leaves := 1 << (bits.Len(uint(len(g.members))) - 1)
	leaders := spaced(0, x.width, leaves/x.width)
	leaders.pairs = int32(len(g.members) - leaves)
	block := max(g.rank/2, g.rank-int(leaders.pairs)) / x.width
	leader := leaders.at(block)
	x.length = len(c.Src.Mem)
	switch {
	case x.index == 0 && g.rank == leader:
		x.sources = spaced(leader, 1, leaders.at(block+1)-leader)
	case x.index == 0:
		x.readers = only(leader)
	case g.rank == leader && c.Root == spec.Everyone:
		x.readers = g.everyone()
	case g.rank == leader:
		x.readers = only(c.Root)
	}
	if x.index == 1 && c.Listens(g.rank) {
		x.sources = leaders
	}
	if x.combines = x.sources.count > 0 && x.length > 0; x.readers.count > 0 {
		x.bytes = x.length
	}
}

// operand returns what this member has to combine: its own in the first step, and then its result so far.
func (x *Run) operand(first bool) []byte {
	if first {
		return x.call.Src.Mem[x.at:][:x.length]
	}
	return memory(&x.group.partial, x.length)
}

func (tiers) write(x *Run, area []byte) { hw.Copy(area, x.operand(x.index == 0)[:len(area)]) }

func (tiers) read(x *Run) error {
	g := x.group
	t := tree{x: x, order: balanced, own: x.operand(x.index == 0), bytes: x.length}
	switch {
	case x.sources.count == 0:
	case x.index == 0:
		t.combine(x.operand(false))
	default:
		t.combine(x.call.Dst.Mem)
		// Each leader has heard its block, so every member has finished with the steps before these two.
		g.released = max(g.released, g.step-2)
	}
	return nil
}

// shares streams long data in rounds, each split into a share for every one of the
// first width members to combine. In one step a member writes the others' shares of
// a round and, in the place of its own, its result for the round before.
type shares struct{}

func (x *Run) shareOf(mem []byte, round, member int) []byte {
	return cut(mem, (round*x.width+member)*x.piece, x.piece)
}

// result returns where this member's result for a round goes.
func (x *Run) result(round int) []byte {
	g, c := x.group, x.call
	if c.Listens(g.rank) {
		return x.shareOf(c.Dst.Mem, round, g.rank)
	}
	return memory(&g.partial, len(x.shareOf(c.Src.Mem, round, g.rank)))
}

func (shares) plan(x *Run) {
	g := x.group
	x.length = wholeLines(x.piece)
	x.bytes, x.readers = x.width*x.length, spaced(0, 1, x.width)
	if g.rank < x.width {
		x.readers, x.combines = g.everyone(), x.index+1 < x.steps
	}
	x.sources = x.readers
}

func (shares) write(x *Run, area []byte) {
	for i := range x.width {
		if i != x.group.rank {
			hw.Copy(area[i*x.length:], x.shareOf(x.call.Src.Mem, x.index, i))
		} else if x.index > 0 {
			hw.Copy(area[i*x.length:], x.result(x.index-1))
		}
	}
}

func (shares) read(x *Run) error {
	g, c := x.group, x.call
	for i := 0; i < x.width && x.index > 0 && c.Listens(g.rank); i++ {
		if to := x.shareOf(c.Dst.Mem, x.index-1, i); i != g.rank {
			hw.Copy(to, g.area(i, x.bytes)[i*x.length:][:len(to)])
		}
	}
	if x.combines {
		t := tree{x: x, order: balanced, own: x.shareOf(c.Src.Mem, x.index, g.rank), bytes: x.bytes, offset: g.rank * x.length, onlyReader: vacateShares}
		t.combine(x.result(x.index))
	}
	return nil
}

var vacateShares = knob("VS", 1) == 1

// answers is shares for an Allreduce of two. Each writes its result over the share
// that it has just read, in the other's area. So each writes only lines that are
// already in its cache, and half as many cross between the cores.
type answers struct{}

func (answers) plan(x *Run) {
	x.readers, x.sources = x.group.everyone(), x.group.everyone()
	x.bytes, x.combines = x.piece, x.index+1 < x.steps
}

func (answers) write(x *Run, area []byte) {
	hw.Copy(area, x.shareOf(x.call.Src.Mem, x.index, 1-x.group.rank))
	x.areas[x.index%2] = area
}

func (answers) read(x *Run) error {
	g, c := x.group, x.call
	if x.index > 0 {
		to := x.shareOf(c.Dst.Mem, x.index-1, 1-g.rank)
		hw.Copy(to, x.areas[(x.index-1)%2][:len(to)])
	}
	dst, own := x.shareOf(c.Dst.Mem, x.index, g.rank), x.shareOf(c.Src.Mem, x.index, g.rank)
	theirs := g.area(1-g.rank, x.bytes)[:len(dst)]
	switch {
	case len(dst) == 0:
	case g.rank == 1:
		c.Op.Apply(theirs, own)
		hw.Copy(dst, theirs)
	default:
		if &dst[0] != &own[0] {
			hw.Copy(dst, own)
		}
		c.Op.Apply(dst, theirs)
		hw.Copy(theirs, dst)
	}
	return nil
}

func (x *Run) chooseReduceScatter() bool {
	x.algorithm, x.width = scattered{}, x.longest(&x.call.Src)
	x.agreeOn(x.width)
	piece := x.share()
	if len(x.group.members) == 2 {
		piece = min(piece, pairPiece)
	}
	if x.width > piece {
		piece = x.elements(piece)
	}
	return x.inPieces(x.width, piece)
}

// scattered deals the operands as Alltoall would, and each member combines those that it gets.
type scattered struct{ dealt }

func (scattered) plan(x *Run) {
	x.planMove()
	x.planDealing(x.width)
	x.combines = x.at < len(x.call.Dst.Mem)
}

func (scattered) read(x *Run) error {
	c, stride := x.call, strideFor(x.length)
	t := tree{x: x, order: balanced, own: cut(c.Src.Part(x.group.rank), x.at, x.length), bytes: x.bytes, stride: stride, onlyReader: true}
	t.combine(cut(c.Dst.Mem, x.at, x.length))
	return nil
}
