// Package layout owns the compact form of a datatype, and moves bytes between
// user memory and the packed form in which a message travels.
//
// A [Type] has three independent parts: its bounds (construct.go), its shape,
// which says where its bytes lie (shape.go), and its sequence of basic kinds,
// which says what they are (kinds.go). A [Buffer] joins a layout to memory, and
// is checked against that memory once, when it is made. A sender calls
// [Buffer.Pack] for each piece of a message and the receiver calls
// [Buffer.Unpack]; a piece may start and end at any byte.
package layout

import (
	"math"
	"math/bits"
)

// Type is an immutable datatype. The zero Type has no bytes, and is refused by
// the constructors and by [Typed].
type Type struct {
	size  int
	sig   Sig
	whole divisor // of size
	err   error   // why a Go type cannot be sent

	bounds   interval // the lower and upper bound; hi < lo for a negative extent
	touched  interval // the true bounds
	explicit bool     // bounds come from Resized or Subarray, and are never padded
	align    int      // the strictest alignment of any element
	depth    int      // how many constructors are nested in it
	unit     int      // the size of what it repeats: a Go type, or a Struct of different ones

	first int  // the offset of the first packed byte, which is shape's origin
	shape node // meaningless if size is 0
	kinds *sequence
	name  string // empty only in the zero Type

	picks picks // empty, except in the copy of an element's type that a buffer from Picked has
}

// An interval is the byte offsets from lo up to, but not including, hi.
type interval struct{ lo, hi int }

func (v interval) length() int { return v.hi - v.lo }

func (v interval) union(w interval) interval {
	return interval{min(v.lo, w.lo), max(v.hi, w.hi)}
}

// Err returns why the result of [Elem] cannot be sent, or nil.
func (t *Type) Err() error { return t.err }

// Size returns the packed length of one item, in bytes.
func (t *Type) Size() int { return t.size }

// Count returns how many whole items there are in n bytes. If they have no size, it returns n.
func (t *Type) Count(n int) int {
	if t.size&(t.size-1) == 0 && t.size > 0 { // spares the division
		return n >> (-t.whole.rotate & 63)
	}
	return n / max(t.size, 1)
}

// Sig returns the signature of a message made of items of t.
func (t *Type) Sig() Sig { return t.sig }

// Name returns what an error should call the items of t.
func (t *Type) Name() string { return t.name }

// Bounds returns the lower bound and the distance between consecutive items.
func (t *Type) Bounds() (lb, extent int) { return t.bounds.lo, t.bounds.length() }

// TrueBounds returns the lowest offset that an item touches, and the distance
// from there to the end of the highest byte that it touches.
func (t *Type) TrueBounds() (lb, extent int) { return t.touched.lo, t.touched.length() }

// Dense reports whether any number of items are simply their packed bytes, from offset 0 on.
func (t *Type) Dense() bool {
	return t.size == 0 || t.shape.isRun() && t.first == 0 && t.bounds.length() == t.size
}

// Accepts reports whether a message of n bytes with signature s may land in a
// slice of t: it is empty, or its kinds match and it ends between two elements.
func (t *Type) Accepts(s Sig, n int) bool {
	return (s == t.sig || s == Raw || t.sig == Raw || n == 0) && t.whole.divides(n)
}

// seal fills in what the fast path reads, once size and kinds are final.
func (t *Type) seal(name string) *Type {
	t.name = name
	t.whole = newDivisor(t.size)
	t.sig = Raw
	if t.size > 0 {
		t.sig = t.kinds.sig
	}
	return t
}

// A divisor tests divisibility with a multiplication, since a 64-bit division
// costs older processors a tenth of a small message's latency. Multiplying by
// the inverse of an odd d maps d's multiples, and only them, to 0…limit; the
// rotation sends any n with too few trailing zeros above the limit too.
type divisor struct {
	inverse, limit uint64
	rotate         int
}

func newDivisor(d int) divisor {
	if d == 0 {
		return divisor{inverse: 1} // divides only 0
	}
	zeros := bits.TrailingZeros64(uint64(d))
	odd := uint64(d) >> zeros
	inverse := odd // right in its low 3 bits; each Newton step doubles that
	for range 5 {
		inverse *= 2 - odd*inverse
	}
	return divisor{inverse: inverse, limit: math.MaxUint64 / uint64(d), rotate: -zeros}
}

func (d *divisor) divides(n int) bool {
	return bits.RotateLeft64(uint64(n)*d.inverse, d.rotate) <= d.limit
}
