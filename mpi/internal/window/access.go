package window

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/task"
)

// copyStep is the most that one copy moves: a longer one bypasses the cache,
// and cannot be preempted.
const copyStep = 256 << 10

// near returns a rank's part, if it can be accessed in place. If not, the
// caller's slow path finds out why. It is small enough to be inlined.
func (w *Window) near(rank int) *part {
	if w != nil {
		if s := w.live.Load(); s != nil {
			// Refuses comes first and alone, so that the part is looked up once.
			if refuses := s.engine.Refuses(); !refuses && uint(rank) < uint(len(s.parts)) && s.parts[rank].lane == nil {
				return &s.parts[rank]
			}
		}
	}
	return nil
}

// settled ends an access in place, which counts only if Free has not begun.
func (w *Window) settled(call string, rank int) error {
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
	if dst = dst[:len(src)]; layout.Overlap(dst, src) {
		copy(dst, src)
		return
	}
	for at := 0; at < len(src); at += copyStep {
		hw.Copy(dst[at:], src[at:min(at+copyStep, len(src))])
	}
}

// Put writes the n elements of src to a rank's part. Like every blocking call
// here it lets no slice escape, so a caller's can stay on the stack.
func (w *Window) Put(src []byte, n, rank, at int) error {
	p := w.near(rank)
	if p == nil || !p.holds(at, n) {
		return w.putFar(src, n, rank, at)
	}
	if len(src) != 8 {
		return w.putBytes(p, src, rank, at)
	}
	// With no call to come back from, nothing is saved on the stack: the next
	// fence would have to wait for those stores too.
	at *= p.width
	*(*[8]byte)(p.mem[at : at+8]) = [8]byte(src)
	p.mark()
	return w.settled("Put", rank)
}

//go:noinline
func (w *Window) putBytes(p *part, src []byte, rank, at int) error {
	moveBytes(p.from(at), src)
	p.mark()
	return w.settled("Put", rank)
}

// putFar keeps its request out of Put's frame.
//
//go:noinline
func (w *Window) putFar(src []byte, n, rank, at int) error {
	return w.writeFar("Put", request{verb: verbPut}, src, n, rank, at)
}

func (w *Window) writeFar(call string, r request, src []byte, n, rank, at int) error {
	return w.reach(call, rank, at, n, func(s *state, p *part) error {
		r.at = at * p.width
		return s.write(p.lane.join(), rank, r, src)
	})
}

// Get fills the n elements of dst from a rank's part.
func (w *Window) Get(dst []byte, n, rank, at int) error {
	p := w.near(rank)
	if p == nil || !p.holds(at, n) {
		return w.getFar(dst, n, rank, at)
	}
	p.fence() // or the read could pass an earlier Put
	move(dst, p.from(at)[:len(dst)])
	endRead()
	return w.settled("Get", rank)
}

func (w *Window) getFar(dst []byte, n, rank, at int) error {
	return w.reach("Get", rank, at, n, func(s *state, p *part) error {
		return s.read(p.lane.join(), rank, at*p.width, dst)
	})
}

// Flush returns once this rank's earlier operations on a rank have applied.
func (w *Window) Flush(rank int) error {
	p := w.near(rank)
	if p == nil {
		return w.flushFar(rank)
	}
	p.fence()
	return nil
}

// flushFar keeps its closure out of Flush's frame.
//
//go:noinline
func (w *Window) flushFar(rank int) error {
	return w.reach("Flush", rank, 0, 0, func(s *state, _ *part) error {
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

// Iput starts a Put.
func (w *Window) Iput(src []byte, n, rank, at int) ch3.Request {
	return w.start("Iput", rank, at, n, func(p *part) { move(p.from(at), src) }, func(s *state, t turn) error {
		return s.write(t, rank, request{verb: verbPut, at: at * s.own.width}, src)
	})
}

// Iget starts a Get.
func (w *Window) Iget(dst []byte, n, rank, at int) ch3.Request {
	near := func(p *part) {
		p.fence()
		move(dst, p.from(at)[:len(dst)])
	}
	return w.start("Iget", rank, at, n, near, func(s *state, t turn) error {
		return s.read(t, rank, at*s.own.width, dst)
	})
}

// start runs near at once. For a far part it takes a turn at once, which fixes
// the operation's place in the order, and runs far in a goroutine.
func (w *Window) start(call string, rank, at, n int, near func(*part), far func(*state, turn) error) ch3.Request {
	s, err := w.enter()
	if err != nil {
		return ch3.Failed(w.explainAt(call, rank, err))
	}
	defer s.calls.Done()
	if err := s.check(rank, at, n); err != nil {
		return ch3.Failed(w.explainAt(call, rank, err))
	}
	if rank != p2p.ProcNull {
		p := &s.parts[rank]
		if p.lane != nil {
			t := p.lane.join()
			s.calls.Add(1)
			return task.Go(s.engine, func() error {
				defer s.calls.Done()
				return w.explainAt(call, rank, far(s, t))
			})
		}
		near(p)
		p.mark()
	}
	// Complete, but unlike the zero Request not spent, so WaitAny reports it.
	return s.channel.Isend(&p2p.Op{Rank: p2p.ProcNull})
}
