package shmcoll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// A tree combines what the sources have written in the current step.
type tree struct {
	group   *Group
	sources ranks
	op      spec.Op
	own     []byte // this member's operand, which need not be in its area

	// Each area has that many bytes, and the operand is at that offset. In one that is dealt, parts lie that far apart.
	bytes, offset, stride int

	scans, onlyReader bool

	loans  []loan // if some sources have lent their src; own is then at lentAt in this member's
	lentAt int
	summer spec.Summer // set only with loans, if the Op is Sum

	copied []byte // if set, the operands, one after the other
}

// left returns how many of n operands, the lower ones, are combined apart from the rest.
//
// Every reduction in nempi has one order. With p the greatest power of two that is at
// most n, the first n-p pairs of operands are combined, and the p results that are left
// form a balanced tree. In a scan by doubling, the upper operands are the most that a power of two can be.
func (t *tree) left(n int) int {
	if t.scans {
		return n - 1<<(bits.Len(uint(n-1))-1)
	}
	half := 1 << (bits.Len(uint(n)) - 2)
	return half + min(n-2*half, half)
}

// depth is the most results so far that branch needs spare room for.
func (t *tree) depth() int { return bits.Len(uint(t.sources.count - 1)) }

// combine makes t that of x's step, and has its result put in dst.
func (x *Run) combine(t *tree, dst []byte) {
	t.group, t.sources, t.op = x.group, x.sources, x.call.Op
	if x.borrows {
		t.loans, t.lentAt = x.group.loans, cap(x.call.Src.Mem)-cap(t.own)
		if x.call.Predefined == "Sum" {
			t.summer, _ = x.call.Op.(spec.Summer)
		}
	}
	switch {
	case len(dst) == 0:
	case x.phase == phaseCopying:
		x.copies.take(t, dst)
	default:
		t.combine(dst)
	}
}

// combine puts the result in dst, which is not empty, and may be own.
func (t *tree) combine(dst []byte) {
	g, n, sources := t.group, len(dst), &t.sources
	var spare []byte
	if inPlace := &dst[0] == &t.own[0] && sources.first != g.rank; inPlace || sources.count > 2 {
		spare = memory(&g.spare, (t.depth()+1)*n)
		if inPlace {
			hw.Copy(spare, t.own)
			t.own, spare = spare[:n], spare[n:]
		}
	}
	t.branch(dst, spare, 0, sources.count)
}

// branch combines count operands, from first on, into dst.
func (t *tree) branch(dst, spare []byte, first, count int) {
	if count == 2 && t.summer != nil {
		t.sum(dst, first)
		return
	}
	left := 1
	if count > 2 {
		left = t.left(count)
	}
	if left > 1 {
		t.branch(dst, spare, first, left)
	} else if operand, vacate := t.operand(first, len(dst)); vacate {
		hw.Drain(dst, operand)
	} else if &operand[0] != &dst[0] {
		hw.Copy(dst, operand)
	}
	switch op := t.op; count - left {
	case 0:
	case 1:
		operand, vacate := t.operand(first+left, len(dst))
		op.Apply(dst, operand)
		if vacate {
			hw.Vacate(operand)
		}
	default:
		t.branch(spare[:len(dst)], spare[len(dst):], first+left, count-left)
		op.Apply(dst, spare[:len(dst)])
	}
}

// sum is branch for two operands, in one pass as far as it can.
func (t *tree) sum(dst []byte, first int) {
	a, vacateA := t.operand(first, len(dst))
	b, vacateB := t.operand(first+1, len(dst))
	if done := t.summer.SumInto(dst, a, b); done < len(dst) {
		copy(dst[done:], a[done:])
		t.op.Apply(dst[done:], b[done:])
	}
	if vacateA {
		hw.Vacate(a)
	}
	if vacateB {
		hw.Vacate(b)
	}
}

// operand also reports whether its lines are this member's to vacate.
func (t *tree) operand(i, n int) (mem []byte, vacate bool) {
	if t.copied != nil {
		return t.copied[i*n:][:n], false
	}
	g, source := t.group, t.sources.at(i)
	if source == g.rank {
		return t.own, false
	}
	if t.loans != nil && t.loans[source].data != nil {
		return lent(t.loans[source].data[t.lentAt:][:n]), false
	}
	at := t.offset + partIndex(source, g.rank)*t.stride
	return g.area(source, t.bytes)[at : at+n], t.onlyReader && n > vacateBytes
}

// copies are a tree's operands, in memory of its own, for a Run that has left its group.
type copies struct {
	tree  tree
	dst   []byte
	block *scratch.Block
}

func (c *copies) take(t *tree, dst []byte) {
	n, count := len(dst), t.sources.count
	c.block = scratch.Get((count + t.depth()) * n)
	for i := range count {
		operand, _ := t.operand(i, n)
		hw.Copy(c.block.Bytes[i*n:], operand)
	}
	c.tree, c.dst = tree{sources: t.sources, op: t.op, scans: t.scans, copied: c.block.Bytes[:count*n]}, dst
}

func (c *copies) combine() {
	c.tree.branch(c.dst, c.block.Bytes[len(c.tree.copied):], 0, c.tree.sources.count)
}

func (c *copies) drop() {
	if c.block != nil {
		c.block.Put()
		*c = copies{}
	}
}
