package memlimit

import "golang.org/x/sys/unix"

// Read returns the machine's whole memory: macOS compresses and swaps the rest.
func Read() (limits Limits) {
	boot, _ := unix.Sysctl("kern.bootsessionuuid") // without it all hosts count as one, which only refuses sooner
	if size, err := unix.SysctlUint64("hw.memsize"); err == nil {
		limits[Machine] = Limit{poolNamed(boot), int(size)}
	}
	return limits
}

func freeSwap() int { return 0 }

// addressSpace has no bound, as macOS does not enforce ulimit -v.
func addressSpace() int { return unlimited }
