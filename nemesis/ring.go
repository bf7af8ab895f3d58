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

	// ownAhead is how many slots early the writer asks for a line. Publishing
	// waits for the line, so a burst would otherwise go at one miss a packet.
	ownAhead = 8
)

// A ring carries packets from one sender to one receiver.
//
//	0      credit   slots read << 32 | bytes read; written by the receiver
//	128    slots    one cache line for each packet
//	16512  data     payloads too long for their slot, each starting on a line
//
// Payloads stay out of the slots so that a stale one is never read as a stamp.
// Both ends work out where in data each one lies from the lengths alone.
type ring struct {
	credit atomic.Uint64
	_      [hw.Apart - 8]byte
	slots  [ringSlots]slot
	data   [ringBytes]byte
}

// A slot is the one cache line that the receiver polls. The sender owns it
// until it stores the stamp, and again once credit has passed it.
type slot struct {
	// stamp is, from the top: 24 bits of the packet's number, counted from 1;
	// then Kind, Count and the payload's length.
	stamp        atomic.Uint64
	context, sig uint64
	source, tag  int32
	inline       [inlineBytes]byte
}

const numberShift, kindShift, countShift = 40, 32, 16

// place returns where a payload of n bytes starts and ends, if the last one
// ended at end. A payload never wraps round.
func place(end uint32, n int) (uint32, uint32) {
	size := uint32(n+hw.Line-1) &^ (hw.Line - 1)
	if left := ringBytes - end%ringBytes; size > left {
		end += left
	}
	return end, end + size
}

// A RingWriter is the sending half of a ring.
type RingWriter struct {
	ring         *ring
	slots, bytes uint32 // written so far
	credit       uint64 // as last read
	throttle     *atomic.Bool
	bell         shmseg.Bell
}

// Put sends a packet of data that the receiver has not asked for. It does
// nothing and returns false if the ring is full or the receiver is throttling.
func (w *RingWriter) Put(h *Header, payload []byte) bool {
	if w.throttle.Load() {
		return false
	}
	if len(payload) <= inlineBytes && w.fits(w.bytes) {
		copy(w.ring.slots[w.slots%ringSlots].inline[:], payload)
		w.publish(h, len(payload))
		return true
	}
	room, ok := w.reserve(len(payload))
	if ok {
		hw.Copy(room, payload)
		w.publish(h, len(payload))
		w.prepare(len(payload))
	}
	return ok
}

// prepare takes back from the receiver's cache the lines that another payload
// of n bytes would use, while the receiver is busy with the last one.
func (w *RingWriter) prepare(n int) {
	if start, end := place(w.bytes, n); w.fits(end) {
		hw.Prepare(w.ring.data[start%ringBytes:][:n])
	}
}

func (w *RingWriter) reserve(n int) ([]byte, bool) {
	if n <= inlineBytes {
		if !w.fits(w.bytes) && !w.fitsNow(w.bytes) {
			return nil, false
		}
		return w.ring.slots[w.slots%ringSlots].inline[:n], true
	}
	start, end := place(w.bytes, n)
	if !w.fits(end) && !w.fitsNow(end) {
		return nil, false
	}
	w.bytes = end
	return w.ring.data[start%ringBytes:][:n], true
}

func (w *RingWriter) fits(end uint32) bool {
	return w.slots-uint32(w.credit>>32) < ringSlots && end-uint32(w.credit) <= ringBytes
}

func (w *RingWriter) fitsNow(end uint32) bool {
	w.credit = w.ring.credit.Load() // pairs with the Store in returnCredit
	return w.fits(end)
}

func (w *RingWriter) publish(h *Header, n int) {
	s := &w.ring.slots[w.slots%ringSlots]
	w.slots++
	s.context, s.sig, s.source, s.tag = h.Context, h.Sig, h.Source, h.Tag
	// Pairs with the Load in Ready.
	s.stamp.Store(uint64(w.slots)<<numberShift | uint64(h.Kind)<<kindShift | uint64(h.Count)<<countShift | uint64(n))
	w.bell.Ring()
	hw.Own(&w.ring.slots[(w.slots+ownAhead)%ringSlots].inline[0])
}

// A RingReader is the receiving half of a ring.
type RingReader struct {
	ring         *ring
	slots, bytes uint32 // read so far
	credit       uint64 // as last written
	from         int
	sender       shmseg.Bell
	shm          *Shm
}

// Sender returns the bell of the rank that writes the ring.
func (r *RingReader) Sender() *shmseg.Bell { return &r.sender }

// Ready reports whether a packet has arrived.
func (r *RingReader) Ready() bool {
	return r.ring.slots[r.slots%ringSlots].stamp.Load()>>numberShift == uint64(r.slots+1)&(1<<(64-numberShift)-1)
}

// Peek returns the payload of the packet that is Ready, and leaves it in the ring.
func (r *RingReader) Peek(h *Header) []byte {
	s := &r.ring.slots[r.slots%ringSlots]
	stamp := s.stamp.Load()
	h.Context, h.Sig, h.Source, h.Tag = s.context, s.sig, s.source, s.tag
	h.Count, h.Kind = uint16(stamp>>countShift), uint8(stamp>>kindShift)
	n := int(uint16(stamp))
	if n <= inlineBytes {
		return s.inline[:n]
	}
	start, _ := place(r.bytes, n)
	return r.ring.data[start%ringBytes:][:n]
}

// Next drops the packet that Peek returned, whose payload had n bytes.
func (r *RingReader) Next(n int) {
	r.slots++
	if n > inlineBytes {
		_, r.bytes = place(r.bytes, n)
	}
	if r.slots-uint32(r.credit>>32) >= slotsPerCredit || r.bytes-uint32(r.credit) >= bytesPerCredit {
		r.returnCredit()
	}
}

func (r *RingReader) returnCredit() {
	r.credit = uint64(r.slots)<<32 | uint64(r.bytes)
	r.ring.credit.Store(r.credit)
	r.shm.feedStarved()
}

// poll delivers up to a ringful, and reports whether the sink wants more.
func (r *RingReader) poll(sink Sink) bool {
	var h Header
	for range ringSlots {
		payload := r.Peek(&h)
		more := sink.Deliver(r.from, h, payload)
		r.Next(len(payload))
		if !more {
			return false
		}
		if !r.Ready() {
			break
		}
	}
	return true
}
