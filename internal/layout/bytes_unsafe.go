package layout

import "unsafe"

// Bytes returns the memory of s. T must hold no pointers.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// BytesOf returns the memory of *v. T must hold no pointers.
func BytesOf[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

// Elements returns the whole Ts in b, which must be aligned for T. T must hold
// no pointers. If its size is zero, the result is empty.
func Elements[T any](b []byte) []T {
	size := int(unsafe.Sizeof(*(*T)(nil)))
	if size == 0 || len(b) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/size)
}

// Count returns how many whole Ts fit in n bytes; 0 if T has no size.
func Count[T any](n int) int {
	var zero *T
	if size := unsafe.Sizeof(*zero); size != 0 {
		return int(uintptr(n) / size)
	}
	return 0
}

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}
