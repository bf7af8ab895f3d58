//go:build linux && !portable && !race

package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// The sockets never block, so these calls need not tell Go's scheduler.

// transmit writes a and then b, and returns how many bytes the kernel took.
func transmit(fd int, a, b []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.MSG_NOSIGNAL, fd, a, b)
}

// receive fills a and then b, and returns how many bytes there were.
func receive(fd int, a, b []byte) (int, error) {
	return transfer(unix.SYS_RECVFROM, unix.SYS_RECVMSG, 0, fd, a, b)
}

func transfer(single, vectored, flags uintptr, fd int, a, b []byte) (int, error) {
	var n uintptr
	var errno unix.Errno
	if len(a) == 0 {
		a, b = b, nil
	}
	if len(b) == 0 {
		n, _, errno = unix.RawSyscall6(single, uintptr(fd), uintptr(unsafe.Pointer(&a[0])), uintptr(len(a)), flags, 0, 0)
	} else {
		parts := [2]unix.Iovec{{Base: &a[0]}, {Base: &b[0]}}
		parts[0].SetLen(len(a))
		parts[1].SetLen(len(b))
		message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
		n, _, errno = unix.RawSyscall(vectored, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	}
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
