package shmcoll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// wholeBytes is the most that a member reads and combines by itself. Past it,
// sharing out the work repays the second step.
const wholeBytes = 16 << 10

// Up to chainMembers, every right branch of the tree is one rank, so it is a chain.
const chainMembers = 3

func (b *Group) reducesWhole(bytes int) bool {
	return bytes <= b.room && bytes*len(b.members) <= wholeBytes
}

// share is the part of an area that is for one member, in whole cache lines.
func (b *Group) share() int { return b.room / len(b.members) &^ (hw.Line - 1) }

// Reduces reports whether Reduce is the faster way for that many bytes, in
// elements of elemSize. A nil group is never.
func (b *Group) Reduces(bytes, elemSize int) bool {
	return b != nil && (b.reducesWhole(bytes) || b.streams() && elemSize <= b.share())
}

// Reduce combines every member's src into the root's dst, or into Everyone's.
// dst may be src, and is not used elsewhere than at the root.
//
// It combines in the one order that every reduction in nempi uses. With p the
// greatest power of two that is at most the size, the first size-p pairs of
// ranks are combined, and the p results that are left form a balanced tree.
func Reduce[T any](b *Group, dst, src []T, op func(dst, src []T), elem *layout.Type, root int) error {
	from := layout.Bytes(src)
	if err := b.enter(reduce, root, len(from), elem); err != nil {
		return err
	}
	defer b.leave()
	if !b.reducesWhole(len(from)) {
		return reduceInShares(b, layout.Bytes(dst), from, op, root)
	}
	if err := b.advance(); err != nil {
		return err
	}
	hw.Copy(b.area(b.rank, b.step, len(from)), from)
	if !b.listens(root) {
		b.publish(false)
		return nil
	}
	if err := b.meet(); err != nil || len(from) == 0 {
		return err
	}
	if &dst[0] == &src[0] {
		from = b.setAside(from)
	}
	if len(b.members) > chainMembers {
		t := tree[T]{group: b, op: op, step: b.step, length: len(from), own: from}
		t.combine(layout.Bytes(dst))
		return nil
	}
	for i := range b.members {
		operand := from
		if i != b.rank {
			operand = b.area(i, b.step, len(from))
		}
		if i == 0 {
			copy(dst, layout.Elements[T](operand))
		} else {
			op(dst, layout.Elements[T](operand))
		}
	}
	return nil
}

func (b *Group) listens(root int) bool { return root == Everyone || root == b.rank }

// setAside returns this rank's published operand in memory that its result will not overwrite.
func (b *Group) setAside(operand []byte) []byte {
	if len(operand) > inlineBytes {
		return b.area(b.rank, b.step, len(operand))
	}
	return append(layout.Bytes(b.operand[:])[:0], operand...)
}

// reduceInShares streams long data in rounds, each split into a share for every
// member to combine. In one step a member writes the others' shares of a round
// and, in the place of its own, its result for the round before.
//
// Two members that both listen answer in place instead: each writes its result
// over the share that it has just read, in the other's area. So each writes only
// lines that are already in its cache, and half as many cross between the cores.
func reduceInShares[T any](b *Group, dst, src []byte, op func(dst, src []T), root int) error {
	size, elemSize, stride := len(b.members), b.elem.Size(), b.share()
	inPlace, other := size == 2 && root == Everyone, 1-b.rank
	b.what += uint64(elemSize) * perElemByte // members whose elements differ would cut other shares
	combining := false
	defer func() {
		// The Op has panicked, in a step that the others wait for. They get an
		// error there, so everyone stays in step.
		if combining {
			b.what = ^b.what
			b.publish(false)
		}
	}()
	count := len(src) / elemSize
	rounds := ceilDiv(count, size*(stride/elemSize))
	share := ceilDiv(count, size*rounds) * elemSize
	part := func(mem []byte, round, member int) []byte {
		at := min((round*size+member)*share, len(mem))
		return mem[at:min(at+share, len(mem))]
	}
	for round := 0; round <= rounds; round++ {
		if err := b.advance(); err != nil {
			return err
		}
		area := b.area(b.rank, b.step, b.room)
		for i := range size {
			if i != b.rank {
				hw.Copy(area[i*stride:], part(src, round, i))
			}
		}
		if round > 0 {
			own := part(src, round-1, b.rank)
			t := tree[T]{group: b, op: op, step: b.step - 1, length: b.room, offset: b.rank * stride, own: own}
			combining = true
			if inPlace {
				t.answer(part(dst, round-1, b.rank))
			} else {
				t.combine(area[b.rank*stride:][:len(own)])
			}
			combining = false
		}
		if err := b.meet(); err != nil {
			return err
		}
		switch {
		case round == 0:
		case inPlace:
			to := part(dst, round-1, other)
			hw.Copy(to, b.area(b.rank, b.step-1, b.room)[other*stride:][:len(to)])
		case b.listens(root):
			for i := range size {
				to := part(dst, round-1, i)
				hw.Copy(to, b.area(i, b.step, b.room)[i*stride:][:len(to)])
			}
		}
	}
	return nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// A tree combines what the members wrote in one step.
type tree[T any] struct {
	group          *Group
	op             func(dst, src []T)
	step           uint64
	length, offset int    // of each area, and of the operand in it
	own            []byte // this rank's operand, which need not be in its area
	pairs          int    // how many of the first leaves are two ranks
}

func (t *tree[T]) combine(dst []byte) {
	if len(dst) == 0 {
		return
	}
	size := len(t.group.members)
	depth := bits.Len(uint(size)) - 1
	t.pairs = size - 1<<depth
	if size <= chainMembers {
		t.branch(dst, nil, 0, 1<<depth)
		return
	}
	if depth*len(dst) <= len(t.group.spare)*8 {
		t.branch(dst, layout.Bytes(t.group.spare[:]), 0, 1<<depth)
		return
	}
	spare := scratch.Get(depth * len(dst))
	defer spare.Put()
	t.branch(dst, spare.Bytes, 0, 1<<depth)
}

// answer combines two members' operands into dst, which may be this rank's
// operand, and over the other member's.
func (t *tree[T]) answer(dst []byte) {
	if len(dst) == 0 {
		return
	}
	theirs := t.operand(1-t.group.rank, len(dst))
	if t.group.rank == 1 {
		t.apply(theirs, t.own)
		hw.Copy(dst, theirs)
		return
	}
	if &dst[0] != &t.own[0] {
		hw.Copy(dst, t.own)
	}
	t.apply(dst, theirs)
	hw.Copy(theirs, dst)
}

// branch combines count leaves, from first on, into dst.
func (t *tree[T]) branch(dst, spare []byte, first, count int) {
	n := len(dst)
	if count == 1 {
		rank := first + min(first, t.pairs)
		hw.Copy(dst, t.operand(rank, n))
		if first < t.pairs {
			t.apply(dst, t.operand(rank+1, n))
		}
		return
	}
	half := count / 2
	t.branch(dst, spare, first, half)
	if right := first + half; half == 1 && right >= t.pairs {
		t.apply(dst, t.operand(right+t.pairs, n))
	} else {
		t.branch(spare[:n], spare[n:], right, half)
		t.apply(dst, spare[:n])
	}
}

func (t *tree[T]) operand(rank, n int) []byte {
	if rank == t.group.rank {
		return t.own
	}
	return t.group.area(rank, t.step, t.length)[t.offset:][:n]
}

func (t *tree[T]) apply(dst, src []byte) { t.op(layout.Elements[T](dst), layout.Elements[T](src)) }
