package layout

import "unsafe"

// Count returns how many whole Ts fit in n bytes; 0 if T has no size.
func Count[T any](n int) int {
	var zero *T
	if size := unsafe.Sizeof(*zero); size != 0 {
		return int(uintptr(n) / size)
	}
	return 0
}
