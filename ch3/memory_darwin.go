package ch3

import "golang.org/x/sys/unix"

// fitsMemory reports whether the host could hold n bytes at all.
func fitsMemory(n int) bool {
	total, err := unix.SysctlUint64("hw.memsize")
	return err != nil || uint64(n) <= total
}
