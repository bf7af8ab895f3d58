package mpio

import (
	"errors"
	"io"
	"iter"
	"math"
	"os"

	"github.com/nempi/nempi/internal/layout"
)

const (
	// chunkBytes is the length of most reads and writes. It makes a system call's cost
	// small, and is a multiple of the usual stripe of a parallel file system. Linux can
	// cache it as one huge page, which is quick to map.
	chunkBytes = 2 << 20

	// maxChunks bounds a round, and so a rank's memory: it may have bytes in every chunk.
	maxChunks = 8

	// maxChunksOnOneHost keep two rounds in the last-level cache. More would gain
	// nothing, since a local file system takes one write at a time.
	maxChunksOnOneHost = 4

	// sparseStride is the mean distance between runs from which a call for each costs
	// less than moving the holes too.
	sparseStride = 64 << 10
)

// rounds is one rank's part in two-phase I/O. The file is cut into aligned chunks. A
// round covers several in a row, and each has one rank as its aggregator. To write, the
// ranks put their rows in the chunks, and each aggregator writes its own in one call. To
// read, the same happens backwards. The rows go as messages (messages.go), or through
// shared memory (shared.go).
type rounds struct {
	collective
	way     direction
	parts   []region
	buf     *layout.Buffer
	oneHost bool

	file    *os.File
	failure error // after it, this rank leaves the file alone, but stays in the rounds
}

// run returns an error only if the ranks can no longer communicate.
func (r *rounds) run() error {
	// For less than a chunk, allocating shared buffers costs more than it saves.
	if all, _ := extent(r.parts); r.way == writing && r.oneHost && all.length() >= chunkBytes {
		if done, err := r.writeShared(); done || err != nil {
			return err
		}
	}
	return r.byMessages()
}

// chunks returns how many a round has.
func (r *rounds) chunks() int {
	if r.oneHost {
		return min(r.Size(), maxChunksOnOneHost)
	}
	return min(r.Size(), maxChunks)
}

// aggregator returns the rank that reads or writes a chunk of each round. Aggregators are spread
// evenly over the ranks, and so over the hosts.
func (r *rounds) aggregator(chunk int) int { return chunk * r.Size() / r.chunks() }

// ownChunk returns the chunk of each round whose aggregator is this rank, if there is one.
func (r *rounds) ownChunk() (chunk int, ok bool) {
	for chunk := range r.chunks() {
		if r.aggregator(chunk) == r.Rank() {
			return chunk, true
		}
	}
	return 0, false
}

// A round is the offset of its first chunk.
type round int

// cover returns the span of its chunks from lo up to hi.
func (start round) cover(lo, hi int) span {
	room := math.MaxInt - int(start)
	return span{int(start) + min(lo*chunkBytes, room), int(start) + min(hi*chunkBytes, room)}
}

func (start round) chunk(i int) span { return start.cover(i, i+1) }

// all yields the rounds, which go up the file and pass over what is in no part. Every rank finds the same.
func (r *rounds) all() iter.Seq[round] {
	return func(yield func(round) bool) {
		for from := 0; ; {
			first := math.MaxInt
			for i := range r.parts {
				if p := &r.parts[i]; p.before(from) < p.size {
					first = min(first, p.offset(p.before(from)))
				}
			}
			start := round(first - first%chunkBytes)
			if first == math.MaxInt || !yield(start) {
				return
			}
			from = start.cover(0, r.chunks()).hi
		}
	}
}

// A chunk is a part of the file that this rank aggregates, with what the ranks' regions
// have in it. The zero chunk has nothing.
type chunk struct {
	used        span   // from their first byte to their last
	mem         []byte // for used
	bytes, runs int    // in all
}

// chunkOver returns the chunk over a span of the file, with room as the memory for all of that span.
func (r *rounds) chunkOver(file span, room []byte) chunk {
	c := chunk{used: span{file.hi, file.lo}}
	for i := range r.parts {
		p := &r.parts[i]
		if packed := p.within(file); packed.length() > 0 {
			c.used = span{min(c.used.lo, p.offset(packed.lo)), max(c.used.hi, p.offset(packed.hi-1)+1)}
			c.bytes += packed.length()
			c.runs += (packed.length()-1)/p.runLength() + 1
		}
	}
	if c.bytes > 0 {
		c.mem = room[c.used.lo-file.lo : c.used.hi-file.lo]
	}
	return c
}

// sparse reports whether the chunk is a few runs among long holes.
func (c chunk) sparse() bool { return c.bytes < len(c.mem)/2 && len(c.mem)/c.runs >= sparseStride }

// fillHoles reads a chunk with holes, so that writing all of it leaves those as they were.
func (r *rounds) fillHoles(c chunk) {
	if r.failure != nil || c.bytes == len(c.mem) || c.sparse() {
		return
	}
	n, err := r.file.ReadAt(c.mem, int64(c.used.lo))
	clear(c.mem[n:])
	if !errors.Is(err, io.EOF) {
		r.failure = err
	}
}

// move reads or writes a chunk.
func (r *rounds) move(c chunk) {
	if r.failure != nil || c.bytes == 0 {
		return
	}
	if !c.sparse() {
		r.failure = r.way.move(r.file, c.mem, c.used.lo)
		return
	}
	for i := range r.parts {
		for packed, offset := range r.parts[i].runs(r.parts[i].within(c.used), chunkBytes) {
			r.failure = r.way.move(r.file, c.mem[offset-c.used.lo:][:packed.length()], offset)
			if r.failure != nil {
				return
			}
		}
	}
}
