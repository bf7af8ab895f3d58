//go:build !linux || portable

package progress

import "golang.org/x/sys/unix"

// yieldCore lets another runnable thread have this core, by the shortest sleep. It is not
// time.Sleep, which allocates on a goroutine's first call: each tick runs on a new one.
func yieldCore() {
	_, _ = unix.Select(0, nil, nil, nil, &unix.Timeval{Usec: 1}) // a signal may cut it short
}

func currentCore() (int, bool) { return 0, false }

type coreMask struct{}

func (*coreMask) has(int) bool { return false }

func (*coreMask) start() int { return 0 }

func (*coreMask) read() {}

func (*coreMask) count() int { return 0 }

func (*coreMask) moveTo(int) bool { return false }
