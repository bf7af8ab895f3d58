package lmt

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/shmseg"
)

const (
	// Eight slots of 32 KiB keep both sides copying, and fit in a core's L2.
	slots, slotBytes = 8, 32 << 10

	// poolBuffers is small because one receiver does all the unpacking: a
	// second buffer lets it go on while the first one's sender is away.
	poolBuffers = 2

	// minPiece keeps the cost of handing over a slot small beside the copy.
	minPiece = 8 << 10

	// maxLent is the longest message that is lent slots. They help only its first
	// lap of them, and are kept from the rank's own senders until its last.
	maxLent = 4 * slots * slotBytes
)

// A copyBuffer carries messages from the sender that owns it to the rank in
// whose pool it lies.
//
//	0     owner    0 when free; else (the sender's local rank + 1) << 32 | the transfer's id
//	128   labels   one for each slot, 128 bytes apart
//	4096  data     the slots
//
// A sender takes it by compare-and-swap from 0, and starts at slot 0. To send
// its next message without a gap, it swaps its last id for the new one and
// goes on from the slot it had reached. The receiver frees it by swapping the id
// of the message that it has just finished for 0. Exactly one of those two
// swaps succeeds, and so both sides agree on the next slot.
//
// A rank may also take one of its own, in the same way, and lend its slots to a
// message whose labels are in the receiver's buffer. It leaves its own labels
// empty, and the receiver frees both buffers.
type copyBuffer struct {
	owner  atomic.Uint64
	_      [hw.Apart - 8]byte
	labels [slots]label
	_      [4096 - (slots+1)*hw.Apart]byte
	data   [slots][slotBytes]byte
}

// A label describes its slot. The sender owns both while length is 0, and the
// receiver while it is not.
type label struct {
	length atomic.Uint32
	lent   uint32 // 0, or 1 + the index of the sender's own buffer that has the slot's bytes
	owner  uint64 // the buffer's owner word when the slot was filled
	_      [hw.Apart - 16]byte
}

type pool [poolBuffers]copyBuffer

// An outlet is the sending half of the pipeline to one neighbour. It holds at
// most one of that neighbour's buffers.
type outlet struct {
	pool, own *pool
	bell      shmseg.Bell
	local     uint32

	buffer *copyBuffer // the one taken last, which the receiver may have freed
	owner  uint64
	next   int
	lent   uint32 // for the labels of the current transfer
	kept   bool   // the buffer still held the last transfer when this one began
}

// Acquire takes a buffer for the transfer that the receiver calls id, and
// reports whether there was one. The last transfer must be wholly packed.
// mayLend says that this rank can spare a buffer of its own.
func (n *Neighbour) Acquire(id uint32, size int, mayLend bool) bool {
	last := n.owner
	n.owner, n.lent = n.ownerWord(id), 0
	n.kept = n.buffer != nil && n.buffer.owner.CompareAndSwap(last, n.owner)
	return n.kept || n.takeFree(mayLend && size <= maxLent)
}

// Unasked marks the id of a transfer that the receiver has not named yet. The
// rest of such an id is the sender's local rank.
const Unasked = 1 << 31

// AcquireEmpty is Acquire for a short, Unasked transfer, of a buffer with every slot
// free. So it fails while the receiver has yet to free this outlet's last one.
func (n *Neighbour) AcquireEmpty(mayLend bool) bool {
	if n.buffer != nil && n.buffer.owner.Load() == n.owner {
		return false
	}
	n.owner, n.lent, n.kept = n.ownerWord(Unasked|n.local), 0, false
	return n.takeFree(mayLend)
}

func (o *outlet) ownerWord(id uint32) uint64 { return uint64(o.local+1)<<32 | uint64(id) }

// takeFree takes one of the neighbour's buffers, if one is free.
//
// Writing a line that was last read by another core must first take it from
// there, which doubles a message's time between distant cores. So a rank that
// has just unpacked one of its own buffers lends that one's slots, which are in
// its cache; and the answer comes back in them, for the same reason.
func (n *Neighbour) takeFree(mayLend bool) bool {
	warm, first := n.mover.warm, 0
	if mayLend = mayLend && warm != 0 && !n.lends(); mayLend {
		first = 1 // the neighbour may be lending its first buffer too
	}
	for i := range poolBuffers {
		b := &n.pool[(first+i)%poolBuffers]
		if !b.owner.CompareAndSwap(0, n.owner) { // pairs with the swap in drain
			continue
		}
		n.buffer, n.next, n.mover.warm = b, 0, 0
		if mayLend && n.own[warm-1].owner.CompareAndSwap(0, n.owner) {
			n.lent = warm
		}
		return true
	}
	n.buffer = nil
	return false
}

// lends reports whether this rank has lent a buffer. It lends one at a time, since
// a receiver that does not poll keeps it from this rank's own senders.
func (o *outlet) lends() bool {
	for i := range o.own {
		if uint32(o.own[i].owner.Load()>>32) == o.local+1 {
			return true
		}
	}
	return false
}

// Fill packs src from byte at into the free slots, stopping at size, and
// returns how far it got. The receiver rings when it frees another. With bypass,
// bytes that have no gaps are written past the caches.
func (o *outlet) Fill(src *layout.Buffer, at, size int, bypass bool) int {
	holder := o.buffer
	if o.lent != 0 {
		holder = &o.own[o.lent-1]
	}
	// A short message is spread over all the slots, so that the receiver starts
	// early. One that is busy with the last message is better served by fewer.
	pieces := min(max(size/minPiece, 1), slots)
	if o.kept {
		pieces = 1
	}
	piece := min(((size+pieces-1)/pieces+hw.Line-1)&^(hw.Line-1), slotBytes)
	for range slots {
		label := &o.buffer.labels[o.next]
		if at == size || label.length.Load() != 0 {
			break
		}
		n := min(piece, size-at)
		if mem, dense := src.Contiguous(); bypass && dense {
			hw.Bypass(holder.data[o.next][:n], mem[at:at+n])
		} else {
			src.Pack(holder.data[o.next][:n], at)
		}
		label.owner, label.lent = o.owner, o.lent
		label.length.Store(uint32(n)) // pairs with the Load in drain
		o.bell.Ring()
		at, o.next = at+n, (o.next+1)%slots
	}
	return at
}

// A PieceSink takes the pieces of messages, each message's in order.
type PieceSink interface {
	// Piece takes the next bytes of transfer id, and reports whether they were its last.
	Piece(id uint32, data []byte) (last bool)
}

// Drain is the receiving half of the pipeline: it empties the slots that are
// full, and reports whether there were any.
func (m *Mover) Drain(sink PieceSink) bool {
	moved := false
	for i := range m.next {
		moved = m.drain(i, sink) || moved
	}
	return moved
}

func (m *Mover) drain(index int, sink PieceSink) bool {
	b, next := &m.pools[m.local][index], &m.next[index]
	for drained := range slots {
		label := &b.labels[*next]
		n := label.length.Load()
		if n == 0 {
			return drained > 0
		}
		owner, holder := label.owner, b
		sender := int(owner>>32) - 1
		if m.warm = uint32(index + 1); label.lent != 0 {
			m.warm, holder = 0, &m.pools[sender][label.lent-1]
		}
		last := sink.Piece(uint32(owner), holder.data[*next][:n])
		if last && holder != b {
			holder.owner.Store(0)
		}
		label.length.Store(0) // pairs with the Load in Fill
		*next = (*next + 1) % slots
		bell := m.segment.Bell(sender)
		bell.Ring()
		if last {
			if b.owner.CompareAndSwap(owner, 0) {
				*next = 0
			}
			break
		}
	}
	return true
}
