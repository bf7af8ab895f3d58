package window

import (
	"sync"
	"sync/atomic"
)

// A lane puts this rank's operations on one far part in a single order. Unlike
// with a mutex, an operation can take its place without waiting for it.
type lane struct {
	mu      sync.Mutex
	busy    bool
	waiting []chan struct{}

	written uint64        // bytes sent that asked for no reply; guarded by the turn
	applied atomic.Uint64 // how many of them a reply has shown to be applied
}

// A turn is a place in a lane. Its holder must wait, and then end it.
type turn struct {
	lane  *lane
	comes chan struct{} // nil if the lane was idle
}

func (l *lane) join() turn {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := turn{lane: l}
	if l.busy {
		t.comes = make(chan struct{})
		l.waiting = append(l.waiting, t.comes)
	}
	l.busy = true
	return t
}

func (t turn) wait() {
	if t.comes != nil {
		<-t.comes
	}
}

func (t turn) end() {
	l := t.lane
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.busy = len(l.waiting) > 0; l.busy {
		close(l.waiting[0])
		l.waiting = l.waiting[1:]
	}
}

// confirm notes that the first n bytes written have been applied.
func (l *lane) confirm(n uint64) {
	for old := l.applied.Load(); old < n && !l.applied.CompareAndSwap(old, n); {
		old = l.applied.Load()
	}
}
