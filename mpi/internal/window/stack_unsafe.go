//go:build (amd64 || arm64) && !portable

package window

import "unsafe"

// onHeap returns mem, unless it lies on the calling goroutine's stack, which may
// move. The result may be kept for as long as the caller's own caller waits, and
// the compiler does not take that for an escape of mem.
func onHeap(mem []byte) ([]byte, bool) {
	p := offStack(unsafe.SliceData(mem))
	if p == nil {
		return nil, false
	}
	return unsafe.Slice(p, len(mem)), true
}

// offStack returns p, or nil if it is between the bounds of the stack. Those are the first
// two words of the runtime's g, where the prologue of every function and cgo rely on them.
//
//go:noescape
func offStack(p *byte) *byte
