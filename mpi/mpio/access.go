package mpio

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
)

// WriteBox writes each rank's box of an array, which starts at byte at of the file
// (MPI_File_set_view and MPI_File_write_all). It is collective. src holds the box's
// elements in row-major order. Boxes that overlap give [mpi.ErrArg]. What no box covers
// stays as it is, or is zero if it was never written.
func (f *File) WriteBox(at int64, box Box, src mpi.View) error {
	view := (*layout.View)(&src)
	return f.write(callWriteBox, view, func(x collective) ([]region, error) {
		boxes, element, err := x.shareBoxes(at, box, view)
		if err == nil {
			err = x.checkApart(boxes)
		}
		return regions(boxes, at, element), err
	})
}

// WriteOrdered writes the ranks' src one after the other, in rank order, starting at
// byte at (MPI_File_write_ordered). It is collective. Every rank gets the offset after
// the last part. To write a header, let one rank pass it, and the others the zero View.
func (f *File) WriteOrdered(at int64, src mpi.View) (end int64, err error) {
	view := (*layout.View)(&src)
	err = f.write(callWriteOrdered, view, func(x collective) ([]region, error) {
		all, err := x.shareAccess(describe(at, view))
		parts, next := make([]region, len(all)), int(at)
		for rank, r := range all {
			if r.access.bytes > math.MaxInt-next {
				return nil, errs.New(mpi.ErrArg, "the end of rank %d's %d bytes from offset %d overflows int64", rank, r.access.bytes, next)
			}
			parts[rank] = run(next, r.access.bytes)
			next += r.access.bytes
		}
		end = int64(next)
		return parts, err
	})
	if err != nil {
		return at, err
	}
	return end, nil
}

// write writes the regions that plan returns, and keeps any error for Close.
func (f *File) write(c call, src *layout.View, plan func(collective) ([]region, error)) error {
	return f.do(c, func(x collective) error {
		if f.draft == nil {
			return errs.New(mpi.ErrArg, "the file is from Open, and so only to read; use Create")
		}
		parts, err := plan(x)
		if err == nil {
			err = f.transfer(x, writing, parts, src.Buffer())
		}
		if err == nil {
			all, _ := extent(parts)
			f.size.Store(max(f.Size(), int64(all.hi)))
		} else if f.failedWrite == nil {
			f.failedWrite = err
		}
		return err
	})
}

// ReadBox reads each rank's box of an array, which starts at byte at of the file
// (MPI_File_set_view and MPI_File_read_all). It is collective. Boxes may overlap. If one
// reaches past the end of the file, the error is [io.ErrUnexpectedEOF], and nothing is
// read.
func (f *File) ReadBox(dst mpi.View, at int64, box Box) error {
	view := (*layout.View)(&dst)
	return f.do(callReadBox, func(x collective) error {
		boxes, element, err := x.shareBoxes(at, box, view)
		if err != nil {
			return err
		}
		parts := regions(boxes, at, element)
		all, _ := extent(parts)
		if err := f.checkHolds(all.hi); err != nil {
			return err
		}
		return f.transfer(x, reading, parts, view.Buffer())
	})
}

// ReadAt fills dst from the file, starting at byte at (MPI_File_read_at). It is not
// collective. If the file is too short, the error is [io.ErrUnexpectedEOF], and nothing
// is read.
func (f *File) ReadAt(dst mpi.View, at int64) error {
	if !f.exists() {
		return fmt.Errorf("mpio: ReadAt: %w", errNoFile)
	}
	return explain("ReadAt", f.path, f.readAt((*layout.View)(&dst), at))
}

func (f *File) readAt(dst *layout.View, at int64) error {
	f.life.RLock()
	defer f.life.RUnlock()
	if f.closed {
		return errClosed
	}
	a, err := describe(at, dst)
	if err != nil {
		return err
	}
	if a.bytes > math.MaxInt-int(at) {
		return errs.New(mpi.ErrArg, "the end of %d bytes from offset %d overflows int64", a.bytes, at)
	}
	part := run(int(at), a.bytes)
	if err := f.checkHolds(part.end()); err != nil {
		return err
	}
	return f.use(func(file *os.File) error { return moveDirectly(file, reading, &part, dst.Buffer()) })
}

func (f *File) checkHolds(end int) error {
	if size := f.Size(); int64(end) > size {
		return errs.New(io.ErrUnexpectedEOF, "the file is too short: it has %d bytes, and the read needs %d", size, end)
	}
	return nil
}

func regions(boxes []Box, at int64, element int) []region {
	parts := make([]region, len(boxes))
	for rank, b := range boxes {
		parts[rank] = b.region(int(at), element)
	}
	return parts
}

var errShrunk = errs.New(io.ErrUnexpectedEOF, "the file has become shorter since it was opened")

func readFull(file *os.File, dst []byte, offset int) error {
	_, err := file.ReadAt(dst, int64(offset))
	if errors.Is(err, io.EOF) {
		return errShrunk
	}
	return err
}

func writeFull(file *os.File, src []byte, offset int) error {
	_, err := file.WriteAt(src, int64(offset))
	return err
}
