//go:build linux

package tcp

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// readInfo is unix.GetsockoptTCPInfo without its allocation, which every
// connection would make once a second. It reports whether it has filled in info.
func readInfo(fd int, info *unix.TCPInfo) bool {
	size := uint32(unix.SizeofTCPInfo)
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.IPPROTO_TCP, unix.TCP_INFO,
		uintptr(unsafe.Pointer(info)), uintptr(unsafe.Pointer(&size)), 0)
	return errno == 0
}
