package nemesis

import (
	"math/bits"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

const (
	// inboxRings bounds what a receiver polls, whatever the job's size. It
	// covers the six neighbours of a 3D grid, with some to spare.
	inboxRings = 10

	// busyAfter is how many packets make a pair worth a ring. It is more than
	// start-up and a few collectives send, since a ring is never given back.
	busyAfter = 16
)

// An inbox is everything that is sent to one rank.
//
//	0    throttle   written by the receiver, read before every eager send
//	128  ringsTaken senders add one to claim a ring
//	256  anyStarved set by a sender after its bit in starved; cleared by the receiver
//	384  starved    a bit for each local rank that found no room
//	896  queue, then the rings
type inbox struct {
	throttle   atomic.Bool
	_          [hw.Apart - 4]byte
	ringsTaken atomic.Uint32
	_          [hw.Apart - 4]byte
	anyStarved atomic.Bool
	_          [hw.Apart - 4]byte
	starved    [job.MaxNeighbours / 64]atomic.Uint64
	queue      queue
	rings      [inboxRings]ring
}

// Shm is the Link between the ranks of one host.
type Shm struct {
	place   *job.Place
	segment *shmseg.Segment
	inboxes shmseg.Table[inbox]
	local   int
	inbox   *inbox

	routes  []*route // by rank, made on first use
	readers []*RingReader
	turn    int // the reader that goes first, so that none is starved

	// The packet between Reserve and Commit.
	cell, length int
}

// A route is this rank's way to and from one neighbour.
type route struct {
	inbox  *inbox
	bell   shmseg.Bell
	sent   int         // packets, while there is no writer
	writer *RingWriter // nil until the pair is busy
	reader *RingReader // nil until the neighbour has moved to a ring
}

// NewShm carves the inboxes out of the segment.
func NewShm(p *job.Place, segment *shmseg.Segment) *Shm {
	s := &Shm{place: p, segment: segment, local: p.OwnLocalRank(), routes: make([]*route, p.Size)}
	s.inboxes = shmseg.Carve[inbox](segment)
	s.inbox = &s.inboxes[s.local]
	return s
}

func (s *Shm) route(rank int) *route {
	if s.routes[rank] == nil {
		local, _ := s.place.LocalRank(rank)
		s.routes[rank] = &route{inbox: &s.inboxes[local], bell: s.segment.Bell(local)}
	}
	return s.routes[rank]
}

// Writer returns the ring that packets to a peer now go by, or nil. Using it
// directly keeps their order.
func (s *Shm) Writer(to int) *RingWriter {
	if r := s.routes[to]; r != nil {
		return r.writer
	}
	return nil
}

// Reader returns the ring that packets from a peer now come by, or nil.
func (s *Shm) Reader(from int) *RingReader {
	if r := s.routes[from]; r != nil {
		return r.reader
	}
	return nil
}

// Reserve implements Link.
func (s *Shm) Reserve(to, n int) ([]byte, bool) {
	r := s.route(to)
	if r.writer == nil && r.sent >= busyAfter {
		s.moveToRing(r)
	}
	if room, ok := s.reserve(r, n); ok {
		return room, true
	}
	// Ask for a ring of the bell, then look again: room made before the
	// receiver could see the request is found here.
	if word, bit := &r.inbox.starved[s.local/64], uint64(1)<<(s.local%64); word.Load()&bit == 0 {
		word.Or(bit)
		r.inbox.anyStarved.Store(true) // pairs with the Load in feedStarved
	}
	return s.reserve(r, n)
}

func (s *Shm) reserve(r *route, n int) ([]byte, bool) {
	s.length = n
	if r.writer != nil {
		return r.writer.reserve(n)
	}
	var ok bool
	if s.cell, ok = r.inbox.queue.take(n); !ok {
		return nil, false
	}
	return r.inbox.queue.payload(s.cell), true
}

// Commit implements Link.
func (s *Shm) Commit(to int, h Header) {
	r := s.routes[to]
	if r.writer != nil {
		r.writer.publish(&h, s.length)
		return
	}
	r.sent++
	s.push(r, s.cell, h, 0)
}

func (s *Shm) push(r *route, index int, h Header, ring uint32) {
	c := &r.inbox.queue.cells[index]
	c.header, c.from, c.ring = h, uint32(s.local), ring
	r.inbox.queue.push(index)
	r.bell.Ring()
}

// moveToRing claims a ring, if one is left and there is a cell to say so in.
func (s *Shm) moveToRing(r *route) {
	if r.inbox.ringsTaken.Load() >= inboxRings {
		return
	}
	index, ok := r.inbox.queue.take(0)
	if !ok {
		return
	}
	number := r.inbox.ringsTaken.Add(1)
	if number <= inboxRings {
		r.writer = &RingWriter{ring: &r.inbox.rings[number-1], throttle: &r.inbox.throttle, bell: r.bell}
	}
	// A sender that lost the last ring pushes its cell all the same: only the
	// receiver's release wakes those who found the cell taken.
	s.push(r, index, Header{}, number)
}

// Poll implements Link.
func (s *Shm) Poll(sink Sink) bool {
	moved := s.inbox.queue.top.Load() != 0
	if moved {
		s.pollQueue(sink)
	}
	i := s.turn
	for range s.readers {
		r := s.readers[i]
		if i++; i == len(s.readers) {
			i = 0
		}
		if r.Ready() {
			moved = true
			if !r.poll(sink) {
				s.turn = i
				break
			}
		}
	}
	return moved
}

func (s *Shm) pollQueue(sink Sink) {
	q := &s.inbox.queue
	for link := q.takeAll(); link != 0; {
		index := int(link - 1)
		c := &q.cells[index]
		from := s.place.Neighbours[c.from]
		if c.ring == 0 {
			sink.Deliver(from, c.header, q.payload(index))
		} else if c.ring <= inboxRings {
			reader := &RingReader{ring: &s.inbox.rings[c.ring-1], from: from, sender: s.route(from).bell, shm: s}
			s.route(from).reader = reader
			s.readers = append(s.readers, reader)
		}
		link = c.next
		q.release(index)
	}
	s.feedStarved()
}

// feedStarved rings every sender that is waiting for room. The caller has just
// made some, with an atomic write.
func (s *Shm) feedStarved() {
	if !s.inbox.anyStarved.Load() {
		return
	}
	s.inbox.anyStarved.Store(false)
	for i := range (len(s.inboxes) + 63) / 64 {
		for ranks := s.inbox.starved[i].Swap(0); ranks != 0; ranks &= ranks - 1 {
			bell := s.segment.Bell(64*i + bits.TrailingZeros64(ranks))
			bell.Ring()
		}
	}
}

// Throttle implements Link.
func (s *Shm) Throttle(on bool) { s.inbox.throttle.Store(on) }

// Throttled implements Link.
func (s *Shm) Throttled(to int) bool { return s.route(to).inbox.throttle.Load() }
