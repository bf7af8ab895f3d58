package mpio

import (
	"cmp"
	"errors"

	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/shmseg/arena"
)

// In a write from one host the windows lie in shared memory, and each rank copies its own
// rows into them. A server has two rooms, which the rounds use in turn. Between barriers
// k and k+1, the ranks fill the rooms of round k, and the servers write those of round k-1
// and then prepare them for round k+1. So no room is touched by both at once.
const roomsBytes = 2 * windowBytes

// rooms holds each server's two.
type rooms [][]byte

// of returns the room of a window in the round of that number.
func (s rooms) of(window, number int) []byte { return s[window][number%2*windowBytes:][:windowBytes] }

// writeShared runs the rounds, unless it reports that they must go by messages.
func (r *rounds) writeShared() (done bool, err error) {
	heap := (*core.Comm)(r.Comm).PointToPoint().Engine().Heap()
	var own []byte
	if _, serves := r.served(); serves {
		own, _ = heap.Alloc(roomsBytes, false) // without it, shareRooms gives nil
	}
	rooms, err := r.shareRooms(heap, own)
	if rooms != nil {
		err = r.writeRooms(rooms)
	}
	// After an error another rank may still be copying, so the memory must never be used again.
	if err == nil && own != nil {
		r.failure = cmp.Or(r.failure, heap.Release(own))
	}
	return rooms != nil, err
}

// shareRooms returns nil on every rank, if any has no rooms or cannot reach the others'.
func (r *rounds) shareRooms(heap *arena.Heap, own []byte) (rooms, error) {
	refs, err := coll.AllgatherValue((*core.Comm)(r.Comm), r.call.String(), heap.Locate(own))
	if err != nil {
		return nil, err
	}
	all := make(rooms, r.windows())
	var refusal error
	for i := 0; i < len(all) && refusal == nil; i++ {
		all[i], refusal = heap.Resolve(refs[r.server(i)], roomsBytes)
	}
	err = r.agree(refusal)
	if _, agreed := errors.AsType[*rankError](err); agreed {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return all, nil
}

func (r *rounds) writeRooms(s rooms) error {
	served, serves := r.served()
	number, filled := 0, window{}
	for round := range r.all() {
		var next window
		if serves {
			next = r.survey(round.window(served), s.of(served, number))
			r.fillHoles(next)
		}
		if err := r.Barrier(); err != nil {
			return err
		}
		// A local file system takes one write at a time, so half of the servers copy meanwhile.
		writesFirst := served%2 == 0
		if writesFirst {
			r.move(filled)
		}
		for i := range s {
			r.failure = cmp.Or(r.failure, r.parts[r.Rank()].copy(writing, r.buf, round.window(i), s.of(i, number)))
		}
		if !writesFirst {
			r.move(filled)
		}
		number, filled = number+1, next
	}
	err := r.Barrier()
	if err == nil {
		r.move(filled)
	}
	return err
}
