package progress

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nempi/nempi/internal/hw"
)

const (
	// A contender spins for about as long as a short message takes, then
	// yields for about as long as the longest copy, and then naps.
	lockSpins, lockYields = 50, 200
	lockNap               = 50 * time.Microsecond
)

// A lock costs one atomic instruction where sync.Mutex costs two, which is a
// fifth of a small message's time. The price is that unlocking wakes nobody, so
// the first contender must watch the word. That suits a lock whose holder never
// blocks. The other contenders sleep in the queue.
type lock struct {
	held atomic.Uint32
	// contenders counts goroutines that want the lock. The poller spins with
	// the lock held, and lets go when it sees one.
	contenders atomic.Int32
	queue      sync.Mutex
}

// Lock takes the rank's lock.
func (l *lock) Lock() {
	if !l.held.CompareAndSwap(0, 1) { // pairs with the Release in Unlock
		l.contend()
	}
}

// Unlock releases the rank's lock.
func (l *lock) Unlock() { hw.Release(&l.held, 0) }

func (l *lock) contend() {
	l.contenders.Add(1)
	l.queue.Lock()
	for tries := 0; l.held.Load() != 0 || !l.held.CompareAndSwap(0, 1); tries++ {
		switch {
		case tries < lockSpins:
			hw.Pause()
		case tries < lockSpins+lockYields:
			// The holder may be waiting for this P, or for this core.
			runtime.Gosched()
			yieldCore()
		default:
			time.Sleep(lockNap)
		}
	}
	l.queue.Unlock()
	l.contenders.Add(-1)
}

// giveWay lets those who want the lock have it first.
func (l *lock) giveWay() {
	l.Unlock()
	for spins := 0; l.contenders.Load() != 0 && spins < lockSpins; spins++ {
		hw.Pause()
	}
	if l.contenders.Load() != 0 {
		runtime.Gosched()
	}
	l.contend()
}
