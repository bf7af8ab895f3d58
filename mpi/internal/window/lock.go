package window

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/nempi/nempi/internal/errs"
)

// A LockMode is a way to hold a part's lock.
type LockMode uint8

// The modes.
const (
	Exclusive LockMode = iota
	Shared
	lockModes
)

var (
	lockCalls   = [lockModes]string{"Lock", "RLock"}
	unlockCalls = [lockModes]string{"Unlock", "RUnlock"}
)

// A ticketLock is granted in the order of asking, so nobody starves. Both words
// count writers in the low half and readers in the high. A writer goes once all
// who asked before it have finished, and a reader once the writers among them have.
// A ticket cannot be withdrawn: its holder must wait, and then give it back.
type ticketLock struct {
	asked, finished atomic.Uint64
	// broken is set once a ticket has been given up because a rank has failed. No later one
	// would be granted, even if that rank's own ticket is given back on its behalf.
	broken atomic.Bool
}

func (m LockMode) unit() uint64 { return 1 << (32 * m) }

func (l *ticketLock) ask(m LockMode) (ticket uint64) { return l.asked.Add(m.unit()) - m.unit() }

func (l *ticketLock) grants(m LockMode, ticket uint64) bool {
	finished := l.finished.Load() // pairs with the Add in unlockNear
	return finished == ticket || m == Shared && uint32(finished) == uint32(ticket)
}

// askLock takes a ticket of a near part's lock for a rank. It is counted first, so
// that waiters can tell if a rank that has failed may have one.
func (p *part) askLock(rank int, m LockMode) (ticket uint64) {
	p.tickets[rank].Add(1)
	return p.control.lock.ask(m)
}

// awaitLock returns once a near part's lock grants a rank's ticket.
func (s *state) awaitLock(p *part, rank int, m LockMode, ticket uint64) error {
	l := &p.control.lock
	if l.grants(m, ticket) {
		return nil
	}
	ready := func() bool { return l.grants(m, ticket) }
	err := s.await(p, ready, func() error { return cmp.Or(s.left(rank), s.lockFailure(p)) })
	switch {
	case errors.Is(err, errFreed):
		s.forfeit(p, ready, func() { s.unlockNear(p, rank, m) })
	case errors.Is(err, errs.Aborted):
		l.broken.Store(true)
		s.wake(p)
	}
	return err
}

// lockFailure returns an error if a rank that has failed has a ticket, or has made a
// waiter give one up, and so the lock will never be free again. The caller holds the engine's lock.
func (s *state) lockFailure(p *part) (err error) {
	for rank := 0; s.lost() != nil && err == nil && rank < len(s.parts); rank++ {
		if p.tickets[rank].Load() > 0 {
			err = s.failure(rank)
		}
	}
	if err == nil && p.control.lock.broken.Load() {
		return errLost
	}
	return err
}

// unlockNear gives back a rank's ticket that has been granted.
func (s *state) unlockNear(p *part, rank int, m LockMode) {
	p.control.lock.finished.Add(m.unit())
	p.tickets[rank].Add(-1)
	s.wake(p)
}

// giveBack releases a rank's lock, after this rank's earlier operations on it.
func (s *state) giveBack(rank int, m LockMode) (err error) {
	if p := &s.parts[rank]; p.lane == nil {
		s.unlockNear(p, s.handle.rank, m)
	} else {
		_, err = s.call(rank, request{verb: verbUnlock, mode: m}, nil)
	}
	return err
}

// Lock returns once this rank holds a rank's lock.
func (w *Window) Lock(rank int, m LockMode) error {
	return w.reach(lockCalls[m], rank, 0, 0, func(s *state, p *part) (err error) {
		if p.lane != nil {
			err = s.callParking(rank, request{verb: verbLock, mode: m}, nil)
		} else {
			err = s.awaitLock(p, w.rank, m, p.askLock(w.rank, m))
		}
		if err != nil {
			return err
		}
		if err = s.hold(p, m, +1); err != nil {
			return cmp.Or(s.giveBack(rank, m), err)
		}
		return nil
	})
}

// Unlock releases a lock that this rank holds.
func (w *Window) Unlock(rank int, m LockMode) error {
	return w.reach(unlockCalls[m], rank, 0, 0, func(s *state, p *part) error {
		if err := s.hold(p, m, -1); err != nil {
			return err
		}
		return s.giveBack(rank, m)
	})
}

// hold changes the count of this rank's holds on a lock. Once the window is
// closing, the counts belong to unlockAll.
func (s *state) hold(p *part, m LockMode, change int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closing():
		return errFreed
	case p.held[m]+change < 0:
		return errs.New(errs.Arg, "this rank does not hold the lock from %s", lockCalls[m])
	}
	p.held[m] += change
	return nil
}

// unlockAll releases every lock that a closing rank still holds.
func (s *state) unlockAll() (err error) {
	for rank := range s.parts {
		for m, count := range s.parts[rank].held {
			for range count {
				err = cmp.Or(err, s.giveBack(rank, LockMode(m)))
			}
		}
	}
	return err
}
