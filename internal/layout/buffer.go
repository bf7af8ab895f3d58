package layout

import (
	"iter"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/scratch"
)

// Buffer is user memory and its layout. It is a small value, safe to copy. The
// zero Buffer is an empty buffer of bytes.
type Buffer struct {
	mem  []byte // from the lowest touched byte to the highest
	item *Type
	size int

	block, stride int  // in bytes, for Strided with gaps
	gaps          bool // mem is not simply the packed bytes
	typed         bool // made by Typed
}

// Dense returns the buffer of all of mem, which is a slice of elem.
func Dense(mem []byte, elem *Type) Buffer {
	return Buffer{mem: mem, item: elem, size: len(mem)}
}

// SetDense is *b = Dense(mem, elem), without the copy of a whole Buffer.
func (b *Buffer) SetDense(mem []byte, elem *Type) {
	b.mem, b.item, b.size, b.gaps, b.typed = mem, elem, len(mem), false, false
}

// Set is *b = *other, a field at a time.
func (b *Buffer) Set(other *Buffer) {
	b.mem, b.item, b.size, b.gaps, b.typed = other.mem, other.item, other.size, other.gaps, other.typed
	b.block, b.stride = other.block, other.stride
}

// Drop lets go of the memory. The buffer must be set again before it is used.
func (b *Buffer) Drop() { b.mem, b.item = nil, nil }

// Strided returns the buffer of count blocks of block elements, which start
// stride elements apart in mem, a slice of elem.
func Strided(mem []byte, elem *Type, count, block, stride int) (Buffer, error) {
	if count < 0 || block < 0 {
		return Buffer{}, errs.New(errs.Arg, "strided view has count %d and block length %d; neither may be negative", count, block)
	}
	if count == 0 || block == 0 {
		return Dense(nil, elem), nil
	}
	if count == 1 {
		stride = block
	}
	if stride < 0 {
		return Buffer{}, errs.New(errs.Arg, "strided view with stride %d reaches before the start of its slice", stride)
	}
	var c checked
	need := c.add(c.mul(count-1, stride), block)
	reach, size := c.mul(need, elem.size), c.mul(c.mul(count, block), elem.size)
	if c.overflow {
		return Buffer{}, errs.New(errs.Arg, "strided view (count %d, block %d, stride %d) overflows int", count, block, stride)
	}
	if reach > len(mem) {
		return Buffer{}, errs.New(errs.Arg, "strided view (count %d, block %d, stride %d) needs %d elements, but its slice has %d",
			count, block, stride, need, len(mem)/elem.size)
	}
	return Buffer{
		mem: mem[:reach], item: elem, size: size,
		block: block * elem.size, stride: stride * elem.size, gaps: stride != block && size > 0,
	}, nil
}

// Typed returns the buffer of count items of t, whose offset 0 is mem's start.
func Typed(mem []byte, count int, t *Type) (Buffer, error) {
	b, touched, err := t.items(count)
	if err != nil || b.size == 0 {
		return b, err
	}
	if touched.lo < 0 || touched.hi > len(mem) {
		return Buffer{}, errs.New(errs.Arg, "with count %d the datatype touches bytes %d to %d, but the slice has %d bytes",
			count, touched.lo, touched.hi-1, len(mem))
	}
	b.mem = mem[touched.lo:touched.hi]
	return b, nil
}

// items returns the buffer of count items of t, without its memory, and the offsets that it touches.
func (t *Type) items(count int) (Buffer, interval, error) {
	if err := t.check(); err != nil {
		return Buffer{}, interval{}, err
	}
	if count < 0 {
		return Buffer{}, interval{}, errs.New(errs.Arg, "count %d is negative", count)
	}
	if count == 0 || t.size == 0 {
		return Buffer{item: t, typed: true}, interval{}, nil
	}
	var c checked
	extent := t.bounds.length()
	size, touched := c.mul(count, t.size), c.sweep(t.touched, count, extent)
	if c.measure(touched); c.overflow {
		return Buffer{}, interval{}, errs.New(errs.Arg, "%d items of size %d and extent %d overflow int", count, t.size, extent)
	}
	gaps := !t.shape.isRun() || count > 1 && extent != t.size
	return Buffer{item: t, size: size, gaps: gaps, typed: true}, touched, nil
}

// Size returns the packed length in bytes.
func (b *Buffer) Size() int { return b.size }

// Count returns how many items the buffer has; 0 if they have no size.
func (b *Buffer) Count() int { return b.Item().Count(b.size) }

// Item returns what a status counts: the slice's element, or Typed's datatype.
func (b *Buffer) Item() *Type {
	if b.item == nil {
		return Byte
	}
	return b.item
}

// Contiguous returns the packed bytes in place, if the layout has no gaps.
func (b *Buffer) Contiguous() ([]byte, bool) {
	if b.gaps {
		return nil, false
	}
	return b.mem, true
}

// Gapped reports whether Contiguous fails.
func (b *Buffer) Gapped() bool { return b.gaps }

// Span returns the smallest part of the memory that holds every touched byte.
func (b *Buffer) Span() []byte { return b.mem }

// Shadow returns a buffer with the same layout, over new, zeroed memory.
func (b *Buffer) Shadow() Buffer {
	twin := *b
	twin.mem = make([]byte, len(b.mem))
	return twin
}

// Accepts is [Type.Accepts] for the buffer's item. A Typed buffer also accepts
// a message that ends inside an item, between two basic elements, if its kinds
// are the ones that the buffer starts with. n may exceed Size.
func (b *Buffer) Accepts(s Sig, n int) bool {
	t := b.Item()
	return t.Accepts(s, n) || b.typed && t.size > 0 && t.kinds.startsWith(s, n)
}

// Pack copies the packed bytes from at to at+len(dst) into dst. It panics if
// they are not all within Size. dst must not overlap the buffer.
func (b *Buffer) Pack(dst []byte, at int) {
	if b.gaps {
		b.move(dst, at, packing)
		return
	}
	copyRun(dst, b.mem[at:at+len(dst):len(b.mem)])
}

// Unpack is the reverse of [Buffer.Pack]. It never writes to a gap. Where the
// layout covers a byte twice, the later packed byte wins.
func (b *Buffer) Unpack(src []byte, at int) {
	if b.gaps {
		b.move(src, at, unpacking)
		return
	}
	copyRun(b.mem[at:at+len(src):len(b.mem)], src)
}

// Drain is Unpack from memory that another core will write next. It spoils src.
func (b *Buffer) Drain(src []byte, at int) {
	for piece := range slices.Chunk(src, drainBytes) {
		if b.gaps {
			b.move(piece, at, unpacking)
			hw.Vacate(piece)
		} else {
			hw.Drain(b.mem[at:at+len(piece)], piece)
		}
		at += len(piece)
	}
}

// drainBytes is small enough that a piece is still in the first-level cache when it is vacated.
const drainBytes = 8 << 10

// Pieces yields the first n packed bytes, in order: in place if they have no
// gaps, and else in pieces of borrowed memory.
func (b *Buffer) Pieces(n int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !b.gaps {
			yield(b.mem[:n])
			return
		}
		bounce := scratch.Get(min(n, tileBytes))
		defer bounce.Put()
		for at := 0; at < n; at += tileBytes {
			piece := bounce.Bytes[:min(tileBytes, n-at)]
			b.Pack(piece, at)
			if !yield(piece) {
				return
			}
		}
	}
}

// Copy copies n packed bytes of src, from at, to the same of dst. The buffers are
// one and the same, or share no byte.
func Copy(dst, src *Buffer, at, n int) {
	switch {
	case n == 0 || !dst.gaps && !src.gaps && &dst.mem[0] == &src.mem[0]:
	case !dst.gaps:
		src.Pack(dst.mem[at:at+n], at)
	case !src.gaps:
		dst.Unpack(src.mem[at:at+n], at)
	default:
		bounce := scratch.Get(min(n, tileBytes))
		defer bounce.Put()
		for end := at + n; at < end; at += tileBytes {
			piece := bounce.Bytes[:min(tileBytes, end-at)]
			src.Pack(piece, at)
			dst.Unpack(piece, at)
		}
	}
}

// move runs the cursor over a buffer with gaps.
func (b *Buffer) move(packed []byte, at int, way direction) {
	if at < 0 || len(packed) > b.size-at {
		panic("layout: packed range is outside the buffer")
	}
	if len(packed) == 0 {
		return
	}
	c := newCursor(b.mem, packed, way)
	if b.item.picks.indices != nil {
		c.movePicks(&b.item.picks, b.item.size, at, at+len(packed))
		return
	}
	shape, origin := b.shape()
	c.move(&shape, origin, 0, at, at+len(packed))
}

// shape returns that of a buffer which has gaps and no picks, and its origin in the memory.
func (b *Buffer) shape() (shape node, origin int) {
	t := b.item
	if !b.typed {
		return blocks(b.size/b.block, b.block, b.stride), 0
	}
	count, extent := b.size/t.size, t.bounds.length()
	return t.shape.repeat(count, extent), t.first - t.touched.lo - min((count-1)*extent, 0)
}

// maxCopy is the most that one copy or one assembly loop moves. From 2 MiB the
// runtime's copy bypasses the cache, which is several times slower on some
// processors; and neither can be preempted.
const maxCopy = 256 << 10

// copyRun copies between slices of equal length.
func copyRun(dst, src []byte) {
	for len(src) > maxCopy {
		hw.Copy(dst, src[:maxCopy])
		dst, src = dst[maxCopy:], src[maxCopy:]
	}
	hw.Copy(dst, src)
}
