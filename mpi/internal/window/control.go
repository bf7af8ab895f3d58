package window

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/mpi/internal/task"
	"github.com/nempi/nempi/progress"
)

// A control is the shared state of one rank's part. All-zero is unlocked, with
// no notes. Only near ranks touch it; the owner's server acts for the far ones.
//
//	0     lock     tickets taken, and given back
//	128   waiters  goroutines, of any rank, that wait for this lock, guard or ledger
//	132   awaits   goroutines of the owner that wait so, on any part
//	136   closing  the owner is closing, and will take no more notes
//	256   guard
//	4480  ledger
type control struct {
	lock            ticketLock
	_               [hw.Apart - 24]byte
	waiters, awaits atomic.Int32
	closing         atomic.Bool
	_               [hw.Apart - 12]byte
	guard           guard
	ledger          ledger
}

const controlBytes = (5+guardLines)*hw.Apart + ledgerSlots*16

// await returns nil once ready holds, or futile's error if that has one first.
// Both run under the engine's lock. Whoever changes their answers must then wake p.
func (s *state) await(p *part, ready func() bool, futile func() error) error {
	// Both counts rise before ready is read, and wake reads them after its
	// caller's write. So one side always sees the other.
	s.own.control.awaits.Add(1)
	defer s.own.control.awaits.Add(-1)
	p.control.waiters.Add(1)
	defer p.control.waiters.Add(-1)
	var over bool
	var cause error
	err := s.channel.Await(context.Background(), progress.ConditionFunc(func() bool {
		over = over || ready()
		if !over {
			cause = futile()
			over = cause != nil
		}
		return over
	}))
	return cmp.Or(err, cause)
}

// wake rings the ranks that may be waiting for a change in p's control.
func (s *state) wake(p *part) {
	if p.control.waiters.Load() == 0 {
		return
	}
	for _, n := range s.neighbours {
		if n.control.awaits.Load() > 0 {
			n.bell.Ring()
		}
	}
}

// unreported is how long a wait for another goroutine stays out of stall reports. Making it
// visible takes a goroutine and a request, and nearly every such wait ends sooner.
const unreported = 10 * time.Millisecond

// block receives from c, in a way that a stall report can see.
func (s *state) block(c <-chan struct{}) {
	select {
	case <-c:
	case <-time.After(unreported):
		_, _ = task.Go(s.engine, func() error { <-c; return nil }).Wait()
	}
}

// forfeit disposes of a ticket whose holder has left the window. A ticket cannot be withdrawn,
// so a goroutine waits for its turn, and then calls pass.
func (s *state) forfeit(p *part, ready func() bool, pass func()) {
	s.helpers.Go(func() {
		if s.await(p, ready, s.ended) == nil {
			pass()
		}
	})
}

// The rest of this file says why a wait is futile. Its callers hold the engine's lock.

// ended returns errFreed once every rank has left the window.
func (s *state) ended() error {
	if s.over {
		return errFreed
	}
	return nil
}

// left returns errFreed if this rank, or a far origin that waits here, has called Free or Finalize.
func (s *state) left(rank int) error {
	if rank == s.handle.rank && s.closing() || s.server != nil && s.server.leaving[rank] {
		return errFreed
	}
	return nil
}

// lost returns an error if any rank of the window has failed.
func (s *state) lost() error { return s.engine.Held().MemberFailure(s.channel) }

// failure returns an error if the given rank has failed.
func (s *state) failure(rank int) error {
	if s.lost() != nil && rank != s.handle.rank {
		if err := s.engine.Held().Departed(int(s.handle.members[rank])); errors.Is(err, errs.Aborted) {
			return err
		}
	}
	return nil
}

// checkWhole is lost for a caller that does not hold the lock.
func (s *state) checkWhole() (err error) {
	if s.engine.Impaired() {
		s.engine.Locked(func(ch3.Held) { err = s.lost() })
	}
	return err
}

// checkAlive is failure for a caller that does not hold the lock.
func (s *state) checkAlive(rank int) (err error) {
	if s.engine.Impaired() {
		s.engine.Locked(func(ch3.Held) { err = s.failure(rank) })
	}
	return err
}
