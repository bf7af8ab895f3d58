package launch

import (
	"runtime"
	"runtime/debug"
	"sync"
	"time"
)

// A child is in our process group from its fork until it moves to its own, or to a rank's. If
// the terminal stops our group just then, for Ctrl-Z or for a write under tostop, the child takes
// the signal along and stops before its exec. A shell's fg no longer reaches it, and ForkExec,
// which awaits the exec, would never return. So another goroutine continues the child.

// forkTime is how long a fork may take before we look for a stopped child. Most take under 1 ms.
const forkTime = 50 * time.Millisecond

// guardFork calls fork, which starts a child in a process group, or in a new one if group is 0.
func (t *terminal) guardFork(group int, fork func()) {
	if !t.exists {
		fork()
		return
	}
	if t.standalone && !t.forking {
		t.beginForks()
	}
	forked := make(chan struct{})
	var guard sync.WaitGroup
	guard.Go(func() {
		for {
			select {
			case <-forked:
				return
			case <-time.After(forkTime):
				continueBeforeExec(group)
			}
		}
	})
	fork()
	close(forked)
	guard.Wait()
}

// beginForks sees to it that other goroutines run during a fork. ForkExec keeps its processor
// and cannot be preempted, so they need a second one, and a garbage collection would stop them to wait for it.
func (t *terminal) beginForks() {
	if runtime.GOMAXPROCS(0) == 1 {
		runtime.GOMAXPROCS(2)
	}
	t.forking, t.gcPercent = true, debug.SetGCPercent(-1)
	runtime.GC()           // it queues behind a collection that was just about to begin
	debug.SetGCPercent(-1) // and this behind its last step, which also waits for every processor
}

// endForks lets garbage be collected again.
func (t *terminal) endForks() {
	if t.forking {
		t.forking = false
		debug.SetGCPercent(t.gcPercent)
	}
}
