package arena

import (
	"math/bits"

	"github.com/nempi/nempi/internal/list"
)

const (
	// From alignFrom bytes a block's data starts on a page, as a Go slice of that size
	// does. A copy between addresses that differ by a little modulo 4096 is slow.
	alignFrom, alignment = 32 << 10, 4096

	// Each power of two has 1<<classBits size classes, so the sizes in one differ by
	// at most an eighth.
	classBits = 3
	classes   = 64 << classBits
)

// A block is a stretch of one of this rank's arenas: a header and its data, or
// free. An arena's blocks tile it, and no two free ones touch.
type block struct {
	arena         *arena
	at, size      int // in the arena; multiples of headerSize
	before, after *block
	free          bool
	node          list.Node[block] // in its size class, while free
}

func (b *block) ref() Ref { return b.arena.base + Ref(b.at+headerSize) }

// A freeList holds the free blocks, by size class. It touches no shared memory.
type freeList struct {
	lists    *[classes]list.List[block]
	occupied [classes / 64]uint64 // a bit for each list that is not empty
	spare    *block               // unused records, linked by after
}

func classOf(size int) int {
	shift := bits.Len(uint(size)) - 1 - classBits
	return shift<<classBits + size>>shift
}

// shape returns the size of the block for size bytes of data, and how the data is aligned.
func shape(size int) (span, align int) {
	align = headerSize
	if size >= alignFrom {
		align = alignment
	}
	return roundUp(headerSize+max(size, 1), align), align
}

// roomFor returns the size of a free block that holds size bytes of data wherever it starts.
func roomFor(size int) int {
	span, align := shape(size)
	return span + align - headerSize
}

// padding returns how much of b's start must be left out, to align the data.
func (b *block) padding(align int) int { return -(b.at + headerSize) & (align - 1) }

// take returns a block for size bytes of data, or nil if no free one has room.
func (f *freeList) take(size int) *block {
	b := f.search(size)
	if b == nil {
		return nil
	}
	f.unlist(b)
	span, align := shape(size)
	if padding := b.padding(align); padding > 0 {
		rest := f.split(b, padding)
		f.enlist(b)
		b = rest
	}
	if b.size > span {
		f.enlist(f.split(b, span))
	}
	return b
}

// search prefers the newest block of a class, which is the likeliest to be cached.
// It takes constant time, unless the alternative is a new arena.
func (f *freeList) search(size int) *block {
	if f.lists == nil {
		return nil
	}
	span, align := shape(size)
	fits := func(b *block) bool { return b != nil && b.padding(align)+span <= b.size }
	first, last := classOf(span), classOf(roomFor(size))
	for class := first; class <= last; class++ {
		if b := f.lists[class].Last(); fits(b) {
			return b
		}
	}
	for class := last + 1; class < classes; class = class&^63 + 64 {
		if above := f.occupied[class/64] >> (class % 64); above != 0 {
			return f.lists[class+bits.TrailingZeros64(above)].Last()
		}
	}
	for class := first; class <= last; class++ {
		for b := range f.lists[class].All() {
			if fits(b) {
				return b
			}
		}
	}
	return nil
}

// put frees b, and joins it to its free neighbours. The caller must forget b.
func (f *freeList) put(b *block) {
	if f.lists == nil {
		f.lists = new([classes]list.List[block])
	}
	if b.after != nil && b.after.free {
		f.unlist(b.after)
		f.join(b)
	}
	if b.before != nil && b.before.free {
		b = b.before
		f.unlist(b)
		f.join(b)
	}
	f.enlist(b)
}

// split cuts b down to size, and returns the rest.
func (f *freeList) split(b *block, size int) *block {
	rest := f.spare
	if rest == nil {
		rest = new(block)
	}
	f.spare = rest.after
	*rest = block{arena: b.arena, at: b.at + size, size: b.size - size, before: b, after: b.after}
	if b.after != nil {
		b.after.before = rest
	}
	b.size, b.after = size, rest
	return rest
}

// join adds the block after b to it.
func (f *freeList) join(b *block) {
	gone := b.after
	b.size += gone.size
	b.after = gone.after
	if b.after != nil {
		b.after.before = b
	}
	*gone = block{after: f.spare}
	f.spare = gone
}

func (f *freeList) enlist(b *block) {
	class := classOf(b.size)
	b.free, b.node.Owner = true, b
	f.lists[class].Push(&b.node)
	f.occupied[class/64] |= 1 << (class % 64)
}

func (f *freeList) unlist(b *block) {
	class := classOf(b.size)
	b.free = false
	f.lists[class].Remove(&b.node)
	if f.lists[class].Empty() {
		f.occupied[class/64] &^= 1 << (class % 64)
	}
}
