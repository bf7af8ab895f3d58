package mpio

import (
	"iter"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// A region is where a rank's bytes lie in the file. Its packed bytes, which are those of the
// rank's view, are in the file's order. So any stretch of the file holds one stretch of them.
type region struct {
	start  int     // the offset of its first byte
	size   int     // how many bytes it has
	levels []level // from the innermost, whose items are single bytes; none if it is empty
}

// A level repeats the one below it.
type level struct {
	count, stride int // of its items, in the file
	item          int // the packed bytes of one
}

// run returns the region of size bytes in a row.
func run(start, size int) region {
	if size == 0 {
		return region{}
	}
	return region{start: start, size: size, levels: []level{{count: size, stride: 1, item: 1}}}
}

// region returns the region of a checked box, with rows that touch joined into one.
func (b Box) region(at, element int) region {
	if count, _ := product(b.Shape); count == 0 {
		return region{}
	}
	r, stride := run(at, element), element
	for d := len(b.Global) - 1; d >= 0; d-- {
		r.start += b.Start[d] * stride
		if top := &r.levels[len(r.levels)-1]; top.count*top.stride == stride {
			top.count *= b.Shape[d]
		} else if b.Shape[d] > 1 {
			r.levels = append(r.levels, level{count: b.Shape[d], stride: stride, item: r.size})
		}
		r.size *= b.Shape[d]
		stride *= b.Global[d]
	}
	return r
}

// runLength returns how many of its bytes lie in a row. It must not be empty.
func (r *region) runLength() int { return r.levels[0].count }

// end returns the offset after its last byte, or 0 if it has none.
func (r *region) end() int {
	if r.size == 0 {
		return 0
	}
	return r.offset(r.size-1) + 1
}

// offset returns where a packed byte lies in the file.
func (r *region) offset(packed int) int {
	offset := r.start
	for _, l := range r.levels {
		offset += packed / l.item % l.count * l.stride
	}
	return offset
}

// before returns how many of its bytes lie before an offset.
func (r *region) before(offset int) (packed int) {
	rest := offset - r.start
	for i := len(r.levels) - 1; i >= 0 && rest > 0; i-- {
		l := r.levels[i]
		items := rest / l.stride
		if items >= l.count {
			return packed + l.count*l.item
		}
		packed, rest = packed+items*l.item, rest-items*l.stride
	}
	return packed
}

// A span is the bytes from lo up to hi: of the file, or of a region's packed bytes.
type span struct{ lo, hi int }

func (s span) length() int { return s.hi - s.lo }

// within returns the packed bytes that lie in a span of the file.
func (r *region) within(file span) span { return span{r.before(file.lo), r.before(file.hi)} }

// runs cuts some packed bytes into pieces of at most limit that each lie in a row, and yields each with its offset.
func (r *region) runs(packed span, limit int) iter.Seq2[span, int] {
	return func(yield func(span, int) bool) {
		for at := packed.lo; at < packed.hi; {
			n := min(r.runLength()-at%r.runLength(), packed.hi-at, limit)
			if !yield(span{at, at + n}, r.offset(at)) {
				return
			}
			at += n
		}
	}
}

// view returns the buffer of its bytes in mem, which holds a span of the file.
// Its type has at most two parts for each level, however many rows there are.
func (r *region) view(file span, mem []byte) (layout.Buffer, error) {
	packed := r.within(file)
	if packed.length() == 0 {
		return layout.Buffer{}, nil
	}
	var (
		ones, offsets []int
		parts         []*layout.Type
	)
	for at := packed.lo; at < packed.hi; {
		top := 0 // the highest level of which a whole item starts here, and is wanted
		for top+1 < len(r.levels) && at%r.levels[top+1].item == 0 && r.levels[top+1].item <= packed.hi-at {
			top++
		}
		l := r.levels[top]
		items := min((packed.hi-at)/l.item, l.count-at/l.item%l.count)
		part, err := r.repeated(top, items)
		if err != nil {
			return layout.Buffer{}, err
		}
		ones, offsets, parts = append(ones, 1), append(offsets, r.offset(at)-file.lo), append(parts, part)
		at += items * l.item
	}
	whole, err := layout.Struct(ones, offsets, parts)
	if err != nil {
		return layout.Buffer{}, err
	}
	return layout.Typed(mem, 1, whole)
}

// repeated returns the type of count items of a level.
func (r *region) repeated(level, count int) (item *layout.Type, err error) {
	item = layout.Byte
	if level > 0 {
		if item, err = r.repeated(level-1, r.levels[level-1].count); err != nil {
			return nil, err
		}
	}
	return layout.Vector(count, 1, r.levels[level].stride, layout.InBytes, item)
}

const (
	// bounceBytes stay in the first-level cache on their way between two layouts with gaps.
	bounceBytes = 16 << 10

	// unbouncedRun is the length from which finding each run in both layouts costs less than a second copy.
	unbouncedRun = 2 << 10
)

// copy copies its bytes between their rank's buffer and mem, which holds a span of the file.
func (r *region) copy(way direction, buf *layout.Buffer, file span, mem []byte) error {
	packed := r.within(file)
	if packed.length() > 0 && buf.Gapped() && r.runLength() >= unbouncedRun {
		for piece, offset := range r.runs(packed, r.size) {
			if row := mem[offset-file.lo:][:piece.length()]; way == writing {
				buf.Pack(row, piece.lo)
			} else {
				buf.Unpack(row, piece.lo)
			}
		}
		return nil
	}
	rows, err := r.view(file, mem)
	if err != nil {
		return err
	}
	if all, dense := buf.Contiguous(); dense {
		if way == writing {
			rows.Unpack(all[packed.lo:packed.hi], 0)
		} else {
			rows.Pack(all[packed.lo:packed.hi], 0)
		}
		return nil
	}
	bounce := scratch.Get(bounceBytes)
	defer bounce.Put()
	for at := 0; at < packed.length(); at += bounceBytes {
		piece := bounce.Bytes[:min(bounceBytes, packed.length()-at)]
		if way == writing {
			buf.Pack(piece, packed.lo+at)
			rows.Unpack(piece, at)
		} else {
			rows.Pack(piece, at)
			buf.Unpack(piece, packed.lo+at)
		}
	}
	return nil
}

// extent returns the span from the first byte of some regions to the last, and whether they
// have as many bytes as that.
func extent(parts []region) (all span, filled bool) {
	bytes := 0
	for i := range parts {
		if p := &parts[i]; p.size > 0 {
			if all.hi == 0 {
				all.lo = p.start
			}
			all, bytes = span{min(all.lo, p.start), max(all.hi, p.end())}, bytes+p.size
		}
	}
	return all, bytes == all.length()
}
