package lmt

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
)

// MaxUnreceived bounds the bytes that a rank has given and nobody has received, so
// that a fast producer does not fill the host's memory.
const MaxUnreceived = 256 << 20

// A tally counts the bytes of one rank's gifts that have ever been received. Any
// rank adds to it, and then rings the giver, which alone reads it.
type tally struct {
	received atomic.Int64
	_        [hw.Apart - 8]byte
}

// Gave counts a gift of this rank's, or with a negative size takes it back.
func (m *Mover) Gave(size int) { m.given += int64(size) }

// MayGive reports whether this rank is below MaxUnreceived.
func (m *Mover) MayGive() bool {
	if m.given-m.received >= MaxUnreceived { // it is read only then, so that its line stays in the receiver's cache
		m.received = m.tallies[m.local].received.Load()
	}
	return m.given-m.received < MaxUnreceived
}

// Received counts a gift from the rank with that local rank, which may be this one.
func (m *Mover) Received(local, size int) {
	m.tallies[local].received.Add(int64(size))
	bell := m.segment.Bell(local)
	bell.Ring()
}
