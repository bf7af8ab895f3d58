package shmcoll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/scratch"
)

// A tree combines what a Run's sources have written in the current step.
type tree struct {
	x   *Run
	own []byte // this member's operand, which need not be in its area

	// Each area has that many bytes, and the operand is at that offset. In one that is dealt, seats lie that far apart.
	bytes, offset, stride int

	scans, onlyReader bool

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
func (t *tree) depth() int { return bits.Len(uint(t.x.sources.count - 1)) }

// combine puts the result in dst, which may be own.
func (t *tree) combine(dst []byte) {
	g, n, sources := t.x.group, len(dst), &t.x.sources
	if n == 0 {
		return
	}
	if t.x.phase == phaseCopying {
		t.x.copies.take(t, dst)
		return
	}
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
	switch op := t.x.call.Op; count - left {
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

// operand also reports whether its lines are this member's to vacate.
func (t *tree) operand(i, n int) (mem []byte, vacate bool) {
	if t.copied != nil {
		return t.copied[i*n:][:n], false
	}
	g, source := t.x.group, t.x.sources.at(i)
	if source == g.rank {
		return t.own, false
	}
	at := t.offset + seat(source, g.rank)*t.stride
	return g.area(source, t.bytes)[at : at+n], t.onlyReader && n > hw.Line
}

// copies are a tree's operands, in memory of its own, for a Run that has left its group.
type copies struct {
	tree  tree
	dst   []byte
	block *scratch.Block
}

func (c *copies) take(t *tree, dst []byte) {
	n, count := len(dst), t.x.sources.count
	c.block = scratch.Get((count + t.depth()) * n)
	for i := range count {
		operand, _ := t.operand(i, n)
		hw.Copy(c.block.Bytes[i*n:], operand)
	}
	c.tree, c.dst = tree{x: t.x, scans: t.scans, copied: c.block.Bytes[:count*n]}, dst
}

func (c *copies) combine() {
	c.tree.branch(c.dst, c.block.Bytes[len(c.tree.copied):], 0, c.tree.x.sources.count)
}

func (c *copies) drop() {
	if c.block != nil {
		c.block.Put()
		*c = copies{}
	}
}
