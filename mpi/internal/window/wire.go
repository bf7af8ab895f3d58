package window

import (
	"errors"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/nemesis"
)

// A verb is what a request asks for.
type verb uint8

const (
	verbPut        verb = iota // the data; no reply
	verbAccumulate             // the data, op and class; no reply
	verbGet                    // a bytes, which are the reply; it is empty if they are refused
	verbFetchAdd               // a is the delta; the reply has the old value
	verbSwap                   // from a to b; the reply has 1 if it swapped
	verbNotify                 // the data, and the note a
	verbFlush
	verbLock
	verbUnlock
	verbLeave // the origin is closing, and will wait for no lock or ledger
	verbs
)

// A request starts every message to a server, and any data follows it.
type request struct {
	verb  verb
	op    Op
	class Class
	mode  LockMode
	tag   int32 // of the reply
	at    int   // in bytes
	a, b  uint64
}

// valid reports whether an origin could have sent r with size bytes of data, to a
// part whose elements have that width. It does not check r against the part's length.
func (r *request) valid(size, width int) bool {
	whole := func(bytes uint64) bool { return bytes == 0 || width > 0 && bytes%uint64(width) == 0 }
	number := width == 8 || width == 4 || (width == 2 || width == 1) && r.class != Float
	if r.verb >= verbs || r.op > Replace || r.class > Float || r.mode >= lockModes || r.verb > verbAccumulate && r.tag <= 0 {
		return false
	}
	switch r.verb {
	case verbPut, verbNotify:
		return width > writePiece || whole(uint64(r.at)) && whole(uint64(size))
	case verbAccumulate:
		return number && whole(uint64(r.at)) && whole(uint64(size))
	case verbFetchAdd, verbSwap:
		return number && whole(uint64(r.at)) && size == 0
	}
	return size == 0
}

// A reply answers any request but a Get.
type reply struct {
	value   uint64
	refusal refusal
}

// A refusal says why a request was not applied.
type refusal uint64

const (
	granted refusal = iota
	// refusedOutside is also for a write of the same origin's since the last reply.
	refusedOutside
	refusedClosing
	refusedLeft
	refusedLost
)

var (
	errOutside = errs.New(errs.Arg, "the target refused an access outside its window")
	errClosing = errs.New(errs.Closed, "the target's ledger of notes is full, and it has called Free or Finalize")
	errLost    = errs.New(errs.Aborted, "a rank that the target would have to wait for has failed")

	refusals = [...]error{refusedOutside: errOutside, refusedClosing: errClosing, refusedLeft: errFreed, refusedLost: errLost}
)

func (r refusal) err() error { return refusals[min(r, refusedLost)] }

// refusalOf is the inverse of err.
func refusalOf(err error) refusal {
	r := granted
	for r < refusedLost && !errors.Is(err, refusals[r]) {
		r++
	}
	return r
}

const (
	requestBytes = 32
	requestTag   = 0

	// writePiece makes each request one eager packet, so a server never waits
	// for one origin.
	writePiece = (nemesis.MaxPayload - requestBytes) &^ 7

	// maxUnapplied bounds the cost of what one origin can queue at a target. The
	// round trip that it forces is small beside the time to send so much.
	maxUnapplied = 1 << 20

	// readPiece bounds the memory that a Get borrows, and is long enough to hide a round trip.
	readPiece = 256 << 10

	// shortRead is the longest Get that the server answers from a copy. A longer
	// one is sent from the window, so its origin holds later operations back.
	shortRead = writePiece
)

// pieceFor returns the most data in one request: whole elements, unless not even one fits.
func pieceFor(width int) int {
	if width > writePiece {
		return writePiece
	}
	return writePiece - writePiece%width
}

// messageOverhead is about what the engine takes to keep a request, apart from its data.
const messageOverhead = 320

// costOf returns about the memory that the engine needs to keep a message with that data.
func costOf(data []byte) uint64 { return messageOverhead + uint64(len(data)) }
