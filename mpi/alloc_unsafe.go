package mpi

import "unsafe"

// blockAs returns an arena's block as n Ts. Unlike layout.Elements it keeps the address
// of an empty block, because Release finds a block by its address. That block may be too
// small for one T, which checkptr would object to.
//
//go:nocheckptr
func blockAs[T any](mem []byte, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(mem))), n)
}
