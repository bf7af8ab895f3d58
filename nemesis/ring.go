package nemesis

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/shmseg"
)

const (
	// ringSlots is several windows of small messages.
	ringSlots = 256

	// ringBytes holds the longest payload after the longest skip at the end
	// of the ring, beside what the receiver has read but not yet credited.
	ringBytes = 4 * MaxPayload

	// Credit returns a quarter of the ring at a time, so that its cache line
	// seldom moves.
	slotsPerCredit, bytesPerCredit = ringSlots / 4, ringBytes / 4

	// inlineBytes is what is left of a slot's line for the payload.
	inlineBytes = 32

	// A sender prefetches a slot beyond the one that the receiver polls, and the
	// room for another payload of the same length. A longer one gains nothing.
	slotsAhead, prefetchBytes = 2, 256
)

// A ring carries packets from one sender to one receiver.
//
//	0      credit   slots read << 32 | bytes read; written by the receiver
//	8      state    in its hand-over from one sender to the next; see assign.go
//	128    slots    one cache line for each packet
//	16512  data     payloads too long for their slot, each starting on a line
//
// Payloads stay out of the slots so that a stale one is never read as a stamp.
// Both ends work out where in data each one lies from the lengths alone.
type ring struct {
	credit atomic.Uint64
	state  atomic.Uint32
	_      [hw.Apart - 12]byte
	slots  [ringSlots]slot
	data   [ringBytes]byte
}

// A slot is the one cache line that the receiver polls. The sender owns it
// until it stores the header's stamp, and again once credit has passed it. The
// stamp is 16 bits of the packet's number, counted from 1, and then its length.
type slot struct {
	header Header
	inline [inlineBytes]byte
}

const numberShift = 16

// place returns where in data a payload of n bytes lies, and the count of bytes
// after it, if that was end before. A payload never wraps round.
//
// Each lies below the last. A processor that reads one upwards fetches lines
// beyond its end, and would take them from the sender, who is about to write them.
func place(end uint32, n int) (offset, newEnd uint32) {
	size := uint32(n+hw.Line-1) &^ (hw.Line - 1)
	if left := ringBytes - end%ringBytes; size > left {
		end += left
	}
	return -(end + size) % ringBytes, end + size
}

// A RingWriter is the sending half of a ring.
type RingWriter struct {
	ring         *ring
	slots, bytes uint32 // written so far
	credit       uint64 // as last read
	bell         shmseg.Bell
}

// newRingWriter goes on from where the last sender to hold the ring left off.
func newRingWriter(r *ring, receiver shmseg.Bell) *RingWriter {
	credit := r.credit.Load()
	return &RingWriter{ring: r, slots: uint32(credit >> 32), bytes: uint32(credit), credit: credit, bell: receiver}
}

// Reserve returns the header and the payload of the next packet, or nil if the
// ring is full. The caller fills them, the header last, and calls Publish.
func (w *RingWriter) Reserve(n int) (*Header, []byte) {
	offset, end := uint32(0), w.bytes
	if n > inlineBytes {
		offset, end = place(end, n)
	}
	if !w.fits(end) {
		w.credit = w.ring.credit.Load() // pairs with the Store in returnCredit
		if !w.fits(end) {
			return nil, nil
		}
	}
	s := w.next()
	if n <= inlineBytes {
		return &s.header, s.inline[:n]
	}
	w.bytes = end
	return &s.header, w.ring.data[offset:][:n]
}

func (w *RingWriter) next() *slot { return &w.ring.slots[w.slots%ringSlots] }

func (w *RingWriter) fits(end uint32) bool {
	return w.slots-uint32(w.credit>>32) < ringSlots && end-uint32(w.credit) <= ringBytes
}

// Publish sends the reserved packet, whose payload has n bytes.
func (w *RingWriter) Publish(n int) {
	s := w.next()
	w.slots++
	atomic.StoreUint32(&s.header.stamp, w.slots<<numberShift|uint32(n)) // pairs with the Load in ready
	w.bell.Ring()

	// That Store has waited for the packet's lines. So that a burst does not wait for
	// each packet's in turn, those of the next ones start to come now.
	hw.PrefetchWrite(&w.ring.slots[(w.slots+slotsAhead)%ringSlots].inline[0])
	if n > inlineBytes && n <= prefetchBytes {
		offset, _ := place(w.bytes, n)
		for at := 0; at < n; at += hw.Line {
			hw.PrefetchWrite(&w.ring.data[int(offset)+at])
		}
	}
}

// A RingReader is the receiving half of a ring.
type RingReader struct {
	ring         *ring
	slots, bytes uint32 // read so far
	credit       uint64 // as last written
	number       int    // in the inbox
	from         int    // its sender's rank
	route        *route
	shm          *Shm

	reviewed      bool // it has been held since the last review, or longer
	slotsAtReview uint32
}

func newRingReader(s *Shm, from *route, number int) *RingReader {
	r := &s.inbox.rings[number]
	credit := r.credit.Load()
	return &RingReader{ring: r, slots: uint32(credit >> 32), bytes: uint32(credit), credit: credit, number: number, from: from.rank, route: from, shm: s}
}

// ready reports whether a packet has arrived.
func (r *RingReader) ready() bool {
	return uint16(atomic.LoadUint32(&r.ring.slots[r.slots%ringSlots].header.stamp)>>numberShift) == uint16(r.slots+1)
}

// Peek returns the packet that is ready and its sender, and leaves it in the ring.
func (r *RingReader) Peek() (from int, h *Header, payload []byte) {
	s := &r.ring.slots[r.slots%ringSlots]
	n := int(uint16(s.header.stamp))
	if n <= inlineBytes {
		return r.from, &s.header, s.inline[:n]
	}
	offset, _ := place(r.bytes, n)
	return r.from, &s.header, r.ring.data[offset:][:n]
}

// Next drops the packet whose payload Peek returned.
func (r *RingReader) Next(payload []byte) {
	hw.Vacate(r.ring.slots[r.slots%ringSlots].inline[:1])
	r.slots++
	if len(payload) > inlineBytes || r.slots%slotsPerCredit == 0 {
		r.release(payload)
	}
}

func (r *RingReader) release(payload []byte) {
	if len(payload) > inlineBytes {
		hw.Vacate(payload)
		_, r.bytes = place(r.bytes, len(payload))
	}
	if r.slots%slotsPerCredit == 0 || r.bytes-uint32(r.credit) >= bytesPerCredit {
		r.returnCredit()
	}
}

func (r *RingReader) returnCredit() {
	r.credit = uint64(r.slots)<<32 | uint64(r.bytes)
	r.ring.credit.Store(r.credit)
	r.shm.wakeStarved()
}

// DeliverOne delivers the packet that is ready, and reports whether the sink wants more.
func (r *RingReader) DeliverOne(sink Sink) bool {
	from, h, payload := r.Peek()
	if len(payload) <= inlineBytes { // then the wait for the next slot would be most of a burst's time
		hw.Prefetch(&r.ring.slots[(r.slots+1)%ringSlots].inline[0])
	}
	more := sink.Deliver(from, h, payload)
	r.Next(payload)
	return more
}

// poll delivers up to a ringful, and reports whether the sink wants more.
func (r *RingReader) poll(sink Sink) bool {
	for range ringSlots {
		if !r.DeliverOne(sink) {
			return false
		}
		if !r.ready() {
			break
		}
	}
	return true
}
