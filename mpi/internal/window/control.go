package window

import (
	"context"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/progress"
)

// A control is the shared state of one rank's part. All-zero is unlocked, with
// no notes. Only near ranks touch it; the owner's server acts for the far ones.
//
//	0    lock     tickets taken, and given back
//	128  waiters  goroutines, of any rank, that wait for this lock or for room in this ledger
//	132  awaits   goroutines of the owner that wait so, on any part
//	136  closing  the owner is closing, and will take no more notes
//	256  ledger
type control struct {
	lock            ticketLock
	_               [hw.Apart - 16]byte
	waiters, awaits atomic.Int32
	closing         atomic.Bool
	_               [hw.Apart - 12]byte
	ledger          ledger
}

const controlBytes = 4*hw.Apart + ledgerSlots*16

// await returns once holds does. Whoever makes it hold must then wake p.
func (s *state) await(p *part, holds progress.ConditionFunc) error {
	// Both counts rise before holds is read, and wake reads them after its
	// caller's write. So one side always sees the other.
	s.own.control.awaits.Add(1)
	defer s.own.control.awaits.Add(-1)
	p.control.waiters.Add(1)
	defer p.control.waiters.Add(-1)
	return s.channel.Await(context.Background(), holds)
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
