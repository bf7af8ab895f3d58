package halo

import (
	"fmt"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/task"
)

// turnBytes bounds what one Advance sends, receives and copies, each: it holds the
// rank's lock. It is a whole ring, so that a Start leaves little for later.
const turnBytes = maxData

// looksPerInquiry keeps a brief wait from asking whether its neighbours are in Finalize.
const looksPerInquiry = 256

// A remainder is what the current start has yet to do.
type remainder struct {
	transfers bool      // the messages have yet to be handed to the engine
	receives  []message // to unpack, once the engine has finished with them all
	writers   []*writer
	readers   []*reader
	own       []ownEdge
	ownOffset int // in own[0]
	looks     int // at the rings, in vain
}

// steps is a Plan as the engine sees it.
type steps Plan

// Begin implements task.Steps.
func (s *steps) Begin() {
	left := &s.left
	s.running = true
	left.transfers, left.receives, left.own, left.ownOffset = true, s.receives, s.own, 0
	left.looks = 0
	left.writers, left.readers = left.writers[:0], left.readers[:0]
	for _, w := range s.writers {
		w.rewind()
		left.writers = append(left.writers, w)
	}
	for _, r := range s.readers {
		r.rewind()
		left.readers = append(left.readers, r)
	}
}

// Advance implements task.Steps. What others wait for comes first.
func (s *steps) Advance() task.Next {
	left := &s.left
	if left.transfers {
		left.transfers = false
		s.transfer()
	}
	moved := left.write() + left.copyOwn() + left.read()
	switch inMemory := len(left.writers)+len(left.own)+len(left.readers) > 0; {
	case inMemory && moved > 0:
		return task.Again
	case inMemory:
		return s.watch()
	case s.task.Busy() || s.task.Failed():
		return task.Park
	}
	return left.unpack()
}

// watch follows a look that has moved nothing. It halts the start if a ring waits for a rank in Finalize.
func (s *steps) watch() task.Next {
	left := &s.left
	left.looks++
	if left.looks%looksPerInquiry != 0 && !s.bell.Armed() {
		return task.Watch
	}
	rank, found := s.departed()
	switch {
	case !found || s.comm.Tasks().ExpectsNotice(): // which may say why it has gone
		return task.Watch
	case left.write()+left.read() > 0: // it may have done its part since the last look
		return task.Again
	}
	s.task.HaltForAbsent(rank, false)
	return task.End
}

// departed returns a rank that a ring waits for, and that will do nothing more.
func (s *steps) departed() (rank int, found bool) {
	for _, r := range s.left.readers {
		if s.task.Departed(r.edges.rank()) != nil {
			return r.edges.rank(), true
		}
	}
	for _, w := range s.left.writers {
		if s.task.Departed(w.edges.rank()) != nil {
			return w.edges.rank(), true
		}
	}
	return 0, false
}

// transfer starts every message. Those between two ranks match by their order; the
// tag tells the scheduler which are left over from a start that was halted.
func (s *steps) transfer() {
	tag := task.Tag(s.task.Serial, 0)
	for i := range s.receives {
		m := &s.receives[i]
		m.op.Tag = tag
		s.task.Transfer(s.channel, &m.op)
	}
	for i := range s.sends {
		m := &s.sends[i]
		m.op.Tag = tag
		m.copyJoined((*layout.Buffer).Pack)
		s.task.Transfer(s.channel, &m.op)
	}
}

// unpack is the last step: it hands out the bytes of the edges that shared a message.
func (left *remainder) unpack() task.Next {
	for moved := 0; len(left.receives) > 0; left.receives = left.receives[1:] {
		if moved >= turnBytes {
			return task.Again
		}
		moved += left.receives[0].copyJoined((*layout.Buffer).Unpack)
	}
	return task.End
}

// write gives each writer a turn, forgets those that finish, and returns the bytes moved.
func (left *remainder) write() (moved int) {
	kept := left.writers[:0]
	for _, w := range left.writers {
		moved += w.advance(turnBytes - moved)
		if w.left > 0 {
			kept = append(kept, w)
		}
	}
	left.writers = kept
	return moved
}

// read is write for the readers.
func (left *remainder) read() (moved int) {
	kept := left.readers[:0]
	for _, r := range left.readers {
		moved += r.advance(turnBytes - moved)
		if r.left > 0 {
			kept = append(kept, r)
		}
	}
	left.readers = kept
	return moved
}

// copyOwn goes on with the edges from this rank to itself, and returns the bytes moved.
func (left *remainder) copyOwn() (moved int) {
	for len(left.own) > 0 && moved < turnBytes {
		e := &left.own[0]
		n := min(turnBytes-moved, e.src.Size()-left.ownOffset)
		layout.Copy(&e.dst, &e.src, left.ownOffset, n)
		moved, left.ownOffset = moved+n, left.ownOffset+n
		if left.ownOffset == e.src.Size() {
			left.own, left.ownOffset = left.own[1:], 0
		}
	}
	return moved
}

// Work implements task.Steps. Advance never asks for it.
func (*steps) Work() {}

// End implements task.Steps.
func (s *steps) End(err error) error {
	s.running, s.task.Serial = false, 0
	if s.freed {
		(*Plan)(s).release()
	}
	if err != nil {
		return fmt.Errorf("mpi: Start of a Halo: %w (on rank %d)", err, s.channel.Rank())
	}
	return nil
}

// Awaits implements task.Steps.
func (s *steps) Awaits() int {
	switch left := &s.left; {
	case len(left.readers) > 0:
		return left.readers[0].edges.rank()
	case len(left.writers) > 0:
		return left.writers[0].edges.rank()
	}
	return s.channel.Rank()
}

// RunningElsewhere implements task.Steps. On an oversubscribed host an exchange is
// faster without a spin: the ranks that share this core have their own edges to move.
func (*steps) RunningElsewhere() bool { return false }
