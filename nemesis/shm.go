package nemesis

import (
	"math/bits"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

// An inbox is everything that is sent to one rank.
//
//	0    throttle   written by the receiver, read before every eager send
//	128  ringsTaken a bit for each ring that is not free
//	256  anyStarved set by a sender after its bit in starved; cleared by the receiver
//	384  starved    a bit for each local rank that found no room
//	896  queue, then the rings
type inbox struct {
	throttle   atomic.Uint32
	_          [hw.Apart - 4]byte
	ringsTaken atomic.Uint32
	_          [hw.Apart - 4]byte
	anyStarved atomic.Bool
	_          [hw.Apart - 4]byte
	starved    [job.MaxNeighbours / 64]atomic.Uint64
	queue      queueWords
	rings      [inboxRings]ring
}

// Shm is the Link between the ranks of one host.
type Shm struct {
	place   *job.Place
	segment *shmseg.Segment
	inboxes shmseg.Table[inbox]
	private shmseg.Pairs[cell] // a row for each receiver
	local   int
	inbox   *inbox
	queue   queue

	routes    []*route // by rank, made on first use
	writers   []*route // those that hold a ring
	splitting []*route // those that may have a split packet
	readers   []*RingReader
	turn      int // the reader that goes first, so that none is starved

	// How many reviews of the rings there have been; the cells since the last, and the most from one sender.
	reviews, cells, busiest uint32

	// The packet between Reserve and Commit.
	cell, length int
}

// A route is this rank's way to and from one neighbour.
type route struct {
	rank  int
	inbox *inbox
	queue queue
	bell  shmseg.Bell

	writer *RingWriter // nil unless this rank holds a ring there
	sent   int         // packets in cells since it last tried for one
	split  *split

	reader        *RingReader // nil unless the neighbour holds a ring here
	review, cells uint32      // its cells since that review
	joined        []byte      // the fragments so far
}

// NewShm carves the inboxes out of the segment.
func NewShm(p *job.Place, segment *shmseg.Segment) *Shm {
	s := &Shm{place: p, segment: segment, local: p.OwnLocalRank(), routes: make([]*route, p.Size)}
	s.inboxes, s.private = shmseg.Carve[inbox](segment), shmseg.CarvePairs[cell](segment)
	own := s.route(p.Rank)
	s.inbox, s.queue = own.inbox, own.queue
	return s
}

func (s *Shm) route(rank int) *route {
	if r := s.routes[rank]; r != nil {
		return r
	}
	return s.newRoute(rank)
}

func (s *Shm) newRoute(rank int) *route {
	local, _ := s.place.LocalRank(rank)
	in := &s.inboxes[local]
	s.routes[rank] = &route{rank: rank, inbox: in, queue: queue{&in.queue, s.private.Row(local)}, bell: s.segment.Bell(local)}
	return s.routes[rank]
}

// Reserve implements Link.
func (s *Shm) Reserve(to, n int) ([]byte, bool) {
	r := s.route(to)
	s.length = n
	if r.writer == nil && r.split == nil && r.sent >= claimEvery {
		s.claimRing(r)
	}
	if r.writer == nil {
		return s.reserveCell(r, n)
	}
	h, room := r.writer.Reserve(n)
	if h == nil {
		s.askForRoom(r)
		h, room = r.writer.Reserve(n)
	}
	return room, h != nil
}

func (s *Shm) reserveCell(r *route, n int) (room []byte, ok bool) {
	s.sendFragments(r)
	if r.split != nil {
		return nil, false
	}
	s.cell, ok = r.queue.take(n)
	if ok {
		return r.queue.payload(s.cell), true
	}
	s.askForRoom(r)
	idle := r.queue.idle()
	s.cell, ok = r.queue.take(n)
	if ok {
		return r.queue.payload(s.cell), true
	}
	if !idle {
		return nil, false
	}
	r.split = &split{rest: make([]byte, n)}
	return r.split.rest, true
}

// askForRoom has the receiver ring once it has made some. The caller must then
// look again, for room that was made before the receiver could see the request.
func (s *Shm) askForRoom(r *route) {
	if word, bit := &r.inbox.starved[s.local/64], uint64(1)<<(s.local%64); word.Load()&bit == 0 {
		word.Or(bit)
		r.inbox.anyStarved.Store(true) // pairs with the Load in wakeStarved
	}
}

// Commit implements Link.
func (s *Shm) Commit(to int, h Header) {
	switch r := s.routes[to]; {
	case r.writer != nil:
		r.writer.next().header.fill(&h)
		r.writer.Publish(s.length)
	case r.split != nil:
		r.split.header = h
		s.splitting = append(s.splitting, r)
		s.sendAllFragments()
	default:
		r.sent++
		r.queue.cell(s.cell).header = h
		s.push(r, s.cell)
	}
}

func (s *Shm) push(r *route, index int) {
	r.queue.cell(index).from = uint16(s.local)
	r.queue.push(index)
	r.bell.Ring()
}

// Writer is for a fast path. It returns the ring that this rank holds to a peer, or nil if it
// holds none or the peer throttles. The ring may be used until the next Poll.
func (s *Shm) Writer(to int) *RingWriter {
	if r := s.routes[to]; r != nil && r.inbox.throttle.Load() == 0 {
		return r.writer
	}
	return nil
}

// Ready is Poll for a fast path. It returns a ring that has a packet; or else
// nil, and whether Poll would have nothing to do.
func (s *Shm) Ready() (reader *RingReader, idle bool) {
	if s.queue.top.Load() != 0 || s.queue.anyRecalled.Load() || len(s.splitting) > 0 {
		return nil, false
	}
	for range s.readers {
		r := s.readers[s.turn]
		s.turn++
		if s.turn == len(s.readers) {
			s.turn = 0
		}
		if r.ready() {
			return r, false
		}
	}
	return nil, len(s.readers) > 0
}

// Unfinished implements Link.
func (s *Shm) Unfinished() bool { return len(s.splitting) > 0 }

// RunningElsewhere reports whether a neighbour seems to have work, and another core to do it on.
func (s *Shm) RunningElsewhere(rank int) bool {
	bell := &s.route(rank).bell
	return !bell.Idle() && bell.Apart(&s.routes[s.place.Rank].bell)
}

// Poll implements Link.
func (s *Shm) Poll(sink Sink) bool {
	moved := s.queue.top.Load() != 0
	if moved {
		s.pollQueue(sink)
	}
	if s.queue.anyRecalled.Load() {
		s.returnRings()
		moved = true // a packet that found its ring full may find a cell
	}
	if len(s.splitting) > 0 {
		unfinished := len(s.splitting)
		moved = s.sendAllFragments() || len(s.splitting) < unfinished || moved
	}
	i := s.turn
	for range s.readers {
		r := s.readers[i]
		i++
		if i == len(s.readers) {
			i = 0
		}
		if r.ready() {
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
	q := &s.queue
	q.draining.Store(true)
	for link := q.takeAll(); link != 0; {
		index := int(link - 1)
		c := q.cell(index)
		r := s.route(s.place.Neighbours[c.from])
		if r.reader != nil {
			s.freeRing(r.reader, sink)
		}
		if c.ring != 0 {
			s.startReading(r, int(c.ring-1))
		} else if payload, whole := r.join(c, q.payload(index)); whole {
			s.countCell(r)
			sink.Deliver(r.rank, &c.header, payload)
		}
		hw.Vacate(q.payload(index))
		link = c.next
		q.release(index)
	}
	q.draining.Store(false) // pairs with the Load in idle
	s.wakeStarved()
	if s.cells >= reviewEvery {
		s.review(sink)
	}
}

// wakeStarved rings every sender that is waiting for room. The caller has just
// made some, with an atomic write.
func (s *Shm) wakeStarved() {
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
func (s *Shm) Throttle(level Throttle) { s.inbox.throttle.Store(uint32(level)) }

// Throttled implements Link.
func (s *Shm) Throttled(to int) Throttle { return Throttle(s.route(to).inbox.throttle.Load()) }
