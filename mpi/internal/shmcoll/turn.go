package shmcoll

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/nempi/nempi/internal/hw"
)

// A waiter for a turn looks at growing intervals, up to one that costs no
// measurable share of a core.
const firstNap, longestNap = 10 * time.Microsecond, 10 * time.Millisecond

// A turn is a lock that is almost never contended: only by a goroutine that
// starts a collective while another is still in one. So unlocking is a plain
// store that wakes nobody, which saves a tenth of a barrier's time.
type turn struct {
	held    atomic.Uint32
	waiters atomic.Int32
	queue   sync.Mutex
}

// Lock takes the turn, after those who wait for it already.
func (t *turn) Lock() {
	if !t.TryLock() { // pairs with the Release in Unlock
		t.wait()
	}
}

func (t *turn) wait() {
	t.waiters.Add(1)
	t.queue.Lock()
	for nap := firstNap; !t.held.CompareAndSwap(0, 1); nap = min(nap+nap/4, longestNap) {
		time.Sleep(nap)
	}
	t.queue.Unlock()
	t.waiters.Add(-1)
}

// Unlock ends the turn.
func (t *turn) Unlock() { hw.Release(&t.held, 0) }

// TryLock takes the turn if it is free and nobody waits for it.
func (t *turn) TryLock() bool { return t.waiters.Load() == 0 && t.held.CompareAndSwap(0, 1) }
