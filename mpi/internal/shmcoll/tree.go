package shmcoll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/hw"
)

// An order says how many of n operands, the lower ones, are combined apart from the rest.
type order func(n int) (left int)

// balanced is the one order of every reduction in nempi. With p the greatest power
// of two that is at most n, the first n-p pairs of operands are combined, and the p
// results that are left form a balanced tree.
func balanced(n int) int {
	half := 1 << (bits.Len(uint(n)) - 2)
	return half + min(n-2*half, half)
}

// doubling is the order of a short scan: the upper operands are the most that a power of two can be.
func doubling(n int) int { return n - 1<<(bits.Len(uint(n-1))-1) }

// A tree combines what a Run's sources have written in the current step.
type tree struct {
	x     *Run
	order order
	own   []byte // this member's operand, which need not be in its area

	// Each area has that many bytes, and the operand is at that offset. In one that is dealt, seats lie that far apart.
	bytes, offset, stride int

	onlyReader bool
}

// combine puts the result in dst, which may be own.
func (t *tree) combine(dst []byte) {
	g, n, count := t.x.group, len(dst), int(t.x.sources.count)
	if n == 0 {
		return
	}
	spare := memory(&g.spare, bits.Len(uint(count-1))*n)
	if len(t.own) > 0 && &dst[0] == &t.own[0] && t.x.sources.at(0) != g.rank && count > 1 {
		hw.Copy(spare, t.own)
		t.own, spare = spare[:n], spare[n:]
	}
	t.branch(dst, spare, 0, count)
}

// branch combines count operands, from first on, into dst.
func (t *tree) branch(dst, spare []byte, first, count int) {
	n := len(dst)
	if count == 1 {
		if operand, shared := t.operand(first, n); shared && t.onlyReader && n > hw.Line {
			hw.Drain(dst, operand)
		} else if &operand[0] != &dst[0] {
			hw.Copy(dst, operand)
		}
		return
	}
	left := t.order(count)
	t.branch(dst, spare, first, left)
	if count-left > 1 {
		t.branch(spare[:n], spare[n:], first+left, count-left)
		t.x.call.Op.Apply(dst, spare[:n])
		return
	}
	operand, shared := t.operand(first+left, n)
	t.x.call.Op.Apply(dst, operand)
	if shared && t.onlyReader && n > hw.Line {
		hw.Vacate(operand)
	}
}

func (t *tree) operand(i, n int) (mem []byte, shared bool) {
	g, source := t.x.group, t.x.sources.at(i)
	if source == g.rank {
		return t.own, false
	}
	return g.area(source, t.bytes)[t.offset+seat(source, g.rank)*t.stride:][:n], true
}
