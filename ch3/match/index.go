package match

import (
	"math/bits"
	"slices"

	"github.com/nempi/nempi/internal/list"
)

// An index holds a list for each key. It is an open hash table, and not a Go
// map, because a message may add and remove a key, which costs a map several
// times as much.
type index[T any] struct {
	buckets []bucket[T] // a power of two of them, at most half in use
	used    int
	shift   uint8
}

type bucket[T any] struct {
	key  Key
	list list.List[T] // empty in a free bucket
}

const (
	minBuckets = 64
	// An empty index keeps this many buckets at most: enough that a program
	// which keeps tens of thousands of receives posted stops allocating.
	keptBuckets = 1 << 17
	golden      = 0x9e3779b97f4a7c15
)

func (x *index[T]) home(k Key) int {
	return int((k.Context*golden + uint64(k.Source)<<32 + uint64(k.Tag)) * golden >> (x.shift & 63))
}

// locate returns k's bucket, or the free one where it would go.
func (x *index[T]) locate(k Key) int {
	i := x.home(k)
	for b := &x.buckets[i]; !b.list.Empty() && b.key != k; b = &x.buckets[i] {
		i = (i + 1) & (len(x.buckets) - 1)
	}
	return i
}

// first returns the oldest entry under k, or nil. The index must not be empty.
func (x *index[T]) first(k Key) *T { return x.buckets[x.locate(k)].list.First() }

func (x *index[T]) push(k Key, n *list.Node[T]) {
	if 2*x.used >= len(x.buckets) {
		x.grow()
	}
	b := &x.buckets[x.locate(k)]
	if b.list.Empty() {
		b.key = k
		x.used++
	}
	b.list.Push(n)
}

func (x *index[T]) remove(k Key, n *list.Node[T]) {
	i := x.locate(k)
	x.buckets[i].list.Remove(n)
	if x.buckets[i].list.Empty() {
		x.free(i)
	}
}

// free closes the gap at i, so that no search stops short at it.
func (x *index[T]) free(gap int) {
	mask := len(x.buckets) - 1
	for i := (gap + 1) & mask; !x.buckets[i].list.Empty(); i = (i + 1) & mask {
		if (i-x.home(x.buckets[i].key))&mask >= (i-gap)&mask {
			x.buckets[gap], x.buckets[i] = x.buckets[i], bucket[T]{}
			gap = i
		}
	}
	x.used--
	if x.used == 0 && len(x.buckets) > keptBuckets {
		x.buckets = nil
	}
}

func (x *index[T]) grow() {
	old := x.buckets
	x.buckets = make([]bucket[T], max(2*len(old), minBuckets))
	x.shift = uint8(bits.LeadingZeros64(uint64(len(x.buckets))) + 1)
	for _, b := range old {
		if !b.list.Empty() {
			x.buckets[x.locate(b.key)] = b
		}
	}
}

// all returns every entry, in no order.
func (x *index[T]) all() (all []*T) {
	for _, b := range x.buckets {
		all = slices.AppendSeq(all, b.list.All())
	}
	return all
}
