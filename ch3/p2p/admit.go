package p2p

import (
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/nemesis"
)

// This file is what a receive's buffer makes of the message that it has matched.

// Admit fills in the status, whose Bytes are as many as the buffer takes of the
// message, and returns the receive's error on the given rank.
func (op *Op) Admit(status *Status, env *packet.Envelope, rank int) (err error) {
	buf, size := &op.Buf, env.Size
	switch item := buf.Item(); {
	case !buf.Accepts(env.Sig, size) || size == 0 && op.Mode&NonEmpty != 0 && item.Size() > 0:
		size, err = 0, buf.Mismatch(env.Sig, size)
	case size > buf.Size() && op.Grower != nil:
		var mem []byte
		mem, err = op.Grower.Grow(size)
		buf.SetDense(mem, item)
		size = len(mem)
	case size > buf.Size():
		size, err = buf.Size(), buf.Truncation(size)
	}
	status.Source, status.Tag, status.Count, status.Bytes = int(env.Key.Source), int(env.Key.Tag), buf.Item().Count(size), size
	if err == nil {
		return nil
	}
	matched := Op{Call: op.Call, Rank: status.Source, Tag: status.Tag, Mode: op.Mode}
	return matched.Explain(rank, err)
}

// Take is all of a receive's work for a short message that has matched, and that
// its buffer simply holds. Otherwise it does nothing.
func (op *Op) Take(status *Status, h *nemesis.Header, message []byte) bool {
	item, size, count := op.Buf.Item(), len(message), int(h.Count)
	if size > op.Buf.Size() || size == 0 && op.Mode&NonEmpty != 0 {
		return false
	}
	// Mostly both sides have the same elements, and the sender has counted them.
	if layout.Sig(h.Sig) != item.Sig() || count*item.Size() != size {
		if count > size || !item.Accepts(layout.Sig(h.Sig), size) {
			return false
		}
		count = item.Count(size)
	}
	status.Source, status.Tag, status.Count, status.Bytes = int(h.Source), int(h.Tag), count, size
	if op.Buf.Gapped() {
		op.Buf.Unpack(message, 0)
	} else {
		hw.Copy(op.Buf.Span(), message)
	}
	return true
}
