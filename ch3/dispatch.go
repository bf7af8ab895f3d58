package ch3

import (
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/nemesis"
)

// onOther handles a packet that has no envelope.
func (e *Engine) onOther(from int, h *nemesis.Header, payload []byte) {
	if e.failure != nil || e.peer(int32(from)).failed {
		return
	}
	var done packet.Done
	valid := false
	switch h.Kind {
	case packet.KindCTS:
		var pkt packet.CTS
		payload, valid = packet.DecodeFirst(&pkt, payload)
		valid = valid && e.onCTS(from, &pkt, payload)
	case packet.KindDone:
		valid = packet.Decode(&done, payload) && e.onDone(from, done)
	case packet.KindRevoke:
		valid = packet.Decode(&done, payload) && e.onRevoke(from, done.Sender)
	case packet.KindRevoked:
		valid = packet.Decode(&done, payload) && e.onRevoked(from, done.Sender)
	case packet.KindCancel:
		valid = packet.Decode(&done, payload) && e.onCancel(from, done.Sender)
	case packet.KindCancelled:
		valid = packet.Decode(&done, payload) && e.onCancelled(from, done.Sender)
	case packet.KindRefused:
		valid = packet.Decode(&done, payload) && e.onRefused(from, done.Sender)
	case packet.KindAsk:
		valid = e.onAsk(from)
	case packet.KindDeparted:
		valid = e.onDeparted(from)
	case packet.KindNotice:
		var pkt packet.Notice
		valid = packet.Decode(&pkt, payload) && e.onNotice(from, pkt)
	case packet.KindData:
		valid = e.onData(from, h.Context, payload)
	case packet.KindNote:
		p := e.peer(int32(from))
		p.note, e.noted = new(packet.Note), true
		valid = packet.Decode(p.note, payload)
	}
	if !valid {
		e.protocolError(nil, int32(from), h.Kind)
	}
}

// protocolError ends the engine over a packet that no correct rank sends. r is nil, or
// a receive that has matched the packet and is in no list.
func (e *Engine) protocolError(r *request, from int32, kind uint8) {
	e.fail(errs.New(errs.Aborted, "rank %d sent a packet of kind %d that makes no sense; memory is corrupt", from, kind))
	if r != nil {
		e.abandon(r, e.failure)
	}
}
