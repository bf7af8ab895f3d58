//go:build race

package arena

import (
	"runtime"
	"unsafe"
)

// watched reports whether the race detector sees the arenas. Every released block
// then goes through its owner's stack, where the owner reads its seal.
func (h *Heap) watched() bool { return h.annex.OnHeap() }

// letGo publishes the new state of a block that this rank held, and makes any
// further use by this rank a race. A new goroutine, which is ordered after all
// that the caller has done and before nothing that it will do, declares that it
// writes the block. It then stores the seal, and so is ordered before the block's
// next holder, which reads that.
func (h *Heap) letGo(a *arena, ref Ref, size int, s state) {
	if !h.watched() {
		a.header(ref).set(ref, s)
		return
	}
	done := make(chan struct{})
	go a.givenOrReleased(ref, size, s, done)
	runtime.RaceDisable() // so that this orders nothing
	<-done
	runtime.RaceEnable()
}

// givenOrReleased gives the detector's report a name that explains it.
func (a *arena) givenOrReleased(ref Ref, size int, s state, done chan<- struct{}) {
	declare(runtime.RaceWriteRange, a.bytes(ref, size))
	a.header(ref).set(ref, s)
	close(done)
}

// declare is a frame of its own because the report leaves out the one that makes the call.
//
//go:noinline
func declare(access func(unsafe.Pointer, int), mem []byte) {
	access(unsafe.Pointer(unsafe.SliceData(mem)), len(mem))
}
