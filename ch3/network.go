package ch3

import (
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// leaveFlushed is leave after a wait. It first writes the packets that the network holds
// back, as the program may not call again for a long time.
func (e *Engine) leaveFlushed() {
	if e.network != nil && e.failure == nil {
		e.network.Flush()
	}
	e.leave()
}

// mayGoLong reports whether a send of over EagerLimit to another host may go without asking.
func (r *request) mayGoLong() bool {
	p, op, size := r.peer, &r.op, r.op.Buf.Size()
	switch {
	case size <= EagerLimit || size > packet.LongLimit || op.Mode&p2p.Synchronous != 0:
		return false
	case r.binding != nil: // its context may take it back
		return false
	case r.channel.engine.place.Settings.Grace: // a survivor may exit while the link still holds its tail
		return false
	case op.Call == "": // a window or an endpoint relies on the rendezvous to bound what its target keeps
		return false
	case p.lastAsked != lmt.Packets || p.departed:
		// The peer has never asked for such a message, or never will again. A program that
		// nobody receives from is then told so, as it would be on one host.
		return false
	}
	return p.link.Throttled(p.rank) == unexpected.ThrottleNone
}

// sendLong sends such a message whole, if it can leave now. That spares it the two hops of a rendezvous.
func (r *request) sendLong() bool {
	p, op, size := r.peer, &r.op, r.op.Buf.Size()
	head := layout.BytesOf(&packet.Long{Count: op.Buf.Count()})
	tail, dense := op.Buf.Contiguous() // with gaps there is none, and all is packed
	payload, ok := p.streamer.ReserveLong(p.rank, len(head)+size-len(tail), len(tail))
	if !ok {
		return false
	}
	copy(payload, head)
	if !dense {
		op.Buf.Pack(payload[len(head):], 0)
	}
	var h nemesis.Header
	r.channel.address(&h, op, packet.KindLong)
	p.streamer.CommitLong(p.rank, h, tail)
	r.channel.count(p, lmt.Eager, size)
	return true
}

// netSink is the Engine as the network sees it.
type netSink Engine

// Deliver implements nemesis.Sink. It refuses an envelope that would otherwise
// wait unnoticed. Whether its source is in the communicator is known only once it matches.
func (n *netSink) Deliver(from int, h *nemesis.Header, payload []byte) bool {
	tooLong := len(payload) > nemesis.MaxPayload && h.Kind != packet.KindLong
	if h.Kind != packet.KindData && (tooLong || h.Source < 0 || int(h.Source) >= n.place.Size || h.Tag < 0) {
		(*Engine)(n).protocolError(nil, int32(from), h.Kind)
	}
	return (*driver)(n).Deliver(from, h, payload)
}

// Place implements nemesis.Placer.
func (n *netSink) Place(from int, h nemesis.Header, length int) []byte {
	if r := (*Engine)(n).unpacking(from, h.Context, length); r != nil && h.Kind == packet.KindData {
		if mem, dense := r.op.Buf.Contiguous(); dense {
			return mem[r.At:][:length]
		}
	}
	return nil
}
