// Package lmt moves the bytes of one large message between two ranks of a
// host, once the layer above has matched it.
//
// The default way is the pipeline: the sender takes one of the receiver's copy
// buffers and packs into its eight slots while the receiver unpacks out of
// them (pipeline.go). A message without gaps may instead go by direct
// copy, where the two processes each move a part of it through the kernel
// (direct.go). Which is faster depends on the processor and on the moment, so
// the receiver measures them (choose.go).
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package lmt

import (
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

// A Way is how a message's bytes travel.
type Way uint8

// The ways.
const (
	Pipeline Way = iota // through a copy buffer
	Direct              // by direct copy
	Bypass              // through a copy buffer, which is written past the sender's caches
	Packets             // in packets, after a rendezvous
	Eager               // with the envelope
	Ways

	rivals = Packets // how many are this package's
)

// A Mover is one rank's state for large messages. One goroutine at a time may
// use it and everything that it returns, and no method blocks.
type Mover struct {
	segment *shmseg.Segment
	local   int

	pools shmseg.Table[pool]
	next  [poolBuffers]int // the slot to read next in each of this rank's buffers

	states shmseg.Table[directState]
	copier Copier // nil if direct copy is off
	nonce  *[nonceBytes]byte
	busy   uint32 // a bit for each of this rank's claim words that is in use

	revoked uint64 // how many sends it has heard were taken back
}

// NewMover carves the copy buffers out of the segment. With a nil copier it
// uses only the pipeline.
func NewMover(p *job.Place, segment *shmseg.Segment, copier Copier) *Mover {
	m := &Mover{segment: segment, local: p.OwnLocalRank(), copier: copier}
	m.states = shmseg.Carve[directState](segment)
	m.pools = shmseg.Carve[pool](segment)
	if copier != nil {
		m.introduce()
	}
	return m
}

// A Neighbour is this rank's state towards one other rank of the host.
type Neighbour struct {
	outlet
	chooser
	mover *Mover
	state *directState
	reach reach
}

// Neighbour returns new state towards the rank with that local rank.
func (m *Mover) Neighbour(local int) *Neighbour {
	return &Neighbour{
		outlet: outlet{pool: &m.pools[local], bell: m.segment.Bell(local), local: uint32(m.local)},
		mover:  m,
		state:  &m.states[local],
	}
}
