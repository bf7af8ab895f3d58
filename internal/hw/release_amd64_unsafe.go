//go:build amd64 && !race && !portable

package hw

import (
	"sync/atomic"
	"unsafe"
)

// Release stores v so that whoever loads it also sees this goroutine's earlier
// writes. Unlike Store it does not order later loads, and so does not wait for
// those writes to leave the core. On amd64 every store has that order, and the
// compiler keeps it.
func Release(word *atomic.Uint32, v uint32) { *(*uint32)(unsafe.Pointer(word)) = v }
