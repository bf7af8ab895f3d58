//go:build !amd64 || race || portable

package hw

import "sync/atomic"

// Release stores v so that whoever loads it also sees this goroutine's earlier
// writes. Callers may not count on it to order their later loads.
func Release(word *atomic.Uint32, v uint32) { word.Store(v) }
