package window

import "github.com/nempi/nempi/nemesis"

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
	verbStop // from the server's own rank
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

// A reply answers any request but a Get.
type reply struct {
	value uint64
	// outside says that this request, or one of its origin's since the last
	// reply, lay outside the window, and was not applied.
	outside bool
	closing bool // the note was not taken
}

const (
	requestBytes = 32
	requestTag   = 0

	// writePiece makes each request one eager packet, so a server never waits
	// for one origin. It is a multiple of every number's width.
	writePiece = (nemesis.MaxPayload - requestBytes) &^ 7

	// maxUnapplied bounds what one origin's writes can queue at a target. The
	// round trip that it forces is small beside the time to send so much.
	maxUnapplied = 1 << 20

	// readPiece is long enough to hide a rendezvous, and short enough that the
	// two in flight stay in the cache.
	readPiece = 256 << 10

	// shortRead is the longest Get that the server answers from a copy. A longer
	// one is sent from the window, so its origin holds later operations back.
	shortRead = 1 << 10
)
