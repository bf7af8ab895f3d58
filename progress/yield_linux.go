//go:build linux && !portable

package progress

import "golang.org/x/sys/unix"

// yieldCore lets another runnable thread have this core. The thread stays
// runnable, so it need not give up its P.
func yieldCore() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
