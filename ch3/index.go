package ch3

import "math/bits"

// A key is what a message is matched by. In a receive's key, the source and
// the tag may be wildcards.
type key struct {
	context     uint64
	source, tag int32
}

// A form says which parts of a key are wildcards.
type form uint8

const (
	anySourceForm form = 1 << iota
	anyTagForm
	forms = 4
)

func (k key) form() (f form) {
	if k.source == AnySource {
		f |= anySourceForm
	}
	if k.tag == AnyTag {
		f |= anyTagForm
	}
	return f
}

// in returns the key of the given form that matches k.
func (k key) in(f form) key {
	if f&anySourceForm != 0 {
		k.source = AnySource
	}
	if f&anyTagForm != 0 {
		k.tag = AnyTag
	}
	return k
}

// An index holds a list for each key. It is an open hash table, and not a Go
// map, because every message adds and removes a key, which costs a map several
// times as much.
type index[T any] struct {
	buckets []bucket[T] // a power of two of them, at most half in use
	used    int
	last    int // the bucket that locate returned last; a run of messages mostly has one key
	shift   uint8
}

type bucket[T any] struct {
	key  key
	list list[T] // empty in a free bucket
}

const (
	minBuckets = 64
	// An empty index keeps this many buckets at most: enough that a program
	// which keeps tens of thousands of receives posted stops allocating.
	keptBuckets = 1 << 17
	golden      = 0x9e3779b97f4a7c15
)

func (x *index[T]) home(k key) int {
	return int((k.context*golden + uint64(k.source)<<32 + uint64(k.tag)) * golden >> (x.shift & 63))
}

// locate returns k's bucket, or the free one where it would go.
func (x *index[T]) locate(k key) int {
	i := x.home(k)
	for b := &x.buckets[i]; !b.list.empty() && b.key != k; b = &x.buckets[i] {
		i = (i + 1) & (len(x.buckets) - 1)
	}
	x.last = i
	return i
}

// again returns k's list if it is the one found last, and is not empty.
func (x *index[T]) again(k key) *list[T] {
	if x.last < len(x.buckets) {
		if b := &x.buckets[x.last]; b.key == k && b.list.head != nil {
			return &b.list
		}
	}
	return nil
}

// first returns the oldest entry under k, or nil.
func (x *index[T]) first(k key) *T {
	if x.used == 0 {
		return nil
	}
	return x.buckets[x.locate(k)].list.first()
}

func (x *index[T]) push(k key, n *node[T]) {
	if l := x.again(k); l != nil {
		l.push(n)
		return
	}
	if 2*x.used >= len(x.buckets) {
		x.grow()
	}
	b := &x.buckets[x.locate(k)]
	if b.list.empty() {
		b.key = k
		x.used++
	}
	b.list.push(n)
}

func (x *index[T]) remove(k key, n *node[T]) {
	i := x.locate(k)
	if x.buckets[i].list.remove(n); x.buckets[i].list.empty() {
		x.free(i)
	}
}

// pop is first and remove, in one search.
func (x *index[T]) pop(k key) *T {
	l := x.again(k)
	if l == nil {
		if x.used == 0 {
			return nil
		}
		if l = &x.buckets[x.locate(k)].list; l.empty() {
			return nil
		}
	}
	n := l.head
	if l.remove(n); l.empty() {
		x.free(x.last)
	}
	return n.owner
}

// free closes the gap at i, so that no search stops short at it.
func (x *index[T]) free(gap int) {
	mask := len(x.buckets) - 1
	for i := (gap + 1) & mask; !x.buckets[i].list.empty(); i = (i + 1) & mask {
		if (i-x.home(x.buckets[i].key))&mask >= (i-gap)&mask {
			x.buckets[gap], x.buckets[i] = x.buckets[i], bucket[T]{}
			gap = i
		}
	}
	if x.used--; x.used == 0 && len(x.buckets) > keptBuckets {
		x.buckets = nil
	}
}

func (x *index[T]) grow() {
	old := x.buckets
	x.buckets = make([]bucket[T], max(2*len(old), minBuckets))
	x.shift = uint8(bits.LeadingZeros64(uint64(len(x.buckets))) + 1)
	for _, b := range old {
		if !b.list.empty() {
			x.buckets[x.locate(b.key)] = b
		}
	}
}

// all returns every entry, in no order.
func (x *index[T]) all() []*T {
	var all []*T
	for _, b := range x.buckets {
		for n := b.list.head; n != nil; n = n.next {
			if all = append(all, n.owner); n.next == b.list.head {
				break
			}
		}
	}
	return all
}
