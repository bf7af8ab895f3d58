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

// A coreMask is a set of cores.
type coreMask struct{ set unix.CPUSet }

func (m *coreMask) has(core int) bool { return m.set.IsSet(core) }

func (m *coreMask) count() int { return m.set.Count() }

// allowedCores returns the cores that this thread may use; none if the system does not say.
func allowedCores() (m coreMask) {
	_ = unix.SchedGetaffinity(0, &m.set)
	return m
}

// moveTo moves this thread to a core that it may use, and reports whether it did.
// It narrows the thread's affinity for a moment, and leaves it as it was.
func moveTo(core int) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var to unix.CPUSet
	to.Set(core)
	allowed := allowedCores()
	if !allowed.has(core) || unix.SchedSetaffinity(0, &to) != nil {
		return false
	}
	_ = unix.SchedSetaffinity(0, &allowed.set) // it was valid a moment ago
	return true
}
