package window

import (
	"sync"
	"sync/atomic"
)

// A lane puts this rank's operations on one far part in a single order. Unlike
// with a mutex, an operation can take its place without waiting for it.
type lane struct {
	window *state

	wanted  atomic.Int32 // how many operations have the turn or have joined for it
	mu      sync.Mutex
	waiting []place
	vacant  bool // the turn has been passed on before its taker was in waiting

	// Written only with the turn.
	sent     atomic.Uint64 // the cost of the requests whose callers have not waited for a reply
	tag      int32         // of the latest reply that was asked for
	indirect bool          // direct copy cannot reach the part
	short    [shortRequest]byte

	applied atomic.Uint64 // how much of sent a reply has shown to be applied
	parked  int           // calls that may be waiting for its lock or ledger; guarded by state.mu
}

// shortRequest is the longest that is put together in its lane, which is quicker than borrowing memory.
const shortRequest = 128

// A place is that of a blocking call, or else of a nonblocking one.
type place struct {
	comes chan struct{}
	op    *nonblocking
}

// join gives the caller the turn if the lane is idle, and otherwise lines up op. With
// a nil op it waits for the turn. Whoever gets the turn must call end.
func (l *lane) join(op *nonblocking) (hasTurn bool) {
	if l.wanted.Add(1) == 1 {
		return true
	}
	l.mu.Lock()
	if l.vacant {
		l.vacant = false
		l.mu.Unlock()
		return true
	}
	mine := place{op: op}
	if op == nil {
		mine.comes = make(chan struct{})
	}
	l.waiting = append(l.waiting, mine)
	l.mu.Unlock()
	if op == nil {
		l.window.block(mine.comes)
	}
	return op == nil
}

// end passes the turn on.
func (l *lane) end() {
	if op := l.next(); op != nil {
		go l.workOff(op)
	}
}

// next passes the turn on, and returns the nonblocking operation that has it now, if one has.
func (l *lane) next() *nonblocking {
	if l.wanted.Add(-1) == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		l.vacant = true
		return nil
	}
	first := l.waiting[0]
	l.waiting[0], l.waiting = place{}, l.waiting[1:]
	if len(l.waiting) == 0 {
		l.waiting = nil
	}
	if first.op == nil {
		close(first.comes)
	}
	return first.op
}

// workOff runs op, which has the turn, and the nonblocking operations right behind
// it. So a lane needs one goroutine, however many wait in it.
func (l *lane) workOff(op *nonblocking) {
	for ; op != nil; op = l.next() {
		if !op.try() {
			op.finish(op.run())
		}
	}
}

// unapplied returns how much of sent may not have been applied.
func (l *lane) unapplied() uint64 { return l.sent.Load() - l.applied.Load() }

// flushed reports, without the turn, whether every operation that has joined is known to have applied.
func (l *lane) flushed() bool { return l.wanted.Load() == 0 && l.unapplied() == 0 }

// confirm notes that the first n of sent have been applied.
func (l *lane) confirm(n uint64) {
	for old := l.applied.Load(); old < n && !l.applied.CompareAndSwap(old, n); {
		old = l.applied.Load()
	}
}
