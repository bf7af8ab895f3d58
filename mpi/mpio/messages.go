package mpio

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi"
)

// byMessages runs the rounds with an all-to-all in each.
func (r *rounds) byMessages() error {
	var room, packed []byte // for this rank's chunk; and for a round of buf, if that has gaps
	ownIndex, aggregates := r.ownChunk()
	if aggregates {
		block := scratch.Get(chunkBytes)
		defer block.Put()
		room = block.Bytes
	}
	all, dense := r.buf.Contiguous()
	if !dense {
		block := scratch.Get(min(r.buf.Size(), r.chunks()*chunkBytes))
		defer block.Put()
		packed = block.Bytes
	}

	// ours[r] is this rank's bytes in rank r's chunk, and theirs[r] is where rank r's lie in this rank's chunk.
	ours, theirs := make([]mpi.View, r.Size()), make([]mpi.View, r.Size())
	mine := &r.parts[r.Rank()]
	for round := range r.all() {
		stretch, mem := mine.within(round.cover(0, r.chunks())), packed
		if dense {
			mem = all[stretch.lo:]
		}
		mem = mem[:stretch.length()]
		for i := range r.chunks() {
			piece := mine.within(round.chunk(i))
			ours[r.aggregator(i)] = mpi.Whole(mem[piece.lo-stretch.lo : piece.hi-stretch.lo])
		}
		var c chunk
		if aggregates {
			c = r.chunkOver(round.chunk(ownIndex), room)
			for rank := range theirs {
				theirs[rank] = mpi.View(layout.NewView(r.parts[rank].view(round.chunk(ownIndex), room)))
			}
		}

		if r.way == writing {
			if !dense {
				r.buf.Pack(mem, stretch.lo)
			}
			r.fillHoles(c)
			if err := mpi.AlltoallView(r.Comm, theirs, ours); err != nil {
				return err
			}
			r.move(c)
		} else {
			r.move(c)
			if err := mpi.AlltoallView(r.Comm, ours, theirs); err != nil {
				return err
			}
			if !dense {
				r.buf.Unpack(mem, stretch.lo)
			}
		}
	}
	return nil
}
