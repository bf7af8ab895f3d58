package core

import (
	"errors"
	"sync"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/observe"
	"github.com/nempi/nempi/shmseg/arena"
)

// A write after Release or Give is found if it comes before the rank has released or given
// this many more bytes or blocks. They bound the memory that -check costs. The newest block is kept whatever its size.
const quarantineBytes, quarantineBlocks = 64 << 20, 4096

// A quarantine keeps, under -check, the blocks that the program has released or
// given out of use for a while, and then sees whether they have changed.
type quarantine struct {
	mu     sync.Mutex
	blocks []quarantined // oldest first
	bytes  int
	closed bool
}

// A quarantined block is disowned, so the program cannot release it again.
type quarantined struct {
	ref  arena.Ref
	size int
	seal observe.Seal
}

// Alloc returns a zeroed block for the program.
func (w *World) Alloc(size int) ([]byte, error) {
	mem, err := w.Heap().Alloc(size, true)
	if w.place.Settings.Check && errors.Is(err, errs.Arg) {
		w.quarantine.empty(w)
		return w.Heap().Alloc(size, true)
	}
	return mem, err
}

// Release frees a block of the program's.
func (w *World) Release(mem []byte) error {
	if !w.place.Settings.Check {
		return w.Heap().Release(mem)
	}
	block, err := w.isolate(mem)
	if err == nil {
		w.quarantine.add(w, block)
	}
	return err
}

// Give is Channel.Give for the program. Under -check it gives a copy, since the
// receiver may write to what it gets.
func (c *Comm) Give(op *p2p.Op) error {
	w, channel, mem := c.World(), c.PointToPoint(), op.Buf.Span()
	if !w.place.Settings.Check {
		return channel.Give(op)
	}
	heap := w.Heap()
	if _, err := heap.Held(mem); err != nil {
		return op.Explain(channel.Rank(), err)
	}
	double, err := heap.Alloc(len(mem), false)
	if err != nil {
		return channel.Give(op) // unchecked
	}
	copy(double, mem)
	block, err := w.isolate(mem)
	if err != nil {
		return op.Explain(channel.Rank(), errors.Join(err, heap.Release(double)))
	}
	op.Buf.SetDense(double, op.Buf.Item())
	if err := channel.Give(op); err != nil {
		_, _ = heap.Adopt(block.ref, block.size) // this rank has just disowned it
		_ = heap.Release(double)                 // and still holds this
		return err
	}
	w.quarantine.add(w, block)
	return nil
}

// isolate notes the bytes of the held block that mem starts, and disowns it.
func (w *World) isolate(mem []byte) (block quarantined, err error) {
	whole, err := w.Heap().Held(mem)
	if err != nil {
		return block, err
	}
	block.size, block.seal = len(whole), observe.NewSeal(whole)
	block.ref, err = w.Heap().Disown(mem)
	return block, err
}

func (q *quarantine) add(w *World, block quarantined) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.blocks = append(q.blocks, block)
	q.bytes += block.size
	for len(q.blocks) > quarantineBlocks || len(q.blocks) > 1 && q.bytes > quarantineBytes || len(q.blocks) > 0 && q.closed {
		q.evict(w)
	}
}

// evict checks the oldest block, and frees it.
func (q *quarantine) evict(w *World) {
	block := q.blocks[0]
	q.blocks = q.blocks[1:]
	q.bytes -= block.size
	// Adopt fails only if an older stale slice was written over the block's header.
	if mem, err := w.Heap().Adopt(block.ref, block.size); err == nil {
		w.observer.Verify(block.seal, mem)
		_ = w.Heap().Release(mem) // it is held
	}
}

func (q *quarantine) empty(w *World) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.blocks) > 0 {
		q.evict(w)
	}
}

// close empties the quarantine for good.
func (q *quarantine) close(w *World) {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.empty(w)
}
