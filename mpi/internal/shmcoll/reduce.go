package shmcoll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/mpi/internal/spec"
)

const (
	// wholeBytes is the most that each member reads and combines by itself. Past it,
	// sharing out the work repays the second step.
	wholeBytes = 16 << 10

	// rootedBytes is the most that a root does, while the others go on. Past it, it
	// falls behind what they could do together. Between two there is nothing to gain.
	rootedBytes = 512 << 10

	// flatMembers bounds the lines that each member reads in a step of a barrier,
	// a short reduction or a scan. More members work in tiers.
	flatMembers = 64

	// leastShare keeps a share of a long reduction worth the flag that comes with it.
	leastShare = 512
)

func (g *Group) reducesWhole(bytes int) bool {
	return bytes <= g.room && (bytes*len(g.members) <= wholeBytes || !g.Streams())
}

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
			x.algorithm, x.steps = new(tiers), 2
			return true
		}
	case g.reducesWhole(bytes):
		x.algorithm, x.piece = new(whole), bytes
		return true
	case c.Root != spec.Everyone && (size == 2 || bytes*size <= rootedBytes):
		x.algorithm = new(whole)
		x.lendOperand(leastLoan, 0, 0)
		return x.inPieces(bytes, g.room)
	}
	x.algorithm, x.width = new(shares), min(size, g.room/leastShare)
	most := g.room / x.width &^ (hw.Line - 1)
	if size == 2 {
		x.algorithm, most = new(answers), min(g.room, pairPiece)
	}
	most = x.elements(most)
	if !g.Streams() || most == 0 {
		return false
	}
	rounds, unit := ceilDiv(bytes, x.width*most), x.unit(most)
	x.piece, x.steps = ceilDiv(bytes, x.width*rounds*unit)*unit, rounds+1
	x.exchanges = true
	if size > 2 {
		x.lendOperand(leastLoan, 0, 0)
	} else if c.Predefined != "" { // the program's own Op may cost too much to run on both shares
		x.lendOperand(leastCommonLoan, 0, 0)
	}
	return true
}

// commonUnit is a whole number of cache lines, and of most elements. Members that cut
// their data at its multiples may differ in their element, as [3]float64 and float64 do.
const commonUnit = 3 * hw.Line

// unit returns what the pieces of a reduction are multiples of, if they may be n bytes long.
func (x *Run) unit(n int) int {
	if size := x.call.Elem().Size(); n < commonUnit || commonUnit%size != 0 {
		return size
	}
	return commonUnit
}

// elements returns the longest such piece.
func (x *Run) elements(n int) int {
	unit := x.unit(n)
	x.agreeOn(unit)
	return n - n%unit
}

// combining is what the reductions share.
type combining struct{}

func (*combining) hear(x *Run, source int, h heading) error { return x.checkKinds(source, h) }

func (*combining) lentBytes(x *Run, _ int) int { return len(x.call.Src.Mem) }

func (x *Run) checkKinds(source int, h heading) error {
	if h.sig == x.sig {
		return nil
	}
	return spec.Match(source, h.sig, x.call.Elem(), len(x.call.Src.Mem))
}

// whole has every member that gets the result combine all the operands.
type whole struct{ combining }

func (*whole) plan(x *Run) {
	x.planPiece()
	x.length = min(x.piece, len(x.call.Src.Mem)-x.at)
	x.combines = x.sources.count > 0 && x.length > 0
	if x.readers.count > 0 {
		x.bytes = x.length
	}
}

func (*whole) write(x *Run, area []byte) { hw.Copy(area, x.call.Src.Mem[x.at:][:len(area)]) }

func (*whole) combine(x *Run) {
	c := x.call
	t := tree{own: c.Src.Mem[x.at:][:x.length], bytes: x.length, onlyReader: c.Root != spec.Everyone || len(x.group.members) == 2}
	x.combine(&t, c.Dst.Mem[x.at:][:x.length])
}

// tiers cuts the tree of a short reduction into blocks of width leaves. In the first
// step each block's lowest member combines the block, and in the second the blocks' results meet.
type tiers struct{ combining }

func (*tiers) plan(x *Run) {
	g, c := x.group, x.call
	leaves := 1 << (bits.Len(uint(len(g.members))) - 1)
	leaders := spaced(0, x.width, leaves/x.width)
	leaders.pairs = len(g.members) - leaves
	block := max(g.rank/2, g.rank-leaders.pairs) / x.width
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
	if x.index == 1 && c.GetsResult(g.rank) {
		x.sources, x.relayed = leaders, true
	}
	x.combines = x.sources.count > 0 && x.length > 0
	if x.readers.count > 0 {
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

func (*tiers) write(x *Run, area []byte) { hw.Copy(area, x.operand(x.index == 0)[:len(area)]) }

func (*tiers) combine(x *Run) {
	t := tree{own: x.operand(x.index == 0), bytes: x.length}
	if x.index == 0 {
		x.combine(&t, x.operand(false))
	} else {
		x.combine(&t, x.call.Dst.Mem)
	}
}

// shares streams long data in rounds, each split into a share for every one of the
// first width members to combine. In one step a member writes the others' shares of
// a round and, in the place of its own, its result for the round before.
type shares struct{ combining }

func (x *Run) shareOf(mem []byte, round, member int) []byte {
	return cut(mem, (round*x.width+member)*x.piece, x.piece)
}

// result returns where this member's result for a round goes.
func (x *Run) result(round int) []byte {
	g, c := x.group, x.call
	if c.GetsResult(g.rank) {
		return x.shareOf(c.Dst.Mem, round, g.rank)
	}
	return memory(&g.partial, len(x.shareOf(c.Src.Mem, round, g.rank)))
}

func (*shares) plan(x *Run) {
	g := x.group
	x.length = wholeLines(x.piece)
	x.bytes, x.readers = x.width*x.length, spaced(0, 1, x.width)
	if g.rank < x.width {
		x.readers, x.combines = g.everyone(), x.index+1 < x.steps
	}
	x.sources = x.readers
}

func (*shares) write(x *Run, area []byte) {
	for i := range x.width {
		if i != x.group.rank && x.loan == 0 {
			hw.Copy(area[i*x.length:], x.shareOf(x.call.Src.Mem, x.index, i))
		} else if i == x.group.rank && x.index > 0 {
			hw.Copy(area[i*x.length:], x.result(x.index-1))
		}
	}
}

func (*shares) hear(x *Run, source int, h heading) error {
	g, c := x.group, x.call
	if source < x.width && x.index > 0 && c.GetsResult(g.rank) {
		to := x.shareOf(c.Dst.Mem, x.index-1, source)
		hw.Copy(to, g.area(source, x.bytes)[source*x.length:][:len(to)])
	}
	return x.checkKinds(source, h)
}

func (*shares) combine(x *Run) {
	me := x.group.rank
	t := tree{own: x.shareOf(x.call.Src.Mem, x.index, me), bytes: x.bytes, offset: me * x.length, onlyReader: true}
	x.combine(&t, x.result(x.index))
}

func (x *Run) chooseReduceScatter() bool {
	x.algorithm, x.longestPart = new(scattered), x.longest(&x.call.Src)
	x.agreeOn(x.longestPart)
	x.lendOperand(leastLoan, x.call.Src.Offset(x.group.rank), x.call.Src.Offset(x.group.rank+1))
	return x.inPieces(x.longestPart, x.group.share)
}

// scattered deals the operands as Alltoall would, and each member combines those that it gets.
type scattered struct{ combining }

func (*scattered) write(x *Run, area []byte) { x.deal(area) }

func (*scattered) plan(x *Run) {
	x.planPiece()
	x.planDealing(x.longestPart)
	x.combines = x.at < len(x.call.Dst.Mem)
}

func (*scattered) combine(x *Run) {
	c, stride := x.call, strideFor(x.length)
	t := tree{own: cut(c.Src.Part(x.group.rank), x.at, x.length), bytes: x.bytes, stride: stride, onlyReader: true}
	x.combine(&t, cut(c.Dst.Mem, x.at, x.length))
}
