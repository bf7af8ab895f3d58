package lmt

import (
	"errors"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/shmseg/arena"
)

// A shared copy is a direct copy with no system call: an end of the message that lies
// in an arena is mapped by the other side. A side copies only if it has mapped the other's
// end. When both have, they share out the pieces as for any direct copy.

// sharedBit marks an address that is an arena.Ref. No process's own address has it.
const sharedBit = 1 << 63

// From bypassFrom bytes a message's two ends outgrow the caches, and stores that go
// past those take a quarter less time on a Zen 4, even if the receiver then reads it all.
const bypassFrom = 8 << 20

// An End says where one side's memory is, to the other side.
type End struct {
	Address uint64      // 0 if the other side cannot get at it
	Grid    layout.Grid // if it is Shared and has gaps; else zero
}

// Shared reports whether the memory lies in an arena.
func (e *End) Shared() bool { return e.Address&sharedBit != 0 }

// GridBytes returns what must travel beside the address, which is mostly nothing.
func (e *End) GridBytes() []byte {
	if e.Grid.Block == 0 {
		return nil
	}
	return layout.BytesOf(&e.Grid)
}

// Set is the reverse of taking Address and GridBytes. It reports whether they make sense together.
func (e *End) Set(address uint64, grid []byte) (valid bool) {
	*e = End{Address: address}
	return len(grid) == 0 || e.Shared() && len(grid) == len(layout.BytesOf(&e.Grid)) && copy(layout.BytesOf(&e.Grid), grid) > 0
}

// Describe fills in how a neighbour can get at buf, which must stay alive and in place meanwhile.
func (m *Mover) Describe(e *End, buf *layout.Buffer) {
	*e = End{}
	ref := m.heap.Locate(buf.Span())
	switch {
	case ref != 0 && !buf.Gapped():
		e.Address = uint64(ref) | sharedBit
	case ref != 0:
		if grid, regular := buf.Grid(); regular {
			e.Address, e.Grid = uint64(ref)|sharedBit, grid
		}
	case !buf.Gapped() && buf.Size() >= MinDirect:
		e.Address = Address(buf.Span())
	}
}

// Map returns a Shared end of at least size bytes, in this rank's memory. If that is
// beyond the system's limits it returns an empty buffer, and the neighbour is no longer Mappable.
func (n *Neighbour) Map(e *End, size int) (buf layout.Buffer, valid bool) {
	reach, dense := size, e.Grid.Block == 0
	if !dense {
		var has int
		has, reach, valid = e.Grid.Measure()
		if !valid || has < size {
			return buf, false
		}
	}
	mem, err := n.mover.heap.Resolve(arena.Ref(e.Address&^sharedBit), reach)
	if err != nil {
		n.unmappable = true
		return buf, !errors.Is(err, arena.ErrBadRef)
	}
	if dense {
		return layout.Dense(mem, layout.Byte), true
	}
	return e.Grid.Over(mem), true
}

// Mappable reports whether no shared copy with the neighbour has failed.
func (n *Neighbour) Mappable() bool { return !n.unmappable }

// StartSharedPull is StartPull for the first size bytes of dst. If src, from Map,
// is empty, all the pieces are left to the sender.
func (n *Neighbour) StartSharedPull(dst *layout.Buffer, src layout.Buffer, size int) (DirectCopy, bool) {
	d, started := n.start(size)
	d.own, d.mapped = dst, src
	return d, started
}

// StartSharedPush is StartPush for the first size bytes of src. If dst, from Map, is
// empty, the copy fails unless the receiver has taken all the pieces.
func (n *Neighbour) StartSharedPush(dst layout.Buffer, src *layout.Buffer, size int, ticket Ticket) DirectCopy {
	d := n.join(size, ticket)
	d.own, d.mapped = src, dst
	return d
}

// copy moves one piece of a shared copy.
func (d *DirectCopy) copy(dst, src *layout.Buffer, at, n int) {
	if d.size >= bypassFrom && !dst.Gapped() && !src.Gapped() {
		hw.Bypass(dst.Span()[at:][:n], src.Span()[at:][:n])
	} else {
		layout.Copy(dst, src, at, n)
	}
}
