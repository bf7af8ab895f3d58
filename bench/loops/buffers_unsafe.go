package main

import "unsafe"

// aligned returns n bytes that start on a page, all touched.
func aligned(n int) []byte {
	b := make([]byte, n+page)
	for i := range b {
		b[i] = 0x3f
	}
	skip := int(-uintptr(unsafe.Pointer(&b[0])) % page)
	return b[skip : skip+n]
}

// doubles requires that b start on a multiple of 8.
func doubles(b []byte) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(&b[0])), len(b)/8)
}
