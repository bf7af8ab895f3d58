package mpio

import (
	"cmp"
	"errors"

	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/shmseg/arena"
)

// In a write from one host the chunks lie in shared memory, and each rank copies its own
// rows into them. An aggregator has two staging buffers, which the rounds use in turn. Between barriers
// k and k+1, the ranks fill the buffers of round k, and the aggregators write those of round k-1
// and then prepare them for round k+1. So no buffer is touched by both at once.
const stagingBytes = 2 * chunkBytes

// staging holds each aggregator's two buffers.
type staging [][]byte

// of returns the buffer of a chunk in the round of that number.
func (s staging) of(chunk, number int) []byte { return s[chunk][number%2*chunkBytes:][:chunkBytes] }

// writeShared runs the rounds, unless it reports that they must go by messages.
func (r *rounds) writeShared() (done bool, err error) {
	heap := (*core.Comm)(r.Comm).PointToPoint().Engine().Heap()
	var own []byte
	if _, aggregates := r.ownChunk(); aggregates {
		own, _ = heap.Alloc(stagingBytes, false) // without it, shareStaging gives nil
	}
	buffers, err := r.shareStaging(heap, own)
	if buffers != nil {
		err = r.writeStaged(buffers)
	}
	// After an error another rank may still be copying, so the memory must never be used again.
	if err == nil && own != nil {
		r.failure = cmp.Or(r.failure, heap.Release(own))
	}
	return buffers != nil, err
}

// shareStaging returns nil on every rank, if any has no buffers or cannot reach the others'.
func (r *rounds) shareStaging(heap *arena.Heap, own []byte) (staging, error) {
	refs, err := coll.AllgatherValue((*core.Comm)(r.Comm), r.call.String(), heap.Locate(own))
	if err != nil {
		return nil, err
	}
	all := make(staging, r.chunks())
	var refusal error
	for i := 0; i < len(all) && refusal == nil; i++ {
		all[i], refusal = heap.Resolve(refs[r.aggregator(i)], stagingBytes)
	}
	err = r.agree(refusal)
	if _, agreed := errors.AsType[*rankError](err); agreed {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return all, nil
}

func (r *rounds) writeStaged(s staging) error {
	ownIndex, aggregates := r.ownChunk()
	number, filled := 0, chunk{}
	for round := range r.all() {
		var next chunk
		if aggregates {
			next = r.chunkOver(round.chunk(ownIndex), s.of(ownIndex, number))
			r.fillHoles(next)
		}
		if err := r.Barrier(); err != nil {
			return err
		}
		// A local file system takes one write at a time, so half of the aggregators copy meanwhile.
		writesFirst := ownIndex%2 == 0
		if writesFirst {
			r.move(filled)
		}
		for i := range s {
			r.failure = cmp.Or(r.failure, r.parts[r.Rank()].copy(writing, r.buf, round.chunk(i), s.of(i, number)))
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
