package ch3

import "golang.org/x/sys/unix"

// fitsMemory reports whether the host could hold n bytes at all.
func fitsMemory(n int) bool {
	var info unix.Sysinfo_t
	return unix.Sysinfo(&info) != nil || uint64(n) <= (info.Totalram+info.Totalswap)*uint64(info.Unit)
}
