package shmseg

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/edsrzf/mmap-go"

	"github.com/nempi/nempi/internal/memlimit"
)

// An Annex is the part of the segment's file that lies past the segment. Every
// rank has the descriptor, so it can map an extent that another has added with no
// help from that rank. The file only grows, and mappings last as long as the process.
//
// Offsets count from the start of the file. Callers agree among themselves which
// extent is whose. An Annex is safe from any goroutine.
type Annex struct {
	onHeap bool // the ranks are goroutines, and an extent is a Go slice

	mu      sync.Mutex
	file    *os.File       // for a segment on the heap, made by the first Add; it never changes afterwards
	extents map[int][]byte // by offset, if onHeap
}

// ErrNoExtent says that a stretch of the annex was never added.
var ErrNoExtent = errors.New("no such extent of shared memory")

// Annex returns the segment's annex, and the offset at which it starts.
func (s *Segment) Annex() (annex *Annex, start int) { return s.annex, len(s.mem) }

// OnHeap reports whether the extents are Go memory, which the race detector sees.
func (a *Annex) OnHeap() bool { return a.onHeap }

// Add makes a zeroed extent that has no pages yet, and maps it. Both numbers are
// multiples of the system's page size.
func (a *Annex) Add(at, size int) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.onHeap {
		return a.addOnHeap(at, size)
	}
	if a.file == nil {
		file, err := newFile(0)
		if err != nil {
			return nil, err
		}
		a.file = file
	}
	// Unlike Truncate, this cannot undo a neighbour's longer extension.
	last := at + size - os.Getpagesize()
	if err := a.Commit(last, os.Getpagesize()); err != nil {
		return nil, err
	}
	_ = a.Discard(last, os.Getpagesize()) // at worst one page stays
	return a.mapExtent(at, size)
}

func (a *Annex) addOnHeap(at, size int) ([]byte, error) {
	if err := memlimit.CheckHeap(size + page); err != nil {
		return nil, fmt.Errorf("%d bytes are more memory than %w", size, err)
	}
	if a.extents == nil {
		a.extents = map[int][]byte{}
	}
	a.extents[at] = alignedHeap(size)
	return a.extents[at], nil
}

// Map maps an extent that another rank has added. It gives ErrNoExtent rather
// than a mapping that would raise SIGBUS.
func (a *Annex) Map(at, size int) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.file == nil {
		if mem, ok := a.extents[at]; ok && len(mem) == size {
			return mem, nil
		}
		return nil, ErrNoExtent
	}
	info, err := a.file.Stat()
	if err != nil {
		return nil, err
	}
	if at < 0 || at%os.Getpagesize() != 0 || size <= 0 || int64(size) > info.Size()-int64(at) {
		return nil, ErrNoExtent
	}
	return a.mapExtent(at, size)
}

func (a *Annex) mapExtent(at, size int) ([]byte, error) {
	mem, err := mmap.MapRegion(a.file, size, mmap.RDWR, 0, int64(at))
	if err != nil {
		return nil, fmt.Errorf("mapping %d bytes of shared memory: %w", size, err)
	}
	return mem, nil
}

// Commit gives n bytes of an extent their pages now, so that a shortage is an
// error and not a later SIGBUS. They must hold nothing of value.
func (a *Annex) Commit(at, n int) error {
	if a.onHeap {
		return nil
	}
	return commitInSteps(a.file, at, n)
}

// CanDiscard reports whether Discard works.
func (a *Annex) CanDiscard() bool { return canDiscard && !a.onHeap }

// Discard gives the pages of n bytes of an extent back to the system. The bytes
// stay mapped, and read as zeros.
func (a *Annex) Discard(at, n int) error {
	if !a.CanDiscard() {
		return errors.ErrUnsupported
	}
	return uninterrupted(func() error { return discard(a.file, at, n) })
}
