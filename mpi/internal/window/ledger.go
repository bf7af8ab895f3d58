package window

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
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
	// broken is set once a ticket has been given up because a rank has failed. No later note would be taken.
	broken atomic.Bool
	_      [hw.Apart - 12]byte
	taken  atomic.Uint64 // by the owner, under state.mu
	_      [hw.Apart - 8]byte
	slots  [ledgerSlots]slot
}

const nobody = -1

type slot struct {
	phase atomic.Uint32 // twice the lap, plus one while it is full
	from  int32         // nobody, for a forfeited ticket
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
	return s.phase.Load() == empty+1 // pairs with the Add in fill
}

// post writes a rank's note in a near part's ledger, once the ticket has room.
func (s *state) post(p *part, ticket uint64, from int, note uint64) error {
	l := &p.control.ledger
	if l.broken.Load() {
		return errLost
	}
	if !l.hasRoom(ticket) {
		if err := s.awaitRoom(p, ticket, from); err != nil {
			return err
		}
	}
	p.fill(ticket, from, note)
	return nil
}

// awaitRoom gives up if any rank fails, as that may have left a slot empty for good.
func (s *state) awaitRoom(p *part, ticket uint64, from int) error {
	c := p.control
	ready := func() bool { return c.ledger.hasRoom(ticket) }
	err := s.await(p, ready, func() error {
		if c.closing.Load() {
			return errClosing
		}
		return cmp.Or(s.left(from), s.lost())
	})
	switch {
	case errors.Is(err, errFreed):
		s.forfeit(p, ready, func() { p.fill(ticket, nobody, 0) })
	case errors.Is(err, errs.Aborted):
		c.ledger.broken.Store(true)
	}
	return err
}

func (p *part) fill(ticket uint64, from int, note uint64) {
	slot, _ := p.control.ledger.slot(ticket)
	slot.from, slot.note = int32(from), note
	slot.phase.Add(1)
	p.bell.Ring()
}

// take removes this rank's oldest note, if it has one.
func (s *state) take() (ok bool, from int, note uint64) {
	l := &s.own.control.ledger
	s.mu.Lock()
	defer s.mu.Unlock()
	for from = nobody; from == nobody; s.wake(s.own) {
		if !l.hasNote() {
			return false, p2p.AnySource, 0
		}
		slot, _ := l.slot(l.taken.Add(1) - 1)
		from, note = int(slot.from), slot.note
		slot.phase.Add(1)
	}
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
		if len(src) > writePiece {
			if err := s.writeInTurn(rank, request{verb: verbPut, at: at}, src); err != nil {
				return err
			}
			src = nil
		}
		return s.callParking(rank, request{verb: verbNotify, at: at, a: note}, src)
	})
}

// TestNotify takes this rank's oldest note, if it has one.
func (w *Window) TestNotify() (ok bool, from int, note uint64, err error) {
	s, err := w.enter()
	if err != nil {
		return false, p2p.AnySource, 0, w.explain("TestNotify", err)
	}
	defer s.calls.end()
	ok, from, note = s.take()
	if !ok {
		s.engine.Locked(func(in ch3.Held) { in.Loop().Poll() })
		runtime.Gosched() // the note may be for another goroutine to write
		ok, from, note = s.take()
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
	defer s.calls.end()
	for err == nil {
		lost := s.checkWhole() // first, so that a note from before the failure is taken
		if ok, from, note := s.take(); ok {
			return from, note, nil
		}
		err = lost
		if err == nil {
			err = s.channel.Await(ctx, (*noteOrEnd)(s))
		}
		if err == nil && s.closing() {
			err = errFreed
		}
	}
	if err != ctx.Err() { //nolint:errorlint // a context's own error is returned bare, as mpi.WaitAny does
		err = w.explain(call, err)
	}
	return p2p.AnySource, 0, err
}

// noteOrEnd is the condition that WaitNotify waits for. Like a receive from
// AnySource it goes on when the other ranks have left, since this one may leave itself a note.
type noteOrEnd state

func (n *noteOrEnd) Holds() bool {
	s := (*state)(n)
	return s.own.control.ledger.hasNote() || s.closing() || s.lost() != nil
}
