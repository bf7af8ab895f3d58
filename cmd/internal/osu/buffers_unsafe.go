package osu

import (
	"os"
	"unsafe"
)

// pageAligned returns n zeroed bytes that start on a page, as the OSU benchmarks' buffers do.
func pageAligned(n int) []byte {
	page := os.Getpagesize()
	b := make([]byte, n+page)
	skip := int(-uintptr(unsafe.Pointer(&b[0])) % uintptr(page))
	return b[skip : skip+n]
}

// elements requires that b be aligned for a T.
func elements[T term](b []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(T(0))))
}
