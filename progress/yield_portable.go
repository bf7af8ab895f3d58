//go:build !linux || portable

package progress

import "time"

// yieldCore lets another runnable thread have this core, by the shortest sleep.
func yieldCore() { time.Sleep(time.Microsecond) }
