package lmt

import "unsafe"

// Address returns where b lies, for another process. Since stacks move, b must
// be reachable from the heap, and stay so while the address is in use.
func Address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }
