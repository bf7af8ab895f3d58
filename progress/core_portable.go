//go:build !linux || portable

package progress

import "time"

// yieldCore lets another runnable thread have this core, by the shortest sleep.
func yieldCore() { time.Sleep(time.Microsecond) }

func currentCore() (int, bool) { return 0, false }

func leaveCore(int) {}
