package window

import (
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
)

// copyStep is the most that one copy moves: a longer one bypasses the cache,
// and cannot be preempted.
const copyStep = 256 << 10

// near returns a rank's part, if it allows the fast paths. If not, the
// caller's slow path finds out why. It is small enough to be inlined.
func (w *Window) near(rank int) *part {
	if w != nil {
		if s := w.live.Load(); s != nil {
			// Impaired comes first and alone, so that the part is looked up once.
			if impaired := s.engine.Impaired(); !impaired && uint(rank) < uint(len(s.parts)) && s.parts[rank].fast {
				return &s.parts[rank]
			}
		}
	}
	return nil
}

// endFast ends a fast path. The access counts only if Free had not begun by now.
func (w *Window) endFast(call string, rank int) error {
	if w.live.Load() != nil {
		return nil
	}
	return w.explainAt(call, rank, errFreed)
}

// move copies src to the start of dst. They may overlap.
func move(dst, src []byte) {
	if len(src) == 8 { // one word is the commonest access, and needs no call
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		moveBytes(dst, src)
	}
}

func moveBytes(dst, src []byte) {
	dst = dst[:len(src)]
	if layout.Overlap(dst, src) {
		copy(dst, src)
		return
	}
	for at := 0; at < len(src); at += copyStep {
		hw.Copy(dst[at:], src[at:min(at+copyStep, len(src))])
	}
}

func (p *part) put(src []byte, at int) {
	move(p.from(at), src)
	p.mark()
}

func (p *part) get(dst []byte, at int) {
	p.fence() // or the read could pass an earlier Put
	move(dst, p.from(at)[:len(dst)])
	endRead()
}

// Put writes the n elements of src to a rank's part. Like every blocking call
// here it lets no slice escape, so a caller's can stay on the stack.
func (w *Window) Put(src []byte, n, rank, at int) error {
	p := w.near(rank)
	if p == nil || !p.holds(at, n) {
		return w.putSlow(src, n, rank, at)
	}
	if len(src) != 8 {
		return w.putBytes(p, src, rank, at)
	}
	// With no call to come back from, nothing is saved on the stack: the next
	// fence would have to wait for those stores too.
	at *= p.width
	*(*[8]byte)(p.mem[at : at+8]) = [8]byte(src)
	p.mark()
	return w.endFast("Put", rank)
}

//go:noinline
func (w *Window) putBytes(p *part, src []byte, rank, at int) error {
	p.put(src, at)
	return w.endFast("Put", rank)
}

// putSlow keeps its request out of Put's frame.
//
//go:noinline
func (w *Window) putSlow(src []byte, n, rank, at int) error {
	return w.reach("Put", rank, at, n, func(s *state, p *part) error {
		if p.lane != nil {
			return s.writeInTurn(rank, request{verb: verbPut, at: at * p.width}, src)
		}
		p.put(src, at)
		return nil
	})
}

// Get fills the n elements of dst from a rank's part.
func (w *Window) Get(dst []byte, n, rank, at int) error {
	p := w.near(rank)
	if p == nil || !p.holds(at, n) {
		return w.getSlow(dst, n, rank, at)
	}
	p.get(dst, at)
	return w.endFast("Get", rank)
}

func (w *Window) getSlow(dst []byte, n, rank, at int) error {
	return w.reach("Get", rank, at, n, func(s *state, p *part) error {
		if p.lane != nil {
			return s.readInTurn(rank, at*p.width, dst)
		}
		p.get(dst, at)
		return nil
	})
}

// Flush returns once this rank's earlier operations on a rank have applied.
func (w *Window) Flush(rank int) error {
	p := w.near(rank)
	if p == nil {
		return w.flushSlow(rank)
	}
	p.fence()
	return nil
}

// flushSlow keeps its closure out of Flush's frame.
//
//go:noinline
func (w *Window) flushSlow(rank int) error {
	if s, err := w.open(); err == nil && !s.engine.Impaired() && uint(rank) < uint(len(s.parts)) {
		if l := s.parts[rank].lane; l != nil && l.flushed() {
			return nil
		}
	}
	return w.reach("Flush", rank, 0, 0, func(s *state, p *part) error {
		if p.lane == nil {
			p.fence()
			return nil
		}
		pending, err := s.askFlush(rank)
		if err == nil && pending.tag != 0 {
			_, err = s.answer(pending)
		}
		return err
	})
}

// Deposit is a Put to a window of bytes that has arrived on return.
func (w *Window) Deposit(src []byte, rank, at int) error {
	if err := w.Put(src, len(src), rank, at); err != nil {
		return err
	}
	return w.Flush(rank)
}
