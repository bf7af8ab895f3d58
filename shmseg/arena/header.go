package arena

import (
	"os"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
)

// headerSize keeps a block's data on a cache line.
const headerSize = hw.Line

// A header lies just before a live block's data.
//
//	0   seal  the block's Ref, mixed with its state
//	8   size  as allocated
//	16  next  once released: the next older block on the owner's stack
//
// Only the holder writes it, except that a rank becomes the holder of a loose block
// by changing its seal. A slice that is used after Release may cover a newer
// block's header, so nothing here is trusted: at worst blocks are never freed.
type header struct {
	seal, size, next atomic.Uint64
}

// A state says where a live block is. The values are arbitrary, and unlikely in data.
type state uint64

const (
	held     state = 0xd1b5_4a32_d192_ed03
	loose    state = 0xaef1_7502_108e_f2d9
	released state = 0xf135_7aea_2e62_a9c5
)

func (s state) seal(ref Ref) uint64 { return uint64(s) ^ uint64(ref) }

// mayStartBlock reports whether there is room for a header before a ref that lies in a.
func (a *arena) mayStartBlock(ref Ref) bool { return ref%headerSize == 0 && ref > a.base }

func (hd *header) init(ref Ref, size int) {
	hd.size.Store(uint64(size))
	hd.set(ref, held)
}

func (hd *header) set(ref Ref, s state) { hd.seal.Store(s.seal(ref)) }

func (hd *header) is(ref Ref, s state) bool { return hd.seal.Load() == s.seal(ref) }

// claim makes a loose block of at least size bytes held. Only one caller succeeds.
func (hd *header) claim(ref Ref, size int) bool {
	// The swap comes first, so that the line is fetched only once.
	if !hd.seal.CompareAndSwap(loose.seal(ref), held.seal(ref)) {
		return false
	}
	fits := uint64(size) <= hd.size.Load()
	if !fits {
		hd.set(ref, loose)
	}
	return fits
}

// handBack pushes a released block on its owner's stack. A push that is stopped
// half way holds up nobody; and since the owner only ever takes the whole stack,
// it does not matter if the top changes and changes back.
func (h *Heap) handBack(a *arena, ref Ref, size int) {
	owner, hd := &h.records[a.owner], a.header(ref)
	if owner.closed.Load() { // before the push, while the pages cannot be another block's
		page := os.Getpagesize()
		if from, to := roundUp(int(ref), page), (int(ref)+size)&^(page-1); from < to {
			_ = h.annex.Discard(from, to-from) // or else they go when the job ends
		}
	}
	for {
		top := owner.released.Load()
		hd.next.Store(top)
		if owner.released.CompareAndSwap(top, uint64(ref)) { // pairs with the swap in collect
			return
		}
	}
}

// collect frees the blocks on this rank's stack, under h.mu. It stops at a link
// that is not to a released block of its own, so it also ends on a cycle.
func (h *Heap) collect() {
	stack := &h.records[h.local].released
	if h.away == 0 || stack.Load() == 0 {
		return
	}
	for ref := Ref(stack.Swap(0)); ref != 0; {
		b := h.live[ref]
		if _, here := h.held[ref]; b == nil || here || !b.arena.header(ref).is(ref, released) {
			return
		}
		ref = Ref(b.arena.header(ref).next.Load())
		h.away--
		h.recycle(b)
	}
}
