package ch3

import (
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/nemesis"
)

// leaveFlushed is leave after a wait. It writes the packets that are held back,
// as the program may now stay away.
func (e *Engine) leaveFlushed() {
	if e.network != nil && e.failure == nil {
		e.network.Flush()
	}
	e.leave()
}

// netSink is the Engine as the network sees it.
type netSink Engine

// Deliver implements nemesis.Sink. It refuses an envelope that would otherwise
// wait unnoticed. Whether its source is in the communicator is known only once it matches.
func (n *netSink) Deliver(from int, h *nemesis.Header, payload []byte) bool {
	if h.Kind != packet.KindData && (len(payload) > nemesis.MaxPayload || h.Source < 0 || int(h.Source) >= n.place.Size || h.Tag < 0) {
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
