package nemesis

import (
	"math/bits"
	"slices"
)

// An inbox has few rings, and they go to the senders that are busy now.
//
//	free      its bit in ringsTaken is clear. A sender claims it by compare-and-swap,
//	          says so in a last cell, and from then on uses only the ring.
//	held      the receiver reads it from that cell on.
//	recalled  set by the receiver, which finds the ring idle while another sender is busy.
//	returned  set by the sender, between two packets. Its next ones go in cells.
//
// The receiver frees a returned ring once it has read it to its end, and does
// that before it takes another cell from the same sender. So one order holds
// across both. A sender that is stopped keeps its ring, and holds up nobody.
const (
	ringHeld uint32 = iota
	ringRecalled
	ringReturned
)

const (
	// inboxRings bounds what a receiver polls, whatever the job's size. It
	// covers the six neighbours of a 3D grid, with some to spare.
	inboxRings = 10
	allRings   = 1<<inboxRings - 1

	// A sender tries for a ring after every claimEvery packets in cells. That is
	// more than start-up and a few collectives send.
	claimEvery = 16

	// The receiver reviews its rings after every reviewEvery cells. If no sender sent
	// busyCells of those, there are too many senders to give each a ring, and none is recalled.
	reviewEvery, busyCells = 256, 8
)

// claimRing takes a ring, if one is free and there is a cell to say so in.
func (s *Shm) claimRing(r *route) {
	taken := r.inbox.ringsTaken.Load()
	if taken == allRings {
		r.sent = 0
		return
	}
	index, ok := r.queue.take(0)
	if !ok {
		return
	}
	number := bits.TrailingZeros32(^taken)
	if r.inbox.ringsTaken.CompareAndSwap(taken, taken|1<<number) { // pairs with the And in freeRing
		r.writer, r.sent = newRingWriter(&r.inbox.rings[number], r.bell), 0
		s.writers = append(s.writers, r)
	} else {
		number = inboxRings // no ring; the cell is still sent, as its release wakes senders that found no room
	}
	r.queue.cell(index).ring = uint16(number + 1)
	s.push(r, index)
}

// startReading follows a sender to the ring with that number, if there is one.
func (s *Shm) startReading(r *route, number int) {
	if number < inboxRings {
		r.reader = newRingReader(s, r, number)
		s.readers = append(s.readers, r.reader)
	}
}

// countCell notes a packet that has come without a ring.
func (s *Shm) countCell(r *route) {
	if r.review != s.reviews {
		r.review, r.cells = s.reviews, 0
	}
	r.cells++
	s.cells, s.busiest = s.cells+1, max(s.busiest, r.cells)
}

// review frees the rings that have been returned. If none is free even then, it
// recalls those that have carried under half as much as the busiest sender without one.
func (s *Shm) review(sink Sink) {
	for i := len(s.readers) - 1; i >= 0; i-- {
		if reader := s.readers[i]; reader.ring.state.Load() == ringReturned { // pairs with the Store in returnRings
			s.freeRing(reader, sink)
		}
	}
	wanted := s.busiest >= busyCells && s.inbox.ringsTaken.Load() == allRings
	for _, reader := range s.readers {
		idle := reader.reviewed && reader.slots-reader.slotsAtReview < s.busiest/2
		if wanted && idle && reader.ring.state.CompareAndSwap(ringHeld, ringRecalled) {
			reader.route.queue.anyRecalled.Store(true) // pairs with the Swap in returnRings
			reader.route.bell.Ring()
		}
		reader.reviewed, reader.slotsAtReview = true, reader.slots
	}
	s.reviews, s.cells, s.busiest = s.reviews+1, 0, 0
}

// returnRings gives up this rank's rings that have been recalled.
func (s *Shm) returnRings() {
	s.queue.anyRecalled.Swap(false)
	s.writers = slices.DeleteFunc(s.writers, func(r *route) bool {
		state := &r.writer.ring.state
		if state.Load() != ringRecalled {
			return false
		}
		r.writer = nil
		state.Store(ringReturned)
		return true
	})
}

// freeRing reads a returned ring to its end, and lets another sender claim it.
func (s *Shm) freeRing(reader *RingReader, sink Sink) {
	for reader.ready() {
		reader.poll(sink)
	}
	reader.returnCredit() // which tells the next sender where to go on
	reader.ring.state.Store(ringHeld)
	s.inbox.ringsTaken.And(^(1 << reader.number))
	reader.route.reader, s.turn = nil, 0
	s.readers = slices.DeleteFunc(s.readers, func(other *RingReader) bool { return other == reader })
}
