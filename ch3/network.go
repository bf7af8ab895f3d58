package ch3

import (
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/nemesis"
)

// A Network is the link to the ranks of other hosts. It may hold packets back, to
// write several at once.
type Network interface {
	nemesis.Streamer

	// Flush writes what is held back. Unfinished reports whether any of it is left.
	Flush() bool
	Unfinished() bool

	// After Sync, Synced holds once all that was sent before it has been delivered.
	Sync()
	Synced() bool

	// After Part, which ends the sending, Parted holds once it is safe to Stop.
	Part()
	Parted() bool
	Stop()
}

// UseNetwork gives a new engine its way to other hosts, which Stop stops.
func (e *Engine) UseNetwork(n Network) { e.network = n }

// uncork writes the packets that are held back, as the program may now stay away.
func (e *Engine) uncork() {
	if e.network != nil {
		e.flushNetwork()
	}
}

func (e *Engine) flushNetwork() {
	if e.failure == nil {
		if e.network.Flush(); e.network.Unfinished() {
			e.loop.Tend()
		}
	}
}

// border is the Engine as the network sees it. It lets through only packets
// that a rank of another host could have reason to send.
type border Engine

// Deliver implements nemesis.Sink.
func (b *border) Deliver(from int, h nemesis.Header, payload []byte) bool {
	e := (*Engine)(b)
	if !e.plausible(from, &h, payload) {
		e.senseless(from, h.Kind)
		return false
	}
	return (*driver)(e).Deliver(from, h, payload)
}

func (e *Engine) plausible(from int, h *nemesis.Header, payload []byte) bool {
	switch h.Kind {
	case kindEager, kindNotedEager, kindRTS:
		if h.Kind == kindRTS && len(payload) == wordsBytes {
			if w := decodeWords(payload); w[1] > w[0] {
				return false
			}
		}
		return len(payload) <= eagerLimit && h.Source >= 0 && int(h.Source) < e.place.Size && h.Tag != AnyTag
	case kindCTS:
		return h.Tag == int32(wayPackets) && e.transferWith(from, h.Context) != nil
	case kindData:
		return e.transferWith(from, h.Context) != nil
	}
	return h.Kind == kindNote
}

func (e *Engine) transferWith(rank int, id uint64) *request {
	if r := e.transfers.get(id); r != nil && r.peer.rank == rank {
		return r
	}
	return nil
}

// Place implements nemesis.Placer.
func (b *border) Place(from int, h nemesis.Header, n int) []byte {
	r := (*Engine)(b).transferWith(from, h.Context)
	if h.Kind != kindData || r == nil || r.stage != stageFilling || n > r.size-r.at {
		return nil
	}
	if mem, dense := r.op.Buf.Contiguous(); dense {
		return mem[r.at:][:n]
	}
	return nil
}

// inPlace reports whether data is already where r's next bytes belong.
func (r *request) inPlace(data []byte) bool {
	mem, dense := r.op.Buf.Contiguous()
	return dense && len(data) > 0 && &data[0] == &mem[r.at]
}

// senseless ends the engine over a packet that no sound rank sends.
func (e *Engine) senseless(from int, kind uint8) {
	e.fail(errs.New(errs.Aborted, "rank %d sent a packet of kind %d that makes no sense; memory is corrupt", from, kind))
}
