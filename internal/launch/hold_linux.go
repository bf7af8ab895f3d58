//go:build !portable

package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// forkExecHeld is syscall.ForkExec that calls prepare before the program's first
// instruction. It holds the process by tracing it across the exec; where the
// system refuses that, prepare runs just after the start.
func forkExecHeld(path string, argv []string, attr *syscall.ProcAttr, prepare func(pid int)) (int, error) {
	runtime.LockOSThread() // only the thread that forked can let go
	defer runtime.UnlockOSThread()
	attr.Sys.Ptrace = true
	pid, err := syscall.ForkExec(path, argv, attr)
	if attr.Sys.Ptrace = false; err != nil {
		if pid, err = syscall.ForkExec(path, argv, attr); err == nil {
			prepare(pid)
		}
		return pid, err
	}
	var info unix.Siginfo
	for errors.Is(unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
	}
	prepare(pid)
	_ = syscall.PtraceDetach(pid) // fails only if it has been killed
	return pid, nil
}

// goNote is the type and the name of the ELF note that Go's linker puts in an
// executable's first page.
var goNote = []byte("\x04\x00\x00\x00Go\x00\x00")

// worthHolding reports whether a program may be a wrapper, and can be held. A Go
// program is taken for a rank, since holding makes ranks start one after the
// other; and a traced program would not gain its privileges.
func worthHolding(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close() //nolint:errcheck // it was only read
	if info, err := f.Stat(); err != nil || info.Mode()&(os.ModeSetuid|os.ModeSetgid) != 0 {
		return false
	}
	if _, err := unix.Getxattr(path, "security.capability", nil); err == nil {
		return false
	}
	page, _ := io.ReadAll(io.LimitReader(f, 4096)) // exec will report a file that cannot be read
	return !bytes.Contains(page, goNote)
}
