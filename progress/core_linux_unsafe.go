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

// allowedCores returns the cores that this thread may use; none if the system does not say.
func allowedCores() (m coreMask) {
	_ = unix.SchedGetaffinity(0, &m.set)
	return m
}

// leaveCore moves this thread to any other core that it may use.
func leaveCore(core int) { visit(func(to *unix.CPUSet) { to.Clear(core) }) }

// moveTo moves this thread to a core that it may use, and reports whether it did.
func moveTo(core int) bool {
	return visit(func(to *unix.CPUSet) {
		to.Zero()
		to.Set(core)
	})
}

// visit narrows this thread's affinity for a moment, and leaves it as it was.
func visit(narrow func(*unix.CPUSet)) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	allowed := allowedCores().set
	to := allowed
	narrow(&to)
	if allowed.Count() == 0 || unix.SchedSetaffinity(0, &to) != nil {
		return false
	}
	_ = unix.SchedSetaffinity(0, &allowed) // it was valid a moment ago
	return true
}
