package halo

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/shmseg"
)

// A ring carries a bundle from its writer to its reader, once for each start.
//
//	0    written   the writer stores it, and the reader loads it
//	128  read      the reader stores it, and the writer loads it
//	256  data      the reader owns the bytes from read up to written, and the writer the others
//
// The counters count bytes, and wrap round. Each start's bytes are the edges' packed
// bytes, back to back, and then padding up to a whole cache line; a bundle with no
// bytes has a line of padding. Both ends know every length, so nothing else is sent.
//
// A bundle of up to inlineBytes takes one line for each start, and has its written
// counter in that line's last word instead. So it crosses in one cache miss, not two.
type counters struct {
	written atomic.Uint32
	_       [hw.Apart - 4]byte
	read    atomic.Uint32
	_       [hw.Apart - 4]byte
}

const counterBytes, inlineBytes = 2 * hw.Apart, hw.Line - 4

const (
	// A ring holds this many starts, so that its writer need not load the reader's
	// counter, and the reader need not store it, for each one.
	startsPerRing = 4

	// With minData a short bundle goes many times for each such load, and maxData
	// still fits in a core's L2 beside the views.
	minData, maxData = 4 << 10, 256 << 10

	// pieceBytes are published at a time, so that the reader copies while the writer
	// does. Publishing costs a few percent of copying them.
	pieceBytes = 16 << 10

	// The reader hands room back once it has read half the ring, or returnBytes, which
	// keeps a long bundle flowing. A writer waits only when it has filled the whole
	// ring, so that much always comes to be read.
	returnBytes = 4 * pieceBytes
)

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// paddedBytes is what one start of b takes of its ring.
func paddedBytes(b bundle) int { return max(roundUp(b.bytes(), hw.Line), hw.Line) }

// ringBytes is the size of b's ring, with its counters.
func ringBytes(b bundle) int {
	return counterBytes + roundUp(min(max(startsPerRing*min(paddedBytes(b), maxData), minData), maxData), hw.Apart)
}

// An end is what a ring's writer and its reader each keep in their own memory.
type end struct {
	shared *counters
	data   []byte
	bell   shmseg.Bell // of the rank at the other end
	edges  bundle
	padded int
	inline bool // each line has a written counter of its own

	moved uint32 // the bytes that this end has ever written, or read
	at    int    // where in data the next one is

	// In the current start:
	left         int // the bytes still to move, with the padding
	edge, offset int // the next byte's edge, and its place among that one's packed bytes
}

// newEnd returns an end of the ring in mem, which has ringBytes(b) bytes.
func newEnd(mem []byte, b bundle, other shmseg.Bell) end {
	return end{
		shared: &layout.Elements[counters](mem[:counterBytes])[0], data: mem[counterBytes:], bell: other,
		edges: b, padded: paddedBytes(b), inline: b.bytes() <= inlineBytes,
	}
}

// written returns the counter that publishes the next piece.
func (e *end) written() *atomic.Uint32 {
	if e.inline {
		return &layout.Elements[atomic.Uint32](e.data[e.at+inlineBytes : e.at+hw.Line])[0]
	}
	return &e.shared.written
}

// rewind prepares the end for a start.
func (e *end) rewind() { e.left, e.edge, e.offset = e.padded, 0, 0 }

// nextPiece moves past the next piece of the ring, of at most limit bytes, and returns it.
func (e *end) nextPiece(limit int) []byte {
	piece := e.data[e.at:][:min(limit, e.left, pieceBytes, len(e.data)-e.at)]
	e.moved, e.at, e.left = e.moved+uint32(len(piece)), e.at+len(piece), e.left-len(piece)
	if e.at == len(e.data) {
		e.at = 0
	}
	return piece
}

// copyPiece has each edge that lies in piece move its bytes, by Pack or by Drain.
func (e *end) copyPiece(piece []byte, move func(b *layout.Buffer, packed []byte, at int)) {
	for len(piece) > 0 && e.edge < len(e.edges) {
		buf := &e.edges[e.edge].Buf
		n := min(len(piece), buf.Size()-e.offset)
		move(buf, piece[:n], e.offset)
		piece, e.offset = piece[n:], e.offset+n
		if e.offset == buf.Size() {
			e.edge, e.offset = e.edge+1, 0
		}
	}
}

// A writer is the sending end of a ring.
type writer struct {
	end
	read uint32 // the reader's counter, when it was last loaded
}

func (w *writer) room() int { return len(w.data) - int(w.moved-w.read) }

// advance packs what there is room for, up to limit bytes, and returns how many it did.
// limit is a whole number of cache lines.
func (w *writer) advance(limit int) int {
	want := min(limit, w.left)
	if w.room() < want {
		w.read = w.shared.read.Load() // pairs with the Store in reader.advance
	}
	n := min(want, w.room())
	for rest := n; rest > 0; {
		written := w.written()
		piece := w.nextPiece(rest)
		w.copyPiece(piece, (*layout.Buffer).Pack)
		rest -= len(piece)
		written.Store(w.moved) // pairs with the Load in reader.advance
		w.bell.Ring()
	}
	return n
}

// A reader is the receiving end of a ring.
type reader struct {
	end
	returned uint32 // its counter, when it was last stored
}

// advance unpacks what has come for this start, up to limit bytes, and returns how many it did.
// limit is a whole number of cache lines.
func (r *reader) advance(limit int) int {
	// An inline counter from the last lap is behind the reader.
	come := max(int32(r.written().Load()-r.moved), 0) // pairs with the Store in writer.advance
	n := min(limit, r.left, int(come))
	for rest := n; rest > 0; {
		piece := r.nextPiece(rest)
		r.copyPiece(piece, (*layout.Buffer).Drain)
		rest -= len(piece)
		if int(r.moved-r.returned) >= min(len(r.data)/2, returnBytes) {
			r.returned = r.moved
			r.shared.read.Store(r.moved) // pairs with the Load in writer.advance
			r.bell.Ring()
		}
	}
	return n
}
