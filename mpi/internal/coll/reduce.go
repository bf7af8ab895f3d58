package coll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// halvingBytes is the length from which moving and combining each byte once
// repays twice the steps. Below it, a whole operand is one eager message.
const halvingBytes = 16 << 10

// A reduction is one rank's share of combining in the one order of every reduction: the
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
}

// newReduction works in dst, if that is not empty.
func newReduction(r *round, dst, src []byte, root int) reduction {
	x := reduction{round: *r, leaves: 1 << (bits.Len(uint(r.size)) - 1), root: root, value: src, work: dst}
	x.pairs, x.owned = r.size-x.leaves, layout.Overlap(dst, src)
	x.leaf = x.leafOf(r.me)
	return x
}

// makeRoom waits until the first operand comes, as many ranks only send.
func (x *reduction) makeRoom() {
	if x.spare != nil {
		return
	}
	x.spare = x.borrow(len(x.value))
	if len(x.work) == 0 {
		x.work = x.borrow(len(x.value))
	}
}

func (x *reduction) leafOf(rank int) int { return max(rank/2, rank-x.pairs) }

func (x *reduction) firstOf(leaf int) int { return leaf + min(leaf, x.pairs) }

// holder returns the rank that acts for a leaf: the root, or else the lower one.
func (x *reduction) holder(leaf int) int {
	if x.root != spec.Everyone && x.leafOf(x.root) == leaf {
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
func (x *reduction) absorb(peer, lo, hi int, give []byte, to int) {
	x.makeRoom()
	left, right := x.work[lo:hi], x.spare[lo:hi]
	switch {
	case x.me < peer:
		x.exchange(right, peer, give, to)
		x.copy(left, x.value[lo:hi])
	case x.owned:
		left, right = right, left
		x.work, x.spare = x.spare, x.work
		x.exchange(left, peer, give, to)
	default:
		right = x.value[lo:hi]
		x.exchange(left, peer, give, to)
	}
	x.value, x.owned = x.work, true
	x.combine(left, right)
}

// fold combines the two ranks of a leaf, and reports whether this one holds it.
func (x *reduction) fold() bool {
	if x.holder(x.leaf) != x.me {
		x.send(x.value, x.mate())
		return false
	}
	if x.mate() != nobody {
		x.absorb(x.mate(), 0, len(x.value), nil, nobody)
	}
	return true
}

func (r *round) reduce(dst, src []byte, root int) {
	if r.adjacentHosts() {
		r.reduceByHosts(dst, src, root)
		return
	}
	x := newReduction(r, dst, src, root)
	// With two leaves and one root, halving only adds a message.
	if len(src) > halvingBytes && (root == spec.Everyone || x.leaves > 2) {
		x.reduceByHalving(dst)
	} else {
		x.reduceWhole(dst)
	}
}

// reduceWhole is recursive doubling for Everyone, and a binomial tree for one root.
func (x *reduction) reduceWhole(dst []byte) {
	if !x.fold() {
		x.unfold(dst)
		return
	}
	for distance := 1; distance < x.leaves; distance *= 2 {
		peer := x.holder(x.leaf ^ distance)
		switch {
		case x.root == spec.Everyone:
			x.absorb(peer, 0, len(x.value), x.value, peer)
		case x.nearerRoot(distance):
			x.absorb(peer, 0, len(x.value), nil, nobody)
		default:
			x.send(x.value, peer)
			return
		}
	}
	x.copy(dst, x.value)
	x.unfold(dst)
}

// nearerRoot reports whether this leaf, and not the one at that distance, is on the root's side.
func (x *reduction) nearerRoot(distance int) bool { return (x.leaf^x.leafOf(x.root))&distance == 0 }

// unfold passes a result that is for Everyone from a leaf's holder to its mate.
func (x *reduction) unfold(dst []byte) {
	switch {
	case x.root != spec.Everyone:
	case x.holder(x.leaf) == x.me:
		x.send(dst, x.mate())
	default:
		x.receive(dst, x.mate())
	}
}

// halve cuts the value into a piece for each leaf, where piece i starts at byte
// cut(i). It leaves this rank with the result for one, whose number it returns.
func (x *reduction) halve(cut func(piece int) int) int {
	first := 0
	for distance, n := 1, x.leaves/2; n > 0; distance, n = distance*2, n/2 {
		given := first + n
		if x.leaf&distance != 0 {
			first, given = given, first
		}
		peer := x.holder(x.leaf ^ distance)
		x.absorb(peer, cut(first), cut(first+n), x.value[cut(given):cut(given+n)], peer)
	}
	return first
}

// reduceByHalving halves, and then collects the pieces by the same steps in reverse.
func (x *reduction) reduceByHalving(dst []byte) {
	x.useSecondTag()
	if !x.fold() {
		x.unfold(dst)
		return
	}
	elemSize, leaves := x.elem.Size(), x.leaves
	count := len(x.value) / elemSize
	cut := func(piece int) int { return count * piece / leaves * elemSize }
	first := x.halve(cut)
	if len(dst) == 0 {
		dst = x.value
	} else {
		x.copy(dst[cut(first):cut(first+1)], x.value[cut(first):cut(first+1)])
	}
	for distance, n := leaves/2, 1; distance > 0; distance, n = distance/2, n*2 {
		peer := x.holder(x.leaf ^ distance)
		mine, theirs := dst[cut(first):cut(first+n)], dst[cut(first^n):cut((first^n)+n)]
		switch {
		case x.root == spec.Everyone:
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

func (r *round) reduceScatter(dst []byte, src *spec.Parts) {
	if r.adjacentHosts() {
		r.reduceScatterByHosts(dst, src)
	} else {
		r.reduceScatterAt(dst, src.Mem, src.Offset)
	}
}

// reduceScatterAt gives number i the result for bytes at(i) to at(i+1).
//
// It halves, with a leaf's piece being the blocks of its ranks. That
// leaves each piece at the leaf whose bits are the reverse of its own, one hop from home.
func (r *round) reduceScatterAt(dst, src []byte, at func(number int) int) {
	x := newReduction(r, nil, src, spec.Everyone)
	mirror := int(bits.Reverse(uint(x.leaf)) >> (bits.UintSize - bits.TrailingZeros(uint(x.leaves))))
	if x.fold() {
		x.halve(func(piece int) int { return at(x.firstOf(piece)) })
		for to := x.firstOf(mirror); to < x.firstOf(mirror+1); to++ {
			if block := x.value[at(to):at(to+1)]; to != x.me {
				x.startSend(x.dense(block), to)
			} else {
				x.copy(dst, block)
			}
		}
	}
	if from := x.holder(mirror); from != x.me {
		x.startReceive(x.dense(dst), from)
	}
	x.join()
}
