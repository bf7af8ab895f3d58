package mpi

import "unsafe"

// blockAs returns the n Ts of an arena's block. Unlike layout.Elements it keeps the
// address of an empty block, by which Release knows it; no T need fit there.
//
//go:nocheckptr
func blockAs[T any](mem []byte, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(mem))), n)
}
