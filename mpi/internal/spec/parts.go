package spec

import (
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
)

// Parts is a buffer that is divided among the ranks, in their order. One that is
// not divided is its own part 0.
type Parts struct {
	Mem     []byte
	Elem    *layout.Type
	Block   int   // the length of each part, as far as Mem reaches, if there are no Offsets
	Offsets []int // where each part starts, and where the last one ends

	// Views, if there are any, are the parts, in the place of all the above.
	Views []layout.Buffer
}

// Set makes p all of mem.
func (p *Parts) Set(mem []byte) { p.Mem, p.Block = mem, len(mem) }

// Drop lets go of the program's memory, and keeps its own for the next call.
func (p *Parts) Drop() {
	if len(p.Views) > 0 {
		clear(p.Views)
		p.Views = p.Views[:0]
	}
	p.Mem, p.Block, p.Offsets = nil, 0, p.Offsets[:0]
}

// Offset returns where a part starts in Mem. i may be one past the last.
func (p *Parts) Offset(i int) int {
	if len(p.Offsets) > 0 {
		return p.Offsets[i]
	}
	return min(i*p.Block, len(p.Mem))
}

// Span returns the parts of Mem from lo up to, but not including, hi.
func (p *Parts) Span(lo, hi int) []byte { return p.Mem[p.Offset(lo):p.Offset(hi)] }

// Part returns one part of Mem.
func (p *Parts) Part(i int) []byte { return p.Span(i, i+1) }

// From returns the parts that start with the given one, with mem in the place of Mem.
func (p *Parts) From(first int, mem []byte) Parts {
	if len(p.Offsets) > 0 {
		return Parts{Mem: mem, Elem: p.Elem, Offsets: p.Offsets[first:]}
	}
	return Parts{Mem: mem[p.Offset(first):], Elem: p.Elem, Block: p.Block}
}

// The methods from here on serve views too.

// Size returns the packed length of a part.
func (p *Parts) Size(i int) int {
	if len(p.Views) > 0 {
		return p.Views[i].Size()
	}
	return p.Offset(i+1) - p.Offset(i)
}

// Longest returns the greatest Size.
func (p *Parts) Longest() (longest int) {
	for i := range p.Views {
		longest = max(longest, p.Views[i].Size())
	}
	for i := 1; i < len(p.Offsets); i++ {
		longest = max(longest, p.Offsets[i]-p.Offsets[i-1])
	}
	if len(p.Views)+len(p.Offsets) == 0 {
		return p.Block
	}
	return longest
}

// Item returns what a part is made of.
func (p *Parts) Item(i int) *layout.Type {
	if len(p.Views) > 0 {
		return p.Views[i].Item()
	}
	return p.Elem
}

// Buffer returns a part.
func (p *Parts) Buffer(i int) layout.Buffer {
	if len(p.Views) > 0 {
		return p.Views[i]
	}
	return layout.Dense(p.Part(i), p.Elem)
}

// Pack is layout.Buffer.Pack of a part, for at most some hundreds of KiB.
func (p *Parts) Pack(i int, dst []byte, at int) {
	if len(p.Views) > 0 {
		p.Views[i].Pack(dst, at)
	} else {
		hw.Copy(dst, p.Mem[p.Offset(i)+at:][:len(dst)])
	}
}

// Unpack is the reverse of Pack.
func (p *Parts) Unpack(i int, src []byte, at int) {
	if len(p.Views) > 0 {
		p.Views[i].Unpack(src, at)
	} else {
		hw.Copy(p.Mem[p.Offset(i)+at:][:len(src)], src)
	}
}

// Drain is Unpack from memory that another core will write next. It spoils src.
func (p *Parts) Drain(i int, src []byte, at int) {
	if len(p.Views) > 0 {
		p.Views[i].Drain(src, at)
	} else {
		hw.Drain(p.Mem[p.Offset(i)+at:][:len(src)], src)
	}
}

// CopyFrom copies n packed bytes from at, of part j of src to part i of p. The parts are the same, or share no byte.
func (p *Parts) CopyFrom(i int, src *Parts, j, at, n int) {
	if len(p.Views) > 0 || len(src.Views) > 0 {
		to, from := p.Buffer(i), src.Buffer(j)
		layout.Copy(&to, &from, at, n)
	} else if to, from := p.Mem[p.Offset(i)+at:][:n], src.Mem[src.Offset(j)+at:][:n]; !layout.Overlap(to, from) {
		hw.Copy(to, from)
	}
}
