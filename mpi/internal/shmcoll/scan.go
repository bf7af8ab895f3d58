package shmcoll

import (
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// longScanWidth is how many long operands a member combines in a step. With two it would
// do the least combining, but copy more, as every step's result goes through its slot.
const longScanWidth = 4

// scan multiplies, in each step, the run of ranks that a member's value covers by width, a
// power of two. That gives the bits of doubling. Long data takes those steps for each piece.
type scan struct{ combining }

func (x *Run) chooseScan() bool {
	g, c := x.group, x.call
	size, bytes := len(g.members), len(c.Src.Mem)
	if size > 2 && c.ScansByChain(size) {
		return false
	}
	x.algorithm, x.width = new(scan), flatMembers
	if bytes*min(size, flatMembers) > wholeBytes {
		x.width = longScanWidth
	}
	x.agreeOn(bytes)
	if !x.inPieces(bytes, g.room) {
		return false
	}
	x.levels = 1
	for covered := x.width; covered < size; covered *= x.width {
		x.levels++
	}
	x.steps *= x.levels
	if x.levels == 1 {
		x.lendOperand(leastLoan, 0, 0)
	}
	return true
}

func (x *Run) level() (first, last bool) {
	level := x.index % x.levels
	return level == 0, level == x.levels-1
}

func (*scan) plan(x *Run) {
	g, stride := x.group, 1
	for range x.index % x.levels {
		stride *= x.width
	}
	x.at = x.index / x.levels * x.piece
	x.length = min(x.piece, len(x.call.Src.Mem)-x.at)
	// An exclusive scan's result is the inclusive one of the rank below.
	highest, lowestReader := g.rank, g.rank+stride
	if _, last := x.level(); last && x.call.Kind == spec.Exscan {
		highest, lowestReader = g.rank-1, g.rank+1
	}
	if highest >= 0 {
		count := min(x.width, highest/stride+1)
		x.sources, x.combines = spaced(highest-(count-1)*stride, stride, count), x.length > 0
	}
	if end := min(len(g.members), g.rank+1+(x.width-1)*stride+g.rank-highest); lowestReader < end {
		x.readers, x.bytes = spaced(lowestReader, stride, ceilDiv(end-lowestReader, stride)), x.length
	}
}

func (*scan) write(x *Run, area []byte) {
	first, _ := x.level()
	hw.Copy(area, x.operand(first)[:len(area)])
}

func (*scan) combine(x *Run) {
	first, last := x.level()
	t := tree{scans: true, own: x.operand(first), bytes: x.length, onlyReader: len(x.group.members) == 2}
	if last {
		x.combine(&t, x.call.Dst.Mem[x.at:][:x.length])
	} else {
		x.combine(&t, x.operand(false))
	}
}
