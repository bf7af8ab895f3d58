package coll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// halvingBytes is the length from which moving and combining each byte once
// repays twice the steps. Below it, a whole operand is one eager message.
const halvingBytes = 16 << 10

// A reduction is one rank's share of combining in the order of shared-memory group.Reduce: the
// first ranks fold in pairs, which leaves a power of two of leaves, and those
// combine with the leaf at distance 1, then 2, then 4.
type reduction struct {
	round
	leaves, pairs int
	root, leaf    int

	// value is this rank's result so far. Unless it is work, it is the
	// program's src, which must not be written.
	value, work, spare []byte
	owned              bool
	borrowed           [2]*scratch.Block
}

// newReduction works in dst, if that is not empty. The caller must call end.
func newReduction(r *round, dst, src []byte, root int) reduction {
	x := reduction{round: *r, leaves: 1 << (bits.Len(uint(r.size)) - 1), root: root, value: src, work: dst}
	x.pairs, x.owned = r.size-x.leaves, layout.Overlap(dst, src)
	x.leaf = x.leafOf(r.me)
	return x
}

// end returns the scratch, and the error.
func (x *reduction) end() error {
	for _, block := range x.borrowed {
		if block != nil {
			block.Put()
		}
	}
	return x.err
}

// borrow waits until the first operand comes, as many ranks only send.
func (x *reduction) borrow() {
	if x.borrowed[0] != nil {
		return
	}
	x.borrowed[0] = scratch.Get(len(x.value))
	x.spare = x.borrowed[0].Bytes
	if len(x.work) == 0 {
		x.borrowed[1] = scratch.Get(len(x.value))
		x.work = x.borrowed[1].Bytes
	}
}

func (x *reduction) leafOf(rank int) int { return max(rank/2, rank-x.pairs) }

func (x *reduction) firstOf(leaf int) int { return leaf + min(leaf, x.pairs) }

// holder returns the rank that acts for a leaf: the root, or else the lower one.
func (x *reduction) holder(leaf int) int {
	if x.root != Everyone && x.leafOf(x.root) == leaf {
		return x.root
	}
	return x.firstOf(leaf)
}

// mate returns the other rank of this one's leaf.
func (x *reduction) mate() int {
	if x.leaf < x.pairs {
		return x.me ^ 1
	}
	return nobody
}

// absorb combines bytes lo to hi of the value with those that a peer sends,
// while it sends give to a rank. Only those bytes stay meaningful.
func absorb[T any](x *reduction, op func(dst, src []T), peer, lo, hi int, give []byte, to int) {
	x.borrow()
	left, right := x.work[lo:hi], x.spare[lo:hi]
	switch {
	case x.me < peer:
		x.exchange(right, peer, give, to)
		place(left, x.value[lo:hi])
	case x.owned:
		left, right = right, left
		x.work, x.spare = x.spare, x.work
		x.exchange(left, peer, give, to)
	default:
		right = x.value[lo:hi]
		x.exchange(left, peer, give, to)
	}
	x.value, x.owned = x.work, true
	apply(&x.round, op, left, right)
}

func apply[T any](r *round, op func(dst, src []T), dst, src []byte) {
	if r.err == nil && len(dst) > 0 {
		op(layout.Elements[T](dst), layout.Elements[T](src))
	}
}

// fold combines the two ranks of a leaf, and reports whether this one holds it.
func fold[T any](x *reduction, op func(dst, src []T)) bool {
	if x.holder(x.leaf) != x.me {
		x.send(x.value, x.mate())
		return false
	}
	if x.mate() != nobody {
		absorb(x, op, x.mate(), 0, len(x.value), nil, nobody)
	}
	return true
}

func reduce[T any](r *round, dst, src []byte, op func(dst, src []T), root int) {
	x := newReduction(r, dst, src, root)
	// With two leaves and one root, halving only adds a message.
	if len(src) > halvingBytes && (root == Everyone || x.leaves > 2) {
		reduceByHalving(&x, dst, op)
	} else {
		reduceWhole(&x, dst, op)
	}
	r.fail(x.end())
}

// reduceWhole is recursive doubling for Everyone, and a binomial tree for one root.
func reduceWhole[T any](x *reduction, dst []byte, op func(dst, src []T)) {
	if !fold(x, op) {
		x.unfold(dst)
		return
	}
	for distance := 1; distance < x.leaves; distance *= 2 {
		peer := x.holder(x.leaf ^ distance)
		switch {
		case x.root == Everyone:
			absorb(x, op, peer, 0, len(x.value), x.value, peer)
		case x.nearerRoot(distance):
			absorb(x, op, peer, 0, len(x.value), nil, nobody)
		default:
			x.send(x.value, peer)
			return
		}
	}
	if x.err == nil {
		place(dst, x.value)
	}
	x.unfold(dst)
}

// nearerRoot reports whether this leaf, and not the one at that distance, is on the root's side.
func (x *reduction) nearerRoot(distance int) bool { return (x.leaf^x.leafOf(x.root))&distance == 0 }

// unfold passes a result that is for Everyone from a leaf's holder to its mate.
func (x *reduction) unfold(dst []byte) {
	switch {
	case x.root != Everyone:
	case x.holder(x.leaf) == x.me:
		x.send(dst, x.mate())
	default:
		x.receive(dst, x.mate())
	}
}

// halve cuts the value into a piece for each leaf, where piece i starts at byte
// cut(i). It leaves this rank with the result for one, whose number it returns.
func halve[T any](x *reduction, op func(dst, src []T), cut func(piece int) int) int {
	first := 0
	for distance, n := 1, x.leaves/2; n > 0; distance, n = distance*2, n/2 {
		given := first + n
		if x.leaf&distance != 0 {
			first, given = given, first
		}
		peer := x.holder(x.leaf ^ distance)
		absorb(x, op, peer, cut(first), cut(first+n), x.value[cut(given):cut(given+n)], peer)
	}
	return first
}

// reduceByHalving halves, and then collects the pieces by the same steps in reverse.
func reduceByHalving[T any](x *reduction, dst []byte, op func(dst, src []T)) {
	x.useSecondTag()
	if !fold(x, op) {
		x.unfold(dst)
		return
	}
	elemSize, leaves := x.elem.Size(), x.leaves
	count := len(x.value) / elemSize
	cut := func(piece int) int { return count * piece / leaves * elemSize }
	first := halve(x, op, cut)
	if len(dst) == 0 {
		dst = x.value
	} else if x.err == nil {
		place(dst[cut(first):cut(first+1)], x.value[cut(first):cut(first+1)])
	}
	for distance, n := leaves/2, 1; distance > 0; distance, n = distance/2, n*2 {
		peer := x.holder(x.leaf ^ distance)
		mine, theirs := dst[cut(first):cut(first+n)], dst[cut(first^n):cut((first^n)+n)]
		switch {
		case x.root == Everyone:
			x.exchange(theirs, peer, mine, peer)
		case x.nearerRoot(distance):
			x.receive(theirs, peer)
		default:
			x.send(mine, peer)
			return
		}
		first &^= n
	}
	x.unfold(dst)
}

func reduceScatter[T any](r *round, dst, src []byte, op func(dst, src []T)) {
	reduceScatterAt(r, dst, src, op, func(number int) int { return number * len(dst) })
}

// reduceScatterAt gives number i the result for bytes at(i) to at(i+1).
//
// It halves, with a leaf's piece being the blocks of its ranks. That
// leaves each piece at the leaf whose bits are the reverse of its own, one hop from home.
func reduceScatterAt[T any](r *round, dst, src []byte, op func(dst, src []T), at func(number int) int) {
	x := newReduction(r, nil, src, Everyone)
	var b batch
	mirror := int(bits.Reverse(uint(x.leaf)) >> (bits.UintSize - bits.TrailingZeros(uint(x.leaves))))
	if fold(&x, op) {
		halve(&x, op, func(piece int) int { return at(x.firstOf(piece)) })
		for to := x.firstOf(mirror); to < x.firstOf(mirror+1); to++ {
			if block := x.value[at(to):at(to+1)]; to != x.me {
				b.send(&x.round, block, to)
			} else if x.err == nil {
				place(dst, block)
			}
		}
	}
	if from := x.holder(mirror); from != x.me {
		x.receive(dst, from)
	}
	b.finish(&x.round)
	r.fail(x.end())
}
