// Package proctest measures and limits what a test's own process holds. It imports
// nothing of nempi, so every layer's tests can use it. If the system refuses a call, it panics.
package proctest

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// CPUTime returns how long the process has run, in user space and in the kernel.
func CPUTime() time.Duration {
	var usage unix.Rusage
	check(unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// Descriptors counts the open descriptors. It needs Linux.
func Descriptors() int {
	open, err := os.ReadDir("/proc/self/fd")
	check(err)
	return len(open)
}

// SharedMappings counts the writable mappings of shared memory. It needs Linux.
func SharedMappings() int {
	maps, err := os.ReadFile("/proc/self/maps")
	check(err)
	return strings.Count(string(maps), " rw-s ")
}

// DenyDescriptors makes every attempt at a new descriptor fail, until allow is called.
func DenyDescriptors() (allow func()) {
	const standardStreams = 3
	var usual unix.Rlimit
	check(unix.Getrlimit(unix.RLIMIT_NOFILE, &usual))
	check(unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: standardStreams, Max: usual.Max}))
	return func() { check(unix.Setrlimit(unix.RLIMIT_NOFILE, &usual)) }
}
