package window

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
)

// ledgerSlots lets origins run well ahead of their target, for 16 KiB a rank.
const ledgerSlots = 1024

// A ledger is a ring of notes. An origin draws a ticket, which names a slot and
// a lap, and fills the slot once the owner has emptied it of the lap before. So
// notes come out in the order of their tickets, and a full ledger starves nobody.
type ledger struct {
	drawn atomic.Uint64 // by origins
	_     [hw.Apart - 8]byte
	taken atomic.Uint64 // by the owner, under state.mu
	_     [hw.Apart - 8]byte
	slots [ledgerSlots]slot
}

type slot struct {
	phase atomic.Uint32 // twice the lap, plus one while it is full
	from  int32
	note  uint64
}

func (l *ledger) draw() (ticket uint64) { return l.drawn.Add(1) - 1 }

// slot returns a ticket's slot, and its phase when it is ready to be filled.
func (l *ledger) slot(ticket uint64) (s *slot, empty uint32) {
	return &l.slots[ticket%ledgerSlots], uint32(ticket / ledgerSlots * 2)
}

func (l *ledger) hasRoom(ticket uint64) bool {
	s, empty := l.slot(ticket)
	return s.phase.Load() == empty // pairs with the Add in take
}

func (l *ledger) hasNote() bool {
	s, empty := l.slot(l.taken.Load())
	return s.phase.Load() == empty+1 // pairs with the Add in post
}

var errClosing = errs.New(errs.Closed, "the target's ledger of notes is full, and it has called Free or Finalize")

// post writes a note in a near part's ledger, once the ticket has room.
func (s *state) post(p *part, ticket uint64, from int, note uint64) error {
	c := p.control
	if !c.ledger.hasRoom(ticket) {
		if err := s.await(p, func() bool { return c.ledger.hasRoom(ticket) || c.closing.Load() }); err != nil {
			return err
		}
		if !c.ledger.hasRoom(ticket) {
			return errClosing
		}
	}
	slot, _ := c.ledger.slot(ticket)
	slot.from, slot.note = int32(from), note
	slot.phase.Add(1)
	p.bell.Ring()
	return nil
}

// take removes this rank's oldest note, if it has one.
func (s *state) take() (ok bool, from int, note uint64) {
	l := &s.own.control.ledger
	s.mu.Lock()
	defer s.mu.Unlock()
	if !l.hasNote() {
		return false, p2p.AnySource, 0
	}
	slot, _ := l.slot(l.taken.Add(1) - 1)
	from, note = int(slot.from), slot.note
	slot.phase.Add(1)
	s.wake(s.own)
	if l.hasNote() {
		s.own.bell.Ring() // another goroutine may have looked at the old slot, and gone to sleep
	}
	return true, from, note
}

// PutNotify is Put, and then a note in the target's ledger.
func (w *Window) PutNotify(src []byte, n, rank, at int, note uint64) error {
	return w.reach("PutNotify", rank, at, n, func(s *state, p *part) error {
		at *= p.width
		if p.lane == nil {
			move(p.mem[at:], src)
			return s.post(p, p.control.ledger.draw(), w.rank, note)
		}
		// The last piece travels with the note.
		lead := max(len(src)-writePiece, 0)
		if lead > 0 {
			if err := s.write(p.lane.join(), rank, request{verb: verbPut, at: at}, src[:lead]); err != nil {
				return err
			}
		}
		_, err := s.call(rank, request{verb: verbNotify, at: at + lead, a: note}, src[lead:])
		return err
	})
}

// TestNotify takes this rank's oldest note, if it has one.
func (w *Window) TestNotify() (ok bool, from int, note uint64, err error) {
	s, err := w.enter()
	if err != nil {
		return false, p2p.AnySource, 0, w.explain("TestNotify", err)
	}
	defer s.calls.Done()
	if ok, from, note = s.take(); !ok {
		runtime.Gosched() // a caller's loop must not keep the server from running
	}
	return ok, from, note, nil
}

// WaitNotify takes this rank's oldest note, once it has one.
func (w *Window) WaitNotify(ctx context.Context) (from int, note uint64, err error) {
	const call = "WaitNotify"
	if ctx == nil {
		return p2p.AnySource, 0, w.explain(call, errs.New(errs.Arg, "the context is nil; use context.Background()"))
	}
	s, err := w.enter()
	if err != nil {
		return p2p.AnySource, 0, w.explain(call, err)
	}
	defer s.calls.Done()
	for err == nil {
		if ok, from, note := s.take(); ok {
			return from, note, nil
		}
		if err = s.channel.Await(ctx, (*noteOrClose)(s)); err == nil && s.closing() {
			err = errFreed
		}
	}
	if err != ctx.Err() { //nolint:errorlint // a context's own error is returned bare, as mpi.WaitAny does
		err = w.explain(call, err)
	}
	return p2p.AnySource, 0, err
}

// noteOrClose is the condition that WaitNotify waits for.
type noteOrClose state

func (s *noteOrClose) Holds() bool { return s.own.control.ledger.hasNote() || (*state)(s).closing() }
