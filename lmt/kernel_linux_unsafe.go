//go:build linux && !portable

package lmt

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Kernel returns the system's way to copy between processes, or nil if it has none.
func Kernel() Copier { return kernel{} }

type kernel struct{}

func (kernel) Read(pid int, dst []byte, remote uint64) error {
	return crossCopy(unix.SYS_PROCESS_VM_READV, pid, dst, remote)
}

func (kernel) Write(pid int, remote uint64, src []byte) error {
	return crossCopy(unix.SYS_PROCESS_VM_WRITEV, pid, src, remote)
}

// crossCopy does not tell the scheduler: like a copy in memory, it keeps its
// core busy for a bounded time.
func crossCopy(call uintptr, pid int, local []byte, remote uint64) error {
	for len(local) > 0 {
		here := unix.Iovec{Base: &local[0]}
		here.SetLen(len(local))
		there := unix.RemoteIovec{Base: uintptr(remote), Len: len(local)}
		n, _, errno := unix.RawSyscall6(call, uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
		switch {
		case errno == unix.EINTR:
		case errno != 0:
			return errno
		case n == 0:
			return unix.EFAULT
		default:
			local, remote = local[n:], remote+uint64(n)
		}
	}
	return nil
}

// zombie reads a byte at address 0: a live process answers EFAULT, and one that
// has ended ESRCH, even before it is reaped.
func zombie(pid int) bool {
	return kernel{}.Read(pid, make([]byte, 1), 0) == error(unix.ESRCH) //nolint:errorlint // it is a bare errno
}
