package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpio"
)

// A checkpoint is a header, and then the whole plate, row by row. It says nothing
// of tiles, so any number of ranks can read it.
type header struct {
	Program    [16]byte
	Version    int64 // of this layout
	Size, Step int64
}

const headerBytes, version = 40, 1

var program = [16]byte([]byte("nempi heat plate"))

func (a area) box(n int) mpio.Box {
	return mpio.Box{Global: []int{n, n}, Start: []int{a.top, a.left}, Shape: []int{a.rows, a.cols}}
}

// save is collective. If it fails, or the job is killed in it, an earlier checkpoint stays whole.
func save(c *mpi.Comm, path string, t *tile, n, step int) error {
	f, err := mpio.Create(c, path)
	if err != nil {
		return err
	}
	defer f.Discard() //nolint:errcheck // it does nothing after Close

	var head []header
	if c.Rank() == 0 {
		head = []header{{program, version, int64(n), int64(step)}}
	}
	end, err := f.WriteOrdered(0, mpi.Whole(head))
	if err != nil {
		return err
	}
	if err := f.WriteBox(end, t.box(n), t.inside()); err != nil {
		return err
	}
	return f.Close()
}

// load fills the tile from a checkpoint, and returns its step: 0 if there is no such file. It is collective.
func load(c *mpi.Comm, path string, t *tile, n int) (step int, err error) {
	f, err := mpio.Open(c, path)
	if errors.Is(err, fs.ErrNotExist) {
		// Find out now, and not at the signal, whether it can be written.
		if f, err = mpio.Create(c, path); err != nil {
			return 0, err
		}
		return 0, f.Discard()
	} else if err != nil {
		return 0, err
	}
	defer f.Discard() //nolint:errcheck // as above

	head := make([]header, 1)
	err = f.ReadAt(mpi.Whole(head), 0)
	switch h := head[0]; {
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return 0, err
	case h.Program != program:
		return 0, fmt.Errorf("%q is not a checkpoint of heat; give -checkpoint another name", path)
	case h.Version != version:
		return 0, fmt.Errorf("checkpoint %q has version %d, and this heat reads only %d", path, h.Version, version)
	case h.Size != int64(n):
		return 0, fmt.Errorf("checkpoint %q is of -size %d, not %d", path, h.Size, n)
	case h.Step < 0 || f.Size() != headerBytes+8*h.Size*h.Size:
		return 0, fmt.Errorf("checkpoint %q is damaged: it has %d bytes, for step %d of -size %d", path, f.Size(), h.Step, n)
	}
	if err := f.ReadBox(t.inside(), headerBytes, t.box(n)); err != nil {
		return 0, err
	}
	return int(head[0].Step), f.Close()
}
