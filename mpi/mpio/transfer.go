package mpio

import (
	"os"
	"slices"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

type direction bool

const (
	reading direction = false
	writing direction = true
)

// move reads or writes all of mem.
func (way direction) move(file *os.File, mem []byte, offset int) error {
	if way == writing {
		return writeFull(file, mem, offset)
	}
	return readFull(file, mem, offset)
}

// longRun is the length from which a run gains nothing by being joined to others.
const longRun = 512 << 10

// transfer moves every rank's bytes between its buffer and its part of the file.
func (f *File) transfer(x collective, way direction, parts []region, buf *layout.Buffer) error {
	mine, oneHost := &parts[x.Rank()], f.onOneHost()
	needsRounds := slices.ContainsFunc(parts, region.hasShortRows)
	if way == reading {
		needsRounds = needsRounds && !oneHost
	} else {
		// Where two hosts write to one page at once, NFS may keep the bytes of only one. No two chunks share a page.
		needsRounds = needsRounds || !oneHost
		if all, filled := extent(parts); filled && oneHost && x.Rank() == 0 && all.length() >= chunkBytes {
			reserve(f.draft.file, all)
		}
	}
	if !needsRounds {
		return x.agree(f.use(func(file *os.File) error {
			if mine.hasShortRows() {
				return readMapped(file, mine, buf)
			}
			return moveDirectly(file, way, mine, buf)
		}))
	}

	r := &rounds{collective: x, way: way, parts: parts, buf: buf, oneHost: oneHost}
	var broken error
	own := f.use(func(file *os.File) error {
		r.file = file
		broken = r.run()
		return r.failure
	})
	if r.file == nil { // the others still need this rank in the rounds
		r.failure = own
		broken = r.run()
	}
	if broken != nil {
		return broken
	}
	return x.agree(own)
}

func (r region) hasShortRows() bool { return len(r.levels) > 1 && r.runLength() < longRun }

func (f *File) onOneHost() bool {
	place := f.core().World().Place()
	return !slices.ContainsFunc(f.core().Members(), func(member int32) bool {
		_, near := place.LocalRank(int(member))
		return !near
	})
}

// moveDirectly reads or writes a rank's own part, with one call for each run if buf has no gaps.
func moveDirectly(file *os.File, way direction, part *region, buf *layout.Buffer) error {
	mem, dense := buf.Contiguous()
	limit := part.size
	if !dense {
		limit = min(limit, chunkBytes)
		bounce := scratch.Get(limit)
		defer bounce.Put()
		mem = bounce.Bytes
	}
	for packed, offset := range part.runs(span{0, part.size}, limit) {
		piece := mem[:packed.length()]
		if dense {
			piece = mem[packed.lo:packed.hi]
		} else if way == writing {
			buf.Pack(piece, packed.lo)
		}
		if err := way.move(file, piece, offset); err != nil {
			return err
		}
		if !dense && way == reading {
			buf.Unpack(piece, packed.lo)
		}
	}
	return nil
}
