// Package arena allocates memory that every rank of a host can reach, and lets
// ranks hand it to each other.
//
// An arena is an extent of the segment's annex. One rank adds it, and owns it: only
// that rank allocates from it, with records that are private to it (freelist.go),
// and gives it pages (pages.go). The others map it on first use, with no help from
// the owner (directory.go).
//
// A block is held by at most one rank, which need not be its owner:
//
//	free --Alloc--> held --Disown--> loose --Adopt--> held --Release--> released --> free
//
// A rank that releases another's block pushes it on the owner's stack, and the
// owner frees it later (header.go). No rank ever waits for another.
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package arena

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/shmseg"
)

// A Ref is a byte's place in the host's arenas, and means the same to each of its
// ranks. 0 is none, the top bit is always clear, and ref+n is n bytes on.
type Ref uint64

// ErrBadRef is wrapped by Adopt and Resolve for a Ref that makes no sense, as
// opposed to a failure to map.
var ErrBadRef = errors.New("bad reference to shared memory")

const (
	// firstArena is small, since in a test it is Go memory. Each later arena is as
	// large as all before it, so a rank has few.
	firstArena = 4 << 20

	// maxBlock is half of a 47-bit address space.
	maxBlock = 1 << 46
)

// A Heap is one rank's use of the host's arenas. Its methods are safe from any
// goroutine, also under the engine's lock.
type Heap struct {
	directory
	limits     func() memlimit.Limits
	sweepEvery time.Duration

	mu     sync.Mutex
	held   map[Ref]int    // the size of each block that this rank holds, whoever owns it
	live   map[Ref]*block // this rank's own blocks that are not free, whoever holds them
	away   int            // how many of those this rank does not hold
	free   freeList
	own    []*arena
	total  int // bytes in own
	closed bool

	idle      int // committed chunks that no live block touches
	allowance int // bytes that may be committed before the limits are read again
	sweeper   *time.Timer
	sweepDue  bool
}

// New carves the table of arenas. It maps nothing, and starts nothing.
func New(p *job.Place, segment *shmseg.Segment) *Heap {
	h := &Heap{limits: memlimit.Read, sweepEvery: sweepEvery, held: map[Ref]int{}, live: map[Ref]*block{}}
	h.local, h.records = p.OwnLocalRank(), shmseg.Carve[record](segment)
	h.annex, h.start = segment.Annex()
	return h
}

// Alloc returns a block of size bytes, which this rank holds. It starts on a cache
// line, and on a page if it is large. An empty one has an address of its own, and
// a capacity of 1 so that slicing keeps that.
func (h *Heap) Alloc(size int, zeroed bool) ([]byte, error) {
	if size < 0 || size > maxBlock {
		return nil, errs.New(errs.Arg, "cannot allocate %d bytes", size)
	}
	b, missing, err := h.reserve(size)
	if err != nil {
		return nil, err
	}
	mem := b.arena.bytes(b.ref(), size)
	switch {
	case missing > 0:
		if err := h.commit(b, missing, size, zeroed); err != nil {
			h.abandon(b)
			return nil, err
		}
	case zeroed:
		clear(mem)
	}
	b.arena.header(b.ref()).init(b.ref(), size)
	return mem, nil
}

// reserve takes a block, and says how many bytes of pages it lacks.
func (h *Heap) reserve(size int) (b *block, missing int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for asked := false; ; asked = true {
		if h.closed {
			return nil, 0, errs.New(errs.Closed, "this rank has called Finalize")
		}
		h.collect()
		b = h.free.take(size)
		if b != nil {
			h.live[b.ref()], h.held[b.ref()] = b, size
			return b, h.occupy(b), nil
		}
		if asked {
			err = h.grow(roomFor(size))
		} else { // an arena is never unmapped, so first see that the block could have pages
			h.mu.Unlock()
			err = h.ask(size, size)
			h.mu.Lock()
		}
		if err != nil {
			return nil, 0, err
		}
	}
}

// grow adds an arena of at least need bytes.
func (h *Heap) grow(need int) error {
	need = roundUp(need, chunkSize)
	ample := max(need, h.total, firstArena)
	a, err := h.add(ample)
	if err != nil && ample > need {
		a, err = h.add(need)
	}
	if err != nil {
		return errs.New(errs.Arg, "%v", err)
	}
	a.chunks = make([]chunk, len(a.mem)/chunkSize)
	h.own = append(h.own, a)
	h.total += len(a.mem)
	h.free.put(&block{arena: a, size: len(a.mem)})
	return nil
}

// abandon undoes reserve, and gives back the pages that a failed commit took.
func (h *Heap) abandon(b *block) {
	h.mu.Lock()
	delete(h.held, b.ref())
	h.recycle(b)
	h.mu.Unlock()
	h.discardIdle(true)
}

// Release frees the held block that mem starts. Anything else is errs.Arg.
func (h *Heap) Release(mem []byte) error {
	h.mu.Lock()
	a, ref, size, err := h.drop(mem)
	if err != nil {
		h.mu.Unlock()
		return err
	}
	closed := h.closed
	if a.owner == h.local && !h.watched() {
		a.header(ref).set(ref, released)
		h.recycle(h.live[ref])
		h.mu.Unlock()
		if closed {
			h.discardIdle(true)
		}
		return nil
	}
	h.countAway(a, 1)
	h.mu.Unlock()
	h.letGo(a, ref, size, released)
	h.handBack(a, ref, size)
	return nil
}

// Disown is Release for a block that lives on, for some rank to Adopt.
func (h *Heap) Disown(mem []byte) (Ref, error) {
	h.mu.Lock()
	a, ref, size, err := h.drop(mem)
	if err != nil {
		h.mu.Unlock()
		return 0, err
	}
	h.countAway(a, 1)
	h.mu.Unlock()
	h.letGo(a, ref, size, loose)
	return ref, nil
}

// Adopt makes this rank the holder of a block that some rank has disowned, and
// returns its first size bytes. Its time does not depend on size.
func (h *Heap) Adopt(ref Ref, size int) ([]byte, error) {
	a, err := h.find(ref, size)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, here := h.held[ref]
	if here || a.owner == h.local && h.live[ref] == nil || !a.mayStartBlock(ref) || !a.header(ref).claim(ref, size) {
		return nil, fmt.Errorf("%w: no block of %d bytes was given at %#x", ErrBadRef, size, ref)
	}
	h.held[ref] = size
	h.countAway(a, -1)
	return a.bytes(ref, size), nil
}

// WillRead says that this rank will read a block that it has disowned, before it adopts
// that again. Only the race detector needs to be told.
func (h *Heap) WillRead(ref Ref) { h.known(ref).header(ref).seal.Load() } // pairs with the store in letGo

// Held returns all of the held block that mem starts, or Release's error.
func (h *Heap) Held(mem []byte) ([]byte, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a, ref, size, err := h.lookUp(mem)
	if err != nil {
		return nil, err
	}
	return a.bytes(ref, size), nil
}

// ErrNotHeld is the error for a slice that does not start a held block. It is an errs.Arg.
var ErrNotHeld = errs.New(errs.Arg, "the slice does not start where one from Alloc or Take does, or was already released or given")

func (h *Heap) lookUp(mem []byte) (a *arena, ref Ref, size int, err error) {
	a, ref = h.locate(mem)
	size, ok := h.held[ref]
	if !ok || len(mem) > size {
		return nil, 0, 0, ErrNotHeld
	}
	return a, ref, size, nil
}

// drop is lookUp, after which this rank no longer holds the block.
func (h *Heap) drop(mem []byte) (a *arena, ref Ref, size int, err error) {
	a, ref, size, err = h.lookUp(mem)
	delete(h.held, ref)
	return a, ref, size, err
}

// countAway notes that a block of a has left this rank, or with -1 that it has come.
func (h *Heap) countAway(a *arena, change int) {
	if a.owner == h.local {
		h.away += change
		h.scheduleSweep()
	}
}

// recycle frees a live block that nobody holds.
func (h *Heap) recycle(b *block) {
	delete(h.live, b.ref())
	h.vacate(b)
	h.free.put(b)
	h.scheduleSweep()
}

// Close gives free pages back, and stops the timer. Alloc then fails; held blocks
// stay valid, and the other methods work on.
func (h *Heap) Close() {
	h.mu.Lock()
	h.closed = true
	if h.sweeper != nil {
		h.sweeper.Stop()
	}
	if len(h.own) > 0 {
		h.records[h.local].closed.Store(true)
	}
	h.mu.Unlock()
	h.discardIdle(true)
}

// roundUp rounds n up to a multiple of a power of two.
func roundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }
