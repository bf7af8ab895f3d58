//go:build (amd64 || arm64) && !portable

package window

import "unsafe"

// onHeap returns mem, unless it lies on the calling goroutine's stack, which may
// move. The result may be kept for as long as the caller's own caller waits, and
// the compiler does not take that for an escape of mem.
//
// Go has no plain way to do this. If a Get let its slice escape, one in place would allocate; and
// if every reply came through borrowed memory, a Get of 64 KiB would take half as long again.
func onHeap(mem []byte) ([]byte, bool) {
	p := offStack(unsafe.SliceData(mem))
	if p == nil {
		return nil, false
	}
	return unsafe.Slice(p, len(mem)), true
}

// offStack returns p, or nil if it is between the bounds of the stack. Those are the first
// two words of the runtime's g, where the prologue of every function and cgo rely on them.
// Should a release of Go move them, they would no longer enclose the stack pointer. It
// then returns nil for every p, which is slower but safe, and fails this package's test.
//
//go:noescape
func offStack(p *byte) *byte
