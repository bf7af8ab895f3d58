package lmt

import (
	"math"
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
	owner  uint64 // the buffer's owner word when the slot was filled
	_      [hw.Apart - 16]byte
}

type pool [poolBuffers]copyBuffer

// An outlet is the sending half of the pipeline to one neighbour. It holds at
// most one of that neighbour's buffers.
type outlet struct {
	pool  *pool
	bell  shmseg.Bell
	local uint32 // the sender's

	buffer *copyBuffer // the one taken last, which the receiver may have freed
	owner  uint64
	next   int
	kept   bool // the buffer still held the last transfer when this one began
}

// Acquire takes a buffer for the transfer that the receiver calls id, and
// reports whether there was one. The last transfer must be wholly packed.
func (o *outlet) Acquire(id uint32) bool {
	last := o.owner
	o.owner = o.ownerWord(id)
	o.kept = o.buffer != nil && o.buffer.owner.CompareAndSwap(last, o.owner)
	return o.kept || o.takeFree()
}

// HeadStart is the id of a transfer that the receiver has not named yet.
const HeadStart = math.MaxUint32

// AcquireEmpty is Acquire for a HeadStart, of a buffer with every slot free. So
// it fails while the receiver has yet to free this outlet's last one.
func (o *outlet) AcquireEmpty() bool {
	if o.buffer != nil && o.buffer.owner.Load() == o.owner {
		return false
	}
	o.owner, o.kept = o.ownerWord(HeadStart), false
	return o.takeFree()
}

func (o *outlet) ownerWord(id uint32) uint64 { return uint64(o.local+1)<<32 | uint64(id) }

func (o *outlet) takeFree() bool {
	for i := range o.pool {
		if o.pool[i].owner.CompareAndSwap(0, o.owner) { // pairs with the swap in drain
			o.buffer, o.next = &o.pool[i], 0
			return true
		}
	}
	o.buffer = nil
	return false
}

// Fill packs src from byte at into the free slots, stopping at size, and
// returns how far it got. The receiver rings when it frees another. The way is
// Pipeline, or Bypass if src has no gaps.
func (o *outlet) Fill(src *layout.Buffer, at, size int, way Way) int {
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
		if slot := o.buffer.data[o.next][:n]; way == Bypass {
			hw.Bypass(slot, src.Span()[at:][:n])
		} else {
			src.Pack(slot, at)
		}
		label.owner = o.owner
		label.length.Store(uint32(n)) // pairs with the Load in drain
		o.bell.Ring()
		at, o.next = at+n, (o.next+1)%slots
	}
	return at
}

// An Inflow is where a message's bytes go, and how many of them have come.
type Inflow struct {
	Dst      *layout.Buffer // nil to throw them away
	At, Size int
}

// A Sink knows the messages that are on their way to this rank. It is told the
// sender's local rank, and the id that the sender acquired its buffer with.
type Sink interface {
	// Inflow returns nil for a transfer that it has yet to hear of.
	Inflow(from int, id uint32) *Inflow
	// Arrived says that all of a transfer's bytes have come.
	Arrived(from int, id uint32)
}

// Drain is the receiving half of the pipeline: it unpacks the slots that are
// full, and reports whether there were any.
func (m *Mover) Drain(sink Sink) bool {
	moved := false
	for i := range m.next {
		moved = m.drain(&m.pools[m.local][i], &m.next[i], sink) || moved
	}
	return moved
}

// DrainAll unpacks every slot that was full when it was called.
func (m *Mover) DrainAll(sink Sink) {
	for i := 0; i < slots && m.Drain(sink); i++ {
	}
}

func (m *Mover) drain(b *copyBuffer, next *int, sink Sink) bool {
	for drained := range slots {
		label := &b.labels[*next]
		n := label.length.Load()
		if n == 0 {
			return drained > 0
		}
		owner := label.owner
		from, id := int(owner>>32)-1, uint32(owner)
		in := sink.Inflow(from, id)
		if in == nil {
			return drained > 0
		}
		if in.Dst != nil {
			in.Dst.Drain(b.data[*next][:n], in.At)
		}
		in.At += int(n)
		label.length.Store(0) // pairs with the Load in Fill
		*next = (*next + 1) % slots
		bell := m.segment.Bell(from)
		bell.Ring()
		if in.At == in.Size {
			if b.owner.CompareAndSwap(owner, 0) {
				*next = 0
			}
			sink.Arrived(from, id)
			break
		}
	}
	return true
}
