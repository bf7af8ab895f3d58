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
	// windowBytes is the length of most reads and writes. It repays a call, and is a multiple of the
	// usual stripe of a parallel file system. Linux can cache it as one huge page, which is quick to map.
	windowBytes = 2 << 20

	// maxWindows bounds a round, and so a rank's memory: it may have bytes in every window.
	maxWindows = 8

	// maxWindowsOnOneHost keep two rounds in the last-level cache. More would gain
	// nothing, since a local file system takes one write at a time.
	maxWindowsOnOneHost = 4

	// sparseStride is the mean distance between runs from which a call for each costs
	// less than moving the holes too.
	sparseStride = 64 << 10
)

// rounds is one rank's part in two-phase I/O. The file is cut into aligned windows. A round
// covers several in a row, each of which one rank serves. To write, the ranks put their
// rows in the windows, and each server writes its own in one call. To read, the same
// happens backwards. The rows go as messages (messages.go), or through shared memory (shared.go).
type rounds struct {
	meeting
	way     direction
	parts   []region
	buf     *layout.Buffer
	oneHost bool

	file    *os.File
	failure error // after it, this rank leaves the file alone, but stays in the rounds
}

// run returns an error only if the ranks can no longer communicate.
func (r *rounds) run() error {
	// Less than a window does not repay making rooms.
	if all, _ := extent(r.parts); r.way == writing && r.oneHost && all.length() >= windowBytes {
		if done, err := r.writeShared(); done || err != nil {
			return err
		}
	}
	return r.byMessages()
}

// windows returns how many a round has.
func (r *rounds) windows() int {
	if r.oneHost {
		return min(r.Size(), maxWindowsOnOneHost)
	}
	return min(r.Size(), maxWindows)
}

// server returns the rank that serves a window of each round. They are spread out, and so over the hosts.
func (r *rounds) server(window int) int { return window * r.Size() / r.windows() }

// served returns the window of each round that this rank serves, if there is one.
func (r *rounds) served() (window int, ok bool) {
	for window := range r.windows() {
		if r.server(window) == r.Rank() {
			return window, true
		}
	}
	return 0, false
}

// A round is the offset of its first window.
type round int

// cover returns the span of its windows from lo up to hi.
func (start round) cover(lo, hi int) span {
	room := math.MaxInt - int(start)
	return span{int(start) + min(lo*windowBytes, room), int(start) + min(hi*windowBytes, room)}
}

func (start round) window(i int) span { return start.cover(i, i+1) }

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
			start := round(first - first%windowBytes)
			if first == math.MaxInt || !yield(start) {
				return
			}
			from = start.cover(0, r.windows()).hi
		}
	}
}

// A window is one that this rank serves, and what the parts have in it. The zero window has nothing.
type window struct {
	used        span   // from their first byte to their last
	mem         []byte // for used
	bytes, runs int    // in all
}

// survey returns the window over a span of the file, all of which room is to hold.
func (r *rounds) survey(file span, room []byte) window {
	w := window{used: span{file.hi, file.lo}}
	for i := range r.parts {
		p := &r.parts[i]
		if packed := p.within(file); packed.length() > 0 {
			w.used = span{min(w.used.lo, p.offset(packed.lo)), max(w.used.hi, p.offset(packed.hi-1)+1)}
			w.bytes += packed.length()
			w.runs += (packed.length()-1)/p.runLength() + 1
		}
	}
	if w.bytes > 0 {
		w.mem = room[w.used.lo-file.lo : w.used.hi-file.lo]
	}
	return w
}

// sparse reports whether the window is a few runs among long holes.
func (w window) sparse() bool { return w.bytes < len(w.mem)/2 && len(w.mem)/w.runs >= sparseStride }

// fillHoles reads a window with holes, so that writing all of it leaves those as they were.
func (r *rounds) fillHoles(w window) {
	if r.failure != nil || w.bytes == len(w.mem) || w.sparse() {
		return
	}
	n, err := r.file.ReadAt(w.mem, int64(w.used.lo))
	clear(w.mem[n:])
	if !errors.Is(err, io.EOF) {
		r.failure = err
	}
}

// move reads or writes a window.
func (r *rounds) move(w window) {
	if r.failure != nil || w.bytes == 0 {
		return
	}
	if !w.sparse() {
		r.failure = r.way.move(r.file, w.mem, w.used.lo)
		return
	}
	for i := range r.parts {
		for packed, offset := range r.parts[i].runs(r.parts[i].within(w.used), windowBytes) {
			r.failure = r.way.move(r.file, w.mem[offset-w.used.lo:][:packed.length()], offset)
			if r.failure != nil {
				return
			}
		}
	}
}
