// Package lmt moves the bytes of one large message between two ranks of a
// host, once the layer above has matched it.
//
// The default way is the pipeline: the sender takes one of the receiver's copy
// buffers and packs into its eight slots while the receiver unpacks out of
// them (pipeline.go). A message without gaps may instead go by direct
// copy, where the two processes each move a part of it through the kernel
// (direct.go); or, if an end of it lies in an arena, without the kernel (shared.go).
// Which is faster depends on the processor and on the moment, so the receiver
// measures them (choose.go). A gift is not moved at all, and only counted (gifts.go).
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package lmt

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/shmseg/arena"
)

// A Way is how a message's bytes travel.
type Way uint8

// The ways.
const (
	Pipeline Way = iota // through a copy buffer
	Direct              // by direct copy
	Bypass              // through a copy buffer, which is written past the sender's caches
	Shared              // by direct copy to or from an arena
	Packets             // in packets, after a rendezvous
	Eager               // with the envelope
	Given               // not at all: its block changes hands
	Ways

	rivals = Packets // how many are this package's
)

// A Mover is one rank's state for large messages. One goroutine at a time may
// use it and everything that it returns, and only DirectCopy.Cancel blocks.
type Mover struct {
	segment *shmseg.Segment
	local   int

	pools shmseg.Table[pool]
	next  [poolBuffers]int // the slot to read next in each of this rank's buffers

	states shmseg.Table[directState]
	copier Copier // nil if direct copy is off
	nonce  *[nonceBytes]byte
	fence  atomic.Uint32
	heard  [revokeCounts]uint32 // the part of this rank's revoked that it has acted on
	busy   uint32               // a bit for each of this rank's claim words that is in use

	heap            *arena.Heap
	tallies         shmseg.Table[tally]
	given, received int64 // bytes of this rank's gifts, ever; the second as last read
}

// NewMover carves the copy buffers out of the segment. With a nil copier it
// makes no system call to copy.
func NewMover(p *job.Place, segment *shmseg.Segment, heap *arena.Heap, copier Copier) *Mover {
	m := &Mover{segment: segment, local: p.OwnLocalRank(), heap: heap, copier: copier}
	m.states = shmseg.Carve[directState](segment)
	m.pools = shmseg.Carve[pool](segment)
	m.tallies = shmseg.Carve[tally](segment)
	m.introduce()
	return m
}

// A Neighbour is this rank's state towards one other rank of the host.
type Neighbour struct {
	outlet
	choosers   [pairings]*chooser // made on first use
	unmappable bool
	mover      *Mover
	state      *directState
	index      int // its local rank
	reach      reach
}

// Neighbour returns new state towards the rank with that local rank.
func (m *Mover) Neighbour(local int) *Neighbour {
	return &Neighbour{
		outlet: outlet{pool: &m.pools[local], bell: m.segment.Bell(local), local: uint32(m.local)},
		mover:  m,
		index:  local,
		state:  &m.states[local],
	}
}
