// Package nemesis delivers packets to a peer, in order. It moves bytes and
// knows nothing of what they mean.
//
// Link is what the layer above sees of any transport. Shm is the one for ranks
// of one host (shm.go). There each rank has an inbox in the shared segment. A
// sender takes a cell from the inbox, fills it, and pushes it on the inbox's
// lock-free queue (queue.go). A busy sender gets one of the inbox's rings
// instead (ring.go, assign.go). All the memory belongs to the receiver, so a
// stopped receiver holds up only what is sent to it; and a stopped sender holds up
// nothing (fragment.go).
//
// It is part of nempi's engine and offers programs nothing: its exports may
// change in any release.
package nemesis

// MaxPayload is the most bytes that one packet carries. Past it, the two
// extra hops of a rendezvous cost less than copying in and out one after the
// other.
const MaxPayload = 16 << 10

// MaxLong is the most bytes that a Streamer's long packet carries: 256 KiB, and some for a
// head. Past it, the two extra hops of a rendezvous cost less than the receiver's extra copy.
const MaxLong = 256<<10 + 64

// A Header travels with each packet. Its exported fields belong to the layer above.
type Header struct {
	Context, Sig uint64
	Source, Tag  int32
	Count        uint16
	Kind         uint8

	stamp uint32 // a ring's; see slot
}

// fill copies all but the stamp.
func (h *Header) fill(from *Header) {
	h.Context, h.Sig, h.Source, h.Tag, h.Count, h.Kind = from.Context, from.Sig, from.Source, from.Tag, from.Count, from.Kind
}

// A Throttle says which data a rank does not want unless it has asked for it.
// Its meaning belongs to the layer above.
type Throttle uint8

// A Sink takes packets from a Link.
type Sink interface {
	// Deliver takes one packet, whose header and payload are valid until it returns. It
	// may send. It returns false to ask that the poll end soon.
	Deliver(from int, h *Header, payload []byte) bool
}

// A Link carries packets between this rank and some of its peers, which it
// names by their rank in the job. One goroutine at a time may use it, and no
// method blocks.
type Link interface {
	// Reserve returns room for the payload of the next packet to a peer; n is
	// at most MaxPayload. The caller fills it and calls Commit before any other
	// method. If there is no room, this rank's bell rings when there may be.
	Reserve(to, n int) (payload []byte, ok bool)

	// Commit sends the reserved packet.
	Commit(to int, h Header)

	// Poll delivers packets that have arrived, and reports whether there were
	// any. After it returns false, the next arrival rings this rank's bell.
	Poll(sink Sink) bool

	// Unfinished reports whether something that was committed needs a Poll to leave.
	Unfinished() bool

	// Throttle tells every peer how much to hold back.
	Throttle(level Throttle)

	// Throttled returns the level that a peer has last set by its Throttle; 0 at first.
	Throttled(to int) Throttle
}

// A Streamer is a Link that can also carry a long run of bytes straight from
// the sender's memory. The run arrives as packets that all have its header, cut
// anywhere, and other packets may pass between them.
type Streamer interface {
	Link

	// Stream sends the start of data, which is not empty, and returns how many
	// bytes it has finished with. The caller must call again with the rest, even while
	// Reserve refuses, and must start no other run to that peer until this one has ended. After a
	// return of 0 this rank's bell rings when there may be room.
	Stream(to int, h Header, data []byte) int

	// ReserveLong is Reserve for a packet of up to MaxLong bytes: the n that it returns, and
	// a tail. It refuses unless the packet can begin to leave now, and no bell says when that may be.
	ReserveLong(to, n, tail int) (payload []byte, ok bool)

	// CommitLong sends that packet, and has finished with its tail on return.
	CommitLong(to int, h Header, tail []byte)
}

// A Placer is a Sink that lets a Streamer read a run straight into its place.
type Placer interface {
	Sink

	// Place returns where the next n bytes of the run with header h belong, or
	// nil. A link that puts some there passes that same memory to Deliver.
	Place(from int, h Header, n int) []byte
}

// A Network is the link to the ranks of other hosts. It may hold packets back, to
// write several at once.
type Network interface {
	Streamer

	// Flush writes what is held back.
	Flush() bool

	// After Sync, Synced holds once all that was sent before it has been delivered.
	Sync()
	Synced() bool

	// After Part, which ends the sending, Parted holds once it is safe to Stop.
	Part()
	Parted() bool
	Stop()
}
