// Package shmseg makes, shares and carves up the one segment of memory that
// the ranks of a host have in common, and lets them sleep on words in it.
//
// A host's lowest rank calls Create and hands the descriptor to the others
// (Offer, Fetch). The segment has no name, so no crash leaves it behind. Each
// layer above then takes its Table of one struct for each rank. All-zero is the
// empty state of every such struct, so nothing is initialised and a page is
// touched only when it is used.
//
// A rank sleeps on its Bell (bell.go), and learns of a neighbour's death through the
// socket that brought the segment (lifeline.go). The segment's file grows by an Annex,
// for arenas (annex.go). A window or a halo has a Region of its own (region.go).
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package shmseg

import (
	"fmt"
	"os"
	"sync/atomic"

	"github.com/edsrzf/mmap-go"

	"github.com/nempi/nempi/internal/fdlimit"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
)

const (
	// share is the segment's size for each rank. It includes pairBytes for each of
	// up to pairsInShare neighbours; a larger host has more, which is seldom touched.
	share, pairBytes, pairsInShare = 2 << 20, hw.Apart, 256

	// page aligns each table, so that bulk data starts on a page.
	page = 4096
)

// A Segment is one rank's handle on the host's shared memory. The mapping
// lasts as long as the process: a goroutine may still be asleep on it.
type Segment struct {
	mem    []byte
	file   *os.File // nil on the heap; it stays open, for the annex
	ranks  int
	carved int
	bells  bells
	annex  *Annex

	lifelines []*os.File
	parted    atomic.Bool
}

func sizeFor(ranks int) int { return ranks * (share + max(ranks-pairsInShare, 0)*pairBytes) }

// Create makes and maps a zeroed segment for p's neighbours.
func Create(p *job.Place) (*Segment, error) {
	file, err := newFile(int64(sizeFor(len(p.Neighbours))))
	if err != nil {
		return nil, err
	}
	return attach(file, len(p.Neighbours))
}

// newFile returns a file of that many zero bytes, for ranks to map.
func newFile(size int64) (*os.File, error) {
	file, err := nameless(size)
	if err != nil {
		return nil, fmt.Errorf("making shared memory: %w", nameLimit(err))
	}
	return file, nil
}

func nameLimit(err error) error {
	return fdlimit.Explain(err, "sharing memory takes a few descriptors")
}

// OnHeap returns a handle for each of p's neighbours on one segment of Go
// memory, in which the race detector sees every access.
func OnHeap(p *job.Place) []*Segment {
	ranks := len(p.Neighbours)
	mem, rooms := alignedHeap(sizeFor(ranks)), newRooms(ranks)
	handles := make([]*Segment, ranks)
	annex := &Annex{onHeap: p.InProcess}
	for i := range handles {
		handles[i] = newSegment(mem, ranks, rooms)
		handles[i].annex = annex
	}
	return handles
}

// attach maps file, and closes it on failure.
func attach(file *os.File, ranks int) (*Segment, error) {
	mem, err := mapWhole(file, sizeFor(ranks))
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("mapping shared memory: %w", err)
	}
	s := newSegment(mem, ranks, nil)
	s.file, s.annex = file, &Annex{file: file}
	return s, nil
}

func mapWhole(file *os.File, size int) ([]byte, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() != int64(size) {
		return nil, fmt.Errorf("it has %d bytes, not %d", info.Size(), size)
	}
	return mmap.MapRegion(file, size, mmap.RDWR, 0, 0)
}

func newSegment(mem []byte, ranks int, rooms []room) *Segment {
	s := &Segment{mem: mem, ranks: ranks}
	s.bells = bells{words: Carve[bellWords](s), rooms: rooms}
	return s
}
