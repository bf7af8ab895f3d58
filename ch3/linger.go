package ch3

import (
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/progress"
)

// The calls in this file are for shared-memory groups and windows, which work in shared memory
// and go round the engine. They wait by the same bounds as the fast paths in fast.go.

// An Arrival is a change in shared memory that some of the host's ranks will make.
type Arrival interface {
	progress.Condition
	// Elsewhere reports whether all of those ranks are on other cores than this one.
	Elsewhere() bool
}

// Linger waits a moment for an arrival, without the lock, and reports whether it
// came. If not, the caller goes on with Await. The arrival may read only
// atomics, and what belongs to the calling goroutine.
func (e *Engine) Linger(a Arrival) bool {
	for spent, held := 0, 0; spent < shortcutSpins && !e.inspected; {
		switch {
		case e.loop.MaySpin():
			spent++
			hw.Pause()
		case held < holdSpins && a.Elsewhere():
			held++
			hw.Pause()
		default:
			spent += shortcutSpins / shortcutYields
			e.loop.Breathe()
		}
		if a.Holds() {
			return true
		}
	}
	return false
}

// MaySpin reports, without the lock, whether a spin would take no core that another rank needs.
func (e *Engine) MaySpin() bool { return e.loop.MaySpin() }

// Order shows the race detector that a call which goes round the engine comes
// between the rank's other calls: it cannot see order that passes through
// another process. In other builds it does nothing.
func (e *Engine) Order() {
	if raceBuild {
		e.loop.Lock()
		defer e.loop.Unlock()
	}
}

// Refuses reports, without the lock, whether the engine has begun to close or has failed.
func (e *Engine) Refuses() bool { return e.refuses.Load() }
