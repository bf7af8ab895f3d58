package arena

import (
	"runtime/debug"
	"time"

	"github.com/nempi/nempi/internal/errs"
)

const (
	// chunkSize is how much is committed or discarded at once, under the heap's lock:
	// some tens of microseconds of work, beside which the system call is cheap.
	chunkSize = 256 << 10

	// askEvery is the most that a rank commits on one reading of the limits, which
	// takes about a tenth of the time that first touching so much does.
	askEvery = 4 << 20

	// headroom is left for the Go heaps and the kernel, so that the Alloc that just
	// succeeds does not get the job killed. Page tables take 1/512 more of a block in
	// each rank that touches it, and pageTableShare allows for two.
	headroom, pageTableShare = 16 << 20, 256

	// A chunk goes back to the system at the second sweep that finds it unused: long
	// enough for a loop of any pace to keep its pages at little cost.
	sweepEvery = 2 * time.Second
)

// A chunk is the state of chunkSize bytes of one of this rank's arenas.
type chunk struct {
	users     int32 // live blocks that touch it
	committed bool  // it has pages; if not, it is all zeros
	stale     bool  // it has had no user since the last sweep
}

func (c *chunk) idle() bool { return c.committed && c.users == 0 }

// chunks returns the chunks that b touches.
func (b *block) chunks() []chunk {
	return b.arena.chunks[b.at/chunkSize : (b.at+b.size-1)/chunkSize+1]
}

// occupy keeps a new block's chunks from being discarded, under h.mu. It returns
// how many bytes of them have no pages.
func (h *Heap) occupy(b *block) (missing int) {
	chunks := b.chunks()
	for i := range chunks {
		c := &chunks[i]
		if c.idle() {
			h.idle--
		}
		if !c.committed {
			missing += chunkSize
		}
		c.users++
		c.stale = false
	}
	return missing
}

// vacate undoes occupy.
func (h *Heap) vacate(b *block) {
	chunks := b.chunks()
	for i := range chunks {
		chunks[i].users--
		if chunks[i].idle() {
			h.idle++
		}
	}
}

// commit gives pages to a reserved block of size bytes, and if zeroed clears the
// parts that had some. It holds h.mu for one chunk at a time.
func (h *Heap) commit(b *block, missing, size int, zeroed bool) error {
	if missing > askEvery { // refuse at once what would fail half way
		if err := h.ask(missing, size); err != nil {
			return err
		}
	}
	data := b.at + headerSize
	for at := b.at &^ (chunkSize - 1); at < b.at+b.size; at += chunkSize {
		fresh, err := h.commitChunk(b.arena, at, missing, size)
		if err != nil {
			return err
		}
		if from, to := max(at, data), min(at+chunkSize, data+size); fresh {
			missing -= chunkSize
		} else if zeroed && from < to {
			clear(b.arena.mem[from:to])
		}
	}
	return nil
}

// commitChunk reports whether the chunk at that offset had no pages until now.
func (h *Heap) commitChunk(a *arena, at, missing, size int) (fresh bool, err error) {
	c := &a.chunks[at/chunkSize]
	h.mu.Lock()
	defer h.mu.Unlock()
	for !c.committed && h.allowance < chunkSize {
		h.mu.Unlock()
		err = h.ask(missing, size)
		h.mu.Lock()
		if err != nil {
			return false, err
		}
	}
	if c.committed {
		return false, nil
	}
	if err := h.annex.Commit(int(a.base)+at, chunkSize); err != nil {
		return false, errs.New(errs.Arg, "cannot allocate %d bytes: %v", size, err)
	}
	h.allowance -= chunkSize
	c.committed = true
	return true, nil
}

// ask reads the limits, without h.mu, and renews the allowance if they leave room
// for the missing bytes of a block of size. It first gives back what it can.
func (h *Heap) ask(missing, size int) error {
	need := missing + size/pageTableShare + headroom
	free, kind := h.limits().Least()
	if free < need {
		h.discardIdle(true)
		debug.FreeOSMemory()
		free, kind = h.limits().Least()
	}
	if free < need {
		return errs.New(errs.Arg, "cannot allocate %d bytes: this %v has %d left", size, kind, max(free-headroom, 0)+size-min(missing, size))
	}
	h.mu.Lock()
	// Every neighbour may be committing on the same reading.
	h.allowance = min(max((free-headroom)/len(h.records), chunkSize), askEvery)
	h.mu.Unlock()
	return nil
}

// scheduleSweep starts the timer, under h.mu, if there are pages that this rank
// does not hold.
func (h *Heap) scheduleSweep() {
	if h.sweepDue || h.closed || h.idle+h.away == 0 || !h.annex.CanDiscard() {
		return
	}
	h.sweepDue = true
	h.sweeper = time.AfterFunc(h.sweepEvery, h.sweep)
}

func (h *Heap) sweep() {
	h.discardIdle(false)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sweepDue = false
	h.scheduleSweep()
}

// discardIdle collects released blocks, and gives back the pages of the idle chunks
// that are stale, or of all. It takes h.mu, and lets go of it after each system call.
func (h *Heap) discardIdle(all bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.collect()
	if !h.annex.CanDiscard() {
		return
	}
	for _, a := range h.own {
		for i := 0; i < len(a.chunks) && h.idle > 0; i++ {
			switch c := &a.chunks[i]; {
			case !c.idle():
			case !c.stale && !all:
				c.stale = true
			case h.annex.Discard(int(a.base)+i*chunkSize, chunkSize) == nil:
				c.committed = false
				h.idle--
				h.mu.Unlock()
				h.mu.Lock()
			}
		}
	}
}
