package layout

import "slices"

// A Grid is a regular layout in a form that another process can be given: blocks in
// nested loops, which ascend and do not overlap. It holds no pointers.
type Grid struct {
	Block int                            // in bytes
	Loops [3]struct{ Count, Stride int } // innermost first; those with a Count of 0 are unused
}

// Grid returns the layout of a buffer that has gaps, counted from the start of its Span, if a Grid can hold it.
func (b *Buffer) Grid() (g Grid, ok bool) {
	if b.item.picks.indices != nil {
		return g, false
	}
	shape, _ := b.shape()
	depth := 0
	for n := &shape; n != nil; n = n.child {
		if n.parts != nil || depth == len(g.Loops) {
			return g, false
		}
		g.Block, g.Loops[depth].Count, g.Loops[depth].Stride = n.block, n.count, n.stride
		depth++
	}
	slices.Reverse(g.Loops[:depth])
	_, _, ok = g.Measure()
	return g, ok
}

// Measure returns the grid's packed size, and the length of the memory that it lies in.
// A grid from anywhere may be measured, and is valid if ok.
func (g *Grid) Measure() (size, reach int, ok bool) {
	var c checked
	size, reach = g.Block, g.Block
	for _, loop := range g.Loops {
		if loop.Count < 0 || loop.Count > 1 && loop.Stride < reach {
			return 0, 0, false
		}
		if loop.Count > 1 {
			size, reach = c.mul(size, loop.Count), c.add(c.mul(loop.Count-1, loop.Stride), reach)
		}
	}
	return size, reach, g.Block > 0 && !c.overflow
}

// Over returns the buffer of bytes that a valid grid makes of mem, which is as long as Measure says.
func (g *Grid) Over(mem []byte) Buffer {
	shape := blocks(max(g.Loops[0].Count, 1), g.Block, g.Loops[0].Stride)
	for _, loop := range g.Loops[1:] {
		if loop.Count > 1 {
			inner := shape
			shape = inner.repeat(loop.Count, loop.Stride)
		}
	}
	mem, whole := mem[:shape.reach], interval{0, shape.reach}
	if shape.child == nil {
		return Buffer{mem: mem, item: Byte, size: shape.size, block: shape.block, stride: shape.stride, gaps: !shape.isRun()}
	}
	return Buffer{mem: mem, item: &Type{size: shape.size, bounds: whole, touched: whole, shape: shape}, size: shape.size, gaps: true, typed: true}
}
