package observe

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
)

// markBytes is how much of a layout is marked at a time.
const markBytes = 16 << 10

// A run is the bytes from lo up to hi.
type run struct{ lo, hi int }

// runs returns the bytes of b's span that b touches, in ascending order.
func runs(b *layout.Buffer) (all []run) {
	span := len(b.Span())
	if _, dense := b.Contiguous(); dense {
		return []run{{0, span}}
	}
	twin, ones := b.Shadow(), bytes.Repeat([]byte{1}, min(b.Size(), markBytes))
	for at := 0; at < b.Size(); at += len(ones) {
		twin.Unpack(ones[:min(len(ones), b.Size()-at)], at)
	}
	next := func(from int, value byte) int {
		if i := bytes.IndexByte(twin.Span()[from:], value); i >= 0 {
			return from + i
		}
		return span
	}
	for lo := next(0, 1); lo < span; lo = next(all[len(all)-1].hi, 1) {
		all = append(all, run{lo, next(lo, 0)})
	}
	return all
}

func coversTwice(b *layout.Buffer) bool {
	covered := 0
	for _, r := range runs(b) {
		covered += r.hi - r.lo
	}
	return covered < b.Size()
}

// A footprint is the memory that a receive may write.
type footprint struct {
	owner *audit
	buf   layout.Buffer
	run         // the addresses of its span
	exact []run // offsets in the span; found only once another span meets this one
}

func (f *footprint) runs() []run {
	if f.exact == nil {
		f.exact = runs(&f.buf)
	}
	return f.exact
}

func (f *footprint) overlaps(g *footprint) bool {
	if f.hi <= g.lo || g.hi <= f.lo {
		return false
	}
	for a, b := f.runs(), g.runs(); len(a) > 0 && len(b) > 0; {
		switch {
		case f.lo+a[0].hi <= g.lo+b[0].lo:
			a = a[1:]
		case g.lo+b[0].hi <= f.lo+a[0].lo:
			b = b[1:]
		default:
			return true
		}
	}
	return false
}

// footprints are those of the receives in flight, in order of address.
type footprints struct {
	sorted []*footprint
	widest int // no span is longer, which bounds a search
}

// from returns the index of the first footprint that starts at or after address.
func (s *footprints) from(address int) int {
	i, _ := slices.BinarySearchFunc(s.sorted, address, func(f *footprint, at int) int { return cmp.Compare(f.lo, at) })
	return i
}

// add lists the footprint of a's buffer, and returns a receive that it overlaps, if any.
func (s *footprints) add(a *audit, buf *layout.Buffer) (f *footprint, other *audit) {
	span := buf.Span()
	lo := int(lmt.Address(span))
	f = &footprint{owner: a, buf: *buf, run: run{lo, lo + len(span)}}
	near := s.sorted[s.from(lo-s.widest):s.from(f.hi)]
	if i := slices.IndexFunc(near, f.overlaps); i >= 0 {
		other = near[i].owner
	}
	s.sorted, s.widest = slices.Insert(s.sorted, s.from(lo), f), max(s.widest, len(span))
	return f, other
}

func (s *footprints) remove(f *footprint) {
	i := s.from(f.lo)
	i += slices.Index(s.sorted[i:], f)
	s.sorted = slices.Delete(s.sorted, i, i+1)
	if len(s.sorted) == 0 {
		s.widest = 0
	}
}

// A piece is some addresses of one of several buffers.
type piece struct {
	run
	buffer int
}

func byAddress(a, b piece) int { return cmp.Compare(a.lo, b.lo) }

// Overlapping returns two buffers, i < j, that share a byte, if there are any.
// Layouts that interleave and share none do not count.
func Overlapping(bufs []layout.Buffer) (i, j int, found bool) {
	var spans []piece
	for k := range bufs {
		if span := bufs[k].Span(); bufs[k].Size() > 0 {
			lo := int(lmt.Address(span))
			spans = append(spans, piece{run{lo, lo + len(span)}, k})
		}
	}
	slices.SortFunc(spans, byAddress)

	// Finding a layout's runs is slow, so it is done only where its span meets another.
	var exact []piece
	reach := 0
	for k, s := range spans {
		if s.lo < reach || k+1 < len(spans) && spans[k+1].lo < s.hi {
			for _, r := range runs(&bufs[s.buffer]) {
				exact = append(exact, piece{run{s.lo + r.lo, s.lo + r.hi}, s.buffer})
			}
		}
		reach = max(reach, s.hi)
	}
	slices.SortFunc(exact, byAddress)

	// One buffer's runs never meet, and if any two runs do, two that are next in this order do.
	for k := 1; k < len(exact); k++ {
		if a, b := exact[k-1], exact[k]; b.lo < a.hi {
			return min(a.buffer, b.buffer), max(a.buffer, b.buffer), true
		}
	}
	return 0, 0, false
}
