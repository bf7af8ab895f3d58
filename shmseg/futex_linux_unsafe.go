//go:build linux && !portable

package shmseg

import (
	"math"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The shared forms of the operations, since the word is in several processes.
const opWait, opWake = 0, 1

// futexWait returns once word no longer holds value. It goes through the
// scheduler's Syscall6, or the collector would wait for the sleeper.
func futexWait(word *atomic.Uint32, value uint32) {
	for word.Load() == value {
		// Each error (EINTR, EAGAIN) means only that the word is worth another look.
		_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWait, uintptr(value), 0, 0, 0)
	}
}

func futexWake(word *atomic.Uint32) {
	// It cannot fail on a mapped, aligned word.
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWake, math.MaxInt32, 0, 0, 0)
}
