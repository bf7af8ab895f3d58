//go:build linux && !portable

package progress

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/hw"
)

// yieldCore lets another runnable thread have this core. The thread stays
// runnable, so it need not give up its P.
func yieldCore() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// currentCore returns the core that this thread runs on, if the system says.
func currentCore() (int, bool) {
	if core, known := hw.Core(); known {
		return core, true
	}
	var core uint32
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	return int(core), errno == 0
}

// leaveCore moves this thread to another core that it may use, and leaves its
// affinity as it was.
func leaveCore(core int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	others := allowed
	others.Clear(core)
	if others.Count() > 0 && unix.SchedSetaffinity(0, &others) == nil {
		_ = unix.SchedSetaffinity(0, &allowed) // it was valid a moment ago
	}
}
