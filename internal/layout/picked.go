package layout

import (
	"slices"

	"github.com/nempi/nempi/internal/errs"
)

// picks are the elements of a slice that a buffer from Picked covers.
type picks struct {
	indices []int // in the order in which they are packed; never written
	lowest  int   // the index of the element at which the buffer's memory starts
}

// Picked returns the buffer of the elements of mem at those indices, in that
// order. mem is a slice of length elements of elem. It copies indices.
func Picked(mem []byte, length int, elem *Type, indices []int) (Buffer, error) {
	if len(indices) == 0 {
		return Dense(nil, elem), nil
	}
	indices = slices.Clone(indices)
	lowest, highest := extremes(indices)
	if lowest < 0 || highest >= length {
		bad := slices.IndexFunc(indices, func(index int) bool { return index < 0 || index >= length })
		return Buffer{}, errs.New(errs.Arg, "picked view has index %d at position %d, but its slice has %d elements", indices[bad], bad, length)
	}
	var c checked
	size := c.mul(len(indices), elem.size)
	if c.overflow {
		return Buffer{}, errs.New(errs.Arg, "picked view of %d elements of %d bytes overflows int", len(indices), elem.size)
	}
	mem = mem[lowest*elem.size : (highest+1)*elem.size]
	if size == 0 || consecutive(indices) {
		return Dense(mem, elem), nil
	}
	// Every short message copies a Buffer, so the picks hang from its item instead.
	item := *elem
	item.picks = picks{indices: indices, lowest: lowest}
	return Buffer{mem: mem, item: &item, size: size, gaps: true}, nil
}

// extremes returns the lowest and the highest of one or more indices.
func extremes(indices []int) (lowest, highest int) {
	lowest, highest = indices[0], indices[0]
	for i := 4; i <= len(indices); i += 4 { // each step waits for the one before, so it takes four at a time
		four := (*[4]int)(indices[i-4 : i])
		lowest = min(lowest, min(four[0], four[1], four[2], four[3]))
		highest = max(highest, max(four[0], four[1], four[2], four[3]))
	}
	for _, index := range indices[len(indices)&^3:] {
		lowest, highest = min(lowest, index), max(highest, index)
	}
	return lowest, highest
}

func consecutive(indices []int) bool {
	for i, index := range indices {
		if index != indices[0]+i {
			return false
		}
	}
	return true
}

// movePicks moves the packed bytes from lo up to hi of p, whose elements have
// size bytes, where lo < hi.
func (c *cursor) movePicks(p *picks, size, lo, hi int) {
	indices, out, left := p.indices[lo/size:], 0, hi-lo
	if skip := lo % size; skip > 0 {
		head := min(left, size-skip)
		c.copyOne((indices[0]-p.lowest)*size+skip, 0, head)
		indices, out, left = indices[1:], head, left-head
	}
	whole := left / size
	if whole > 0 {
		c.copyPicks(indices[:whole], p.lowest, size, out)
	}
	if tail := left % size; tail > 0 {
		c.copyOne((indices[whole]-p.lowest)*size, out+whole*size, tail)
	}
}
