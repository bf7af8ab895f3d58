package layout

import "unsafe"

// copyPicks moves one or more whole elements of size bytes, in order. The
// cursor's memory starts at the element whose index is lowest.
//
// Scattered elements miss the cache, and the fewer instructions each takes, the
// more misses the processor waits for at once. So each size has a loop of its own.
func (c *cursor) copyPicks(indices []int, lowest, size, out int) {
	mem, packed := c.mem, unsafe.Add(c.packed, out)
	switch {
	case size == 1:
		pickWords[[1]byte](mem, packed, indices, lowest, c.way)
	case size == 2:
		pickWords[[2]byte](mem, packed, indices, lowest, c.way)
	case size == 4:
		pickWords[[4]byte](mem, packed, indices, lowest, c.way)
	case size == 8:
		pickWords[[8]byte](mem, packed, indices, lowest, c.way)
	case size == 16:
		pickWords[[16]byte](mem, packed, indices, lowest, c.way)
	case size == 3:
		pickEnds[[2]byte, [1]byte](mem, packed, indices, lowest, size, c.way)
	case size < 8:
		pickEnds[[4]byte, [4]byte](mem, packed, indices, lowest, size, c.way)
	case size <= 12:
		pickEnds[[8]byte, [4]byte](mem, packed, indices, lowest, size, c.way)
	case size < 16:
		pickEnds[[8]byte, [8]byte](mem, packed, indices, lowest, size, c.way)
	case size <= 24:
		pickEnds[[16]byte, [8]byte](mem, packed, indices, lowest, size, c.way)
	case size <= 32:
		pickEnds[[16]byte, [16]byte](mem, packed, indices, lowest, size, c.way)
	case size <= maxShortBlock:
		pickBlocks(mem, packed, indices, lowest, size, c.way)
	default:
		for i, index := range indices {
			c.copyOne((index-lowest)*size, out+i*size, size)
		}
	}
}

// pickWords moves elements of exactly one W.
func pickWords[W word](mem, packed unsafe.Pointer, indices []int, lowest int, way direction) {
	size, words := int(unsafe.Sizeof(*(*W)(mem))), unsafe.Slice((*W)(packed), len(indices))
	if way == packing {
		for i, index := range indices {
			words[i] = *(*W)(unsafe.Add(mem, (index-lowest)*size))
		}
		return
	}
	for i, index := range indices {
		*(*W)(unsafe.Add(mem, (index-lowest)*size)) = words[i]
	}
}

// pickEnds moves elements that a Head and a Tail cover. The two may overlap.
func pickEnds[Head, Tail word](mem, packed unsafe.Pointer, indices []int, lowest, size int, way direction) {
	last, out := size-int(unsafe.Sizeof(*(*Tail)(mem))), 0
	memTail, packedTail := unsafe.Add(mem, last), unsafe.Add(packed, last)
	if way == packing {
		for _, index := range indices {
			at := (index - lowest) * size
			*(*Head)(unsafe.Add(packed, out)) = *(*Head)(unsafe.Add(mem, at))
			*(*Tail)(unsafe.Add(packedTail, out)) = *(*Tail)(unsafe.Add(memTail, at))
			out += size
		}
		return
	}
	for _, index := range indices {
		at := (index - lowest) * size
		*(*Head)(unsafe.Add(mem, at)) = *(*Head)(unsafe.Add(packed, out))
		*(*Tail)(unsafe.Add(memTail, at)) = *(*Tail)(unsafe.Add(packedTail, out))
		out += size
	}
}

// pickBlocks moves elements of more than 32 bytes, 16 bytes at a time.
func pickBlocks(mem, packed unsafe.Pointer, indices []int, lowest, size int, way direction) {
	last := size - 16
	for i, index := range indices {
		dst, src := unsafe.Add(packed, i*size), unsafe.Add(mem, (index-lowest)*size)
		if way == unpacking {
			dst, src = src, dst
		}
		copy32(dst, src, 0)
		for at := 32; at < last; at += 16 {
			*(*[16]byte)(unsafe.Add(dst, at)) = *(*[16]byte)(unsafe.Add(src, at))
		}
		*(*[16]byte)(unsafe.Add(dst, last)) = *(*[16]byte)(unsafe.Add(src, last))
	}
}
