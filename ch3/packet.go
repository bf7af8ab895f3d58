package ch3

import (
	"encoding/binary"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/nemesis"
)

// The kinds of packet, and how each uses the header and the payload.
const (
	// A whole message. The header is its envelope, and the payload its bytes.
	kindEager uint8 = iota + 1
	// Request to send. The header is the envelope; the words are the size,
	// the count, the sender's id, and the bytes' address if they have no gaps.
	kindRTS
	// Clear to send. Context is the sender's id, Sig the receiver's, and Tag
	// the way; the words are the size wanted, then an address and a ticket
	// for direct copy. It comes a second time if a direct copy fails.
	kindCTS
	// The next bytes of the transfer whose receiver's id is in Context.
	kindData
	// A direct copy has ended. Context is the sender's id.
	kindDone
	// Under -check or -trace, the checksum and the time of the sender's next message.
	kindNote
	// A kindEager that follows a kindNote, and so must take no fast path.
	kindNotedEager
)

// The Count of an RTS or a CTS is 0, or one of these.
const (
	flagAhead  = 1 // the message has a head start; in a CTS, the receiver has used it
	flagBypass = 2 // in a CTS, the sender is to write the slots past its caches
)

// words is the payload of every packet that carries no message bytes. It fits
// beside the header in one cache line.
type words [4]uint64

const wordsBytes = 32

func (w *words) encode(payload []byte) {
	for i, word := range w {
		binary.LittleEndian.PutUint64(payload[8*i:], word)
	}
}

func decodeWords(payload []byte) (w words) {
	for i := range w {
		w[i] = binary.LittleEndian.Uint64(payload[8*i:])
	}
	return w
}

// A way is how a message's bytes travel.
type way uint8

const (
	wayEager way = iota
	wayPipeline
	wayPackets
	wayDirect
	ways
)

// An envelope is what a receiver knows of a message before it has the bytes.
type envelope struct {
	key
	sig         layout.Sig
	size, count int
	note        *note
}

// An offer is what the receiver needs to answer an RTS.
type offer struct {
	address uint64
	from    int32 // the sender's rank in the job
	id      uint32
	ahead   bool // it has a head start, which only a receive that is already posted can use
}

// Deliver implements nemesis.Sink.
func (d *driver) Deliver(from int, h nemesis.Header, payload []byte) bool {
	e := (*Engine)(d)
	var r *request
	if h.Kind == kindEager {
		if r = e.posted.take(key{h.Context, h.Source, h.Tag}); r != nil && e.fit(r, layout.Sig(h.Sig), payload) {
			r.status.Source, r.status.Tag = int(h.Source), int(h.Tag)
			e.complete(r)
			return !e.loop.Satisfied()
		}
	}
	e.dispatch(from, &h, payload, r)
	return !e.loop.Satisfied()
}

// dispatch handles any packet. r is the receive that an eager one has matched, if any.
func (e *Engine) dispatch(from int, h *nemesis.Header, payload []byte, r *request) {
	var env envelope
	env.context, env.source, env.tag = h.Context, h.Source, h.Tag
	env.sig, env.size, env.count = layout.Sig(h.Sig), len(payload), int(h.Count)
	sound := true
	if e.inspector != nil && e.failure == nil && (h.Kind == kindNotedEager || h.Kind == kindRTS) {
		p := e.peer(int32(from))
		env.note, p.note = p.note, nil
	}
	if h.Kind == kindNotedEager {
		r = e.posted.take(env.key)
	}
	switch {
	case e.failure != nil:
	case r != nil:
		e.receiveEager(r, &env, payload)
	case h.Kind == kindEager || h.Kind == kindNotedEager:
		m := e.unexpected.newMessage(&env, len(payload))
		m.offer.from = int32(from)
		copy(m.data, payload)
		e.keep(m)
	case h.Kind == kindData:
		sound = e.onData(h.Context, payload)
	case len(payload) != wordsBytes:
		sound = false
	case h.Kind == kindRTS:
		w := decodeWords(payload)
		env.size, env.count = int(w[0]), int(w[1])
		o := offer{from: int32(from), id: uint32(w[2]), address: w[3], ahead: h.Count == flagAhead}
		if sound = env.size >= 0 && (!o.ahead || e.onHeadStart(e.peer(o.from), env.size)); sound {
			e.onRTS(&env, o)
		}
	case h.Kind == kindCTS:
		sound = e.onCTS(h.Context, uint32(h.Sig), way(h.Tag), h.Count, decodeWords(payload))
	case h.Kind == kindNote:
		e.onNote(from, decodeWords(payload))
	case h.Kind == kindDone:
		sound = e.onDone(h.Context)
	default:
		sound = false
	}
	if !sound {
		e.senseless(from, h.Kind)
	}
}
