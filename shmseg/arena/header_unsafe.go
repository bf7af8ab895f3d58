package arena

import "unsafe"

// header returns the header of the block at ref, for which mayStartBlock holds.
func (a *arena) header(ref Ref) *header {
	at := ref - a.base
	return (*header)(unsafe.Pointer((*[headerSize]byte)(a.mem[at-headerSize : at])))
}

// addressOf returns where mem starts, even if it is empty. Arenas never move.
func addressOf(mem []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(mem)))) }
