package window

import (
	"sync/atomic"
	"unsafe"
)

// A cell is a number of 1, 2, 4 or 8 bytes, aligned to its width. Its methods
// return its bits with zeros above, and ignore the higher bits of their arguments.
//
// Go has no atomics narrower than 4 bytes, so a narrow cell changes by
// compare-and-swap on the aligned word around it. That word is in the same page
// and allocation, and its other bytes keep their values.
type cell struct {
	p     unsafe.Pointer
	width int
}

// cellAt returns the cell at the start of mem, which has at least width bytes.
func cellAt(mem []byte, width int) cell { return cell{unsafe.Pointer(&mem[0]), width} }

// word returns the word around a cell of up to 4 bytes, and the cell's bits in
// it. Every supported processor is little-endian.
func (c cell) word() (word *atomic.Uint32, shift uintptr, mask uint32) {
	offset := uintptr(c.p) % 4
	return (*atomic.Uint32)(unsafe.Add(c.p, -int(offset))), 8 * offset, (1<<(8*c.width) - 1) << (8 * offset)
}

// peek reads a cell that nobody else is writing.
func (c cell) peek() uint64 {
	switch c.width {
	case 1:
		return uint64(*(*uint8)(c.p))
	case 2:
		return uint64(*(*uint16)(c.p))
	case 4:
		return uint64(*(*uint32)(c.p))
	}
	return *(*uint64)(c.p)
}

func (c cell) load() uint64 {
	if c.width == 8 {
		return atomic.LoadUint64((*uint64)(c.p))
	}
	word, shift, mask := c.word()
	return uint64(word.Load() & mask >> shift)
}

// addWide is add for a cell of 8 bytes.
func (c cell) addWide(delta uint64) (old uint64) {
	return atomic.AddUint64((*uint64)(c.p), delta) - delta
}

func (c cell) add(delta uint64) (old uint64) {
	switch c.width {
	case 8:
		return c.addWide(delta)
	case 4:
		return uint64(atomic.AddUint32((*uint32)(c.p), uint32(delta)) - uint32(delta))
	}
	for {
		old = c.load()
		if c.compareAndSwap(old, old+delta) {
			return old
		}
	}
}

func (c cell) compareAndSwap(old, next uint64) bool {
	switch c.width {
	case 8:
		return atomic.CompareAndSwapUint64((*uint64)(c.p), old, next)
	case 4:
		return atomic.CompareAndSwapUint32((*uint32)(c.p), uint32(old), uint32(next))
	}
	word, shift, mask := c.word()
	for {
		whole := word.Load()
		if whole&mask != uint32(old)<<shift&mask {
			return false
		}
		if word.CompareAndSwap(whole, whole&^mask|uint32(next)<<shift&mask) {
			return true
		}
	}
}
