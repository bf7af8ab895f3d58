package layout

import "unsafe"

// A cursor moves one piece of a message between memory and its packed form.
// It checks no bounds: a Buffer's constructor has checked that the whole shape
// lies within mem, and Buffer.move that the piece lies within the shape.
type cursor struct {
	mem, packed unsafe.Pointer
	way         direction
}

func newCursor(mem, packed []byte, way direction) cursor {
	return cursor{mem: unsafe.Pointer(&mem[0]), packed: unsafe.Pointer(&packed[0]), way: way}
}

// copyOne moves one run of n > 0 bytes.
func (c *cursor) copyOne(at, out, n int) {
	dst, src := unsafe.Add(c.packed, out), unsafe.Add(c.mem, at)
	if c.way == unpacking {
		dst, src = src, dst
	}
	switch {
	case n > 16 || n < 4:
		copyRun(unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(src), n))
	case n >= 8:
		copyWord[[8]byte](dst, 0, src, 0)
		copyWord[[8]byte](dst, n-8, src, n-8)
	default:
		copyWord[[4]byte](dst, 0, src, 0)
		copyWord[[4]byte](dst, n-4, src, n-4)
	}
}

// copyBlocks moves count > 0 runs of block bytes, in order.
func (c *cursor) copyBlocks(at, stride, out, outStride, block, count int) {
	mem, packed := unsafe.Add(c.mem, at), unsafe.Add(c.packed, out)
	if c.way == unpacking {
		copyStrided(mem, stride, packed, outStride, block, count)
	} else {
		copyStrided(packed, outStride, mem, stride, block, count)
	}
}

// maxShortBlock is the longest block for which a call to the runtime's copy
// costs more than its wider moves save.
const maxShortBlock = 128

// copyStridedGo copies count > 0 blocks of block > 0 bytes, in order. It reads
// and writes no byte outside them.
//
// No loop steps a pointer past its last block, where the collector could take
// it for a pointer into another object.
func copyStridedGo(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, block, count int) {
	switch {
	case block == 1:
		copyWords[[1]byte](dst, dstStride, src, srcStride, count)
	case block == 2:
		copyWords[[2]byte](dst, dstStride, src, srcStride, count)
	case block == 4:
		copyWords[[4]byte](dst, dstStride, src, srcStride, count)
	case block == 8:
		copyWords[[8]byte](dst, dstStride, src, srcStride, count)
	case block == 16:
		copyWords[[16]byte](dst, dstStride, src, srcStride, count)
	case block < 4:
		copyEnds[[2]byte](dst, dstStride, src, srcStride, block, count)
	case block < 8:
		copyEnds[[4]byte](dst, dstStride, src, srcStride, block, count)
	case block < 16:
		copyEnds[[8]byte](dst, dstStride, src, srcStride, block, count)
	case block <= 32:
		copyEnds[[16]byte](dst, dstStride, src, srcStride, block, count)
	case block <= 64:
		for i := range count {
			d, s := unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride)
			copy32(d, s, 0)
			copy32(d, s, block-32)
		}
	case block <= maxShortBlock:
		for i := range count {
			d, s := unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride)
			copy32(d, s, 0)
			copy32(d, s, 32)
			copy32(d, s, block-64)
			copy32(d, s, block-32)
		}
	default:
		for i := range count {
			d, s := unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride)
			copyRun(unsafe.Slice((*byte)(d), block), unsafe.Slice((*byte)(s), block))
		}
	}
}

// A word is what the compiler moves with one load and one store.
type word interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

func copyWord[W word](dst unsafe.Pointer, d int, src unsafe.Pointer, s int) {
	*(*W)(unsafe.Add(dst, d)) = *(*W)(unsafe.Add(src, s))
}

func copy32(dst, src unsafe.Pointer, at int) {
	*(*[16]byte)(unsafe.Add(dst, at)) = *(*[16]byte)(unsafe.Add(src, at))
	*(*[16]byte)(unsafe.Add(dst, at+16)) = *(*[16]byte)(unsafe.Add(src, at+16))
}

// copyWords copies blocks of exactly one W.
func copyWords[W word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	for ; count > 4; count -= 4 { // leaves a block for the pointers to rest on
		*(*W)(dst) = *(*W)(src)
		*(*W)(unsafe.Add(dst, dstStride)) = *(*W)(unsafe.Add(src, srcStride))
		dst, src = unsafe.Add(dst, 2*dstStride), unsafe.Add(src, 2*srcStride)
		*(*W)(dst) = *(*W)(src)
		*(*W)(unsafe.Add(dst, dstStride)) = *(*W)(unsafe.Add(src, srcStride))
		dst, src = unsafe.Add(dst, 2*dstStride), unsafe.Add(src, 2*srcStride)
	}
	for i := range count {
		*(*W)(unsafe.Add(dst, i*dstStride)) = *(*W)(unsafe.Add(src, i*srcStride))
	}
}

// copyEnds copies blocks of between one and two Ws, by two moves that overlap.
func copyEnds[W word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, block, count int) {
	last := block - int(unsafe.Sizeof(*(*W)(dst)))
	dstEnd, srcEnd := unsafe.Add(dst, last), unsafe.Add(src, last)
	for d, s := 0, 0; count > 0; d, s, count = d+dstStride, s+srcStride, count-1 {
		*(*W)(unsafe.Add(dst, d)) = *(*W)(unsafe.Add(src, s))
		*(*W)(unsafe.Add(dstEnd, d)) = *(*W)(unsafe.Add(srcEnd, s))
	}
}
