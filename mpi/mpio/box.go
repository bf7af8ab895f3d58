package mpio

import (
	"math"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
)

// A Box is a rank's part of a row-major array, in elements (MPI_Type_create_subarray, as
// a file's view). Each field has a number for every dimension, and the last varies
// fastest. A Box may be empty: its Shape has a zero, or it is the zero Box.
type Box struct {
	Global []int // the array's shape, the same on every rank
	Start  []int // the index of the box's first element
	Shape  []int // the box's length in each dimension
}

// An access is what a rank says of its part in a read or a write, besides its box.
type access struct {
	at         int64
	dimensions int        // 0 for the zero Box
	bytes      int        // in its view
	element    int        // the bytes of one; 0 if the box is empty
	kinds      layout.Sig // of the view
}

// describe checks a rank's own arguments.
func (b Box) describe(at int64, view *layout.View) (access, error) {
	a, err := describe(at, view)
	if err != nil {
		return a, err
	}
	a.dimensions = len(b.Global)
	if len(b.Start) != a.dimensions || len(b.Shape) != a.dimensions {
		return a, errs.New(mpi.ErrArg, "the box has %d numbers in Global, %d in Start and %d in Shape; each needs one for every dimension", len(b.Global), len(b.Start), len(b.Shape))
	}
	for d, size := range b.Global {
		if size < 0 || b.Start[d] < 0 || b.Shape[d] < 0 || b.Start[d] > size-b.Shape[d] {
			return a, errs.New(mpi.ErrArg, "the box of shape %v at %v is outside its array of shape %v, in dimension %d", b.Shape, b.Start, b.Global, d)
		}
	}
	all, fits := product(b.Global)
	if !fits {
		return a, errs.New(mpi.ErrArg, "the size of an array of shape %v overflows int", b.Global)
	}
	buf := view.Buffer()
	count, _ := product(b.Shape)
	fits = a.bytes == 0
	if count > 0 {
		a.element, fits = buf.ElementSize(count)
	}
	if !fits {
		return a, errs.New(mpi.ErrArg, "the box of shape %v has %d elements, and its view has %d of %s, in %d bytes", b.Shape, count, buf.Count(), buf.Item().Name(), a.bytes)
	}
	if bytes, fits := product([]int{all, a.element}); !fits || bytes > math.MaxInt-int(at) {
		return a, errs.New(mpi.ErrArg, "the end of an array of shape %v, with elements of %d bytes from offset %d, overflows int64", b.Global, a.element, at)
	}
	return a, nil
}

// describe checks the arguments that every read and write has.
func describe(at int64, view *layout.View) (access, error) {
	if err := view.Err(); err != nil {
		return access{}, err
	}
	if at < 0 {
		return access{}, errs.New(mpi.ErrArg, "the offset %d is negative", at)
	}
	return access{at: at, bytes: view.Buffer().Size(), kinds: view.Buffer().Item().Sig()}, nil
}

// product returns how many elements a shape has, and whether that fits an int. The zero Box's has none.
func product(shape []int) (n int, fits bool) {
	if len(shape) == 0 || slices.Contains(shape, 0) {
		return 0, true
	}
	n = 1
	for _, size := range shape {
		if n > math.MaxInt/size {
			return 0, false
		}
		n *= size
	}
	return n, true
}

// overlaps reports whether two boxes of one array share an element.
func (b Box) overlaps(other Box) bool {
	for d := range b.Start {
		if max(b.Start[d], other.Start[d]) >= min(b.Start[d]+b.Shape[d], other.Start[d]+other.Shape[d]) {
			return false
		}
	}
	return len(b.Start) > 0
}

// shareAccess returns what every rank says of its access, once all are valid and have one offset.
func (x collective) shareAccess(mine access, own error) ([]report, error) {
	all, err := x.share(report{access: mine}, own)
	for rank, r := range all {
		if r.access.at != all[0].access.at {
			return nil, errs.New(mpi.ErrArg, "rank 0 passed the offset %d, and rank %d passed %d; all must pass the same", all[0].access.at, rank, r.access.at)
		}
	}
	return all, err
}

// shareBoxes returns every rank's box and the size of an element, once the ranks agree on the array.
func (x collective) shareBoxes(at int64, mine Box, view *layout.View) (boxes []Box, element int, err error) {
	all, err := x.shareAccess(mine.describe(at, view))
	if err != nil {
		return nil, 0, err
	}
	dimensions, elements, kinds := consensus[int]{what: "dimensions"}, consensus[int]{what: "bytes in an element"}, consensus[layout.Sig]{what: "elements"}
	for rank, r := range all {
		dimensions.add(rank, r.access.dimensions)
		elements.add(rank, r.access.element)
		if r.access.bytes > 0 {
			kinds.add(rank, r.access.kinds) // bytes, which are Raw, match any
		}
	}
	for _, err := range []error{dimensions.err, elements.err, kinds.err} {
		if err != nil {
			return nil, 0, err
		}
	}

	n := dimensions.value
	own, numbers := make([]int, 3*n), make([]int, 3*n*x.Size())
	copy(own, slices.Concat(mine.Global, mine.Start, mine.Shape))
	if err := mpi.Allgather(x.Comm, numbers, own); err != nil {
		return nil, 0, err
	}
	boxes = make([]Box, x.Size())
	global := numbers[3*n*dimensions.rank:][:n]
	for rank := range boxes {
		its := numbers[3*n*rank:]
		boxes[rank] = Box{Global: its[:n], Start: its[n : 2*n], Shape: its[2*n : 3*n]}
		if all[rank].access.dimensions > 0 && !slices.Equal(its[:n], global) {
			return nil, 0, errs.New(mpi.ErrArg, "rank %d has an array of shape %v, and rank %d one of %v; Global must be the same on all", dimensions.rank, global, rank, its[:n])
		}
	}
	return boxes, elements.value, nil
}

// A consensus is a value that all the ranks which have one must share. Zero is none.
type consensus[T comparable] struct {
	what  string
	value T
	rank  int // the lowest that has it
	err   error
}

func (c *consensus[T]) add(rank int, value T) {
	var none T
	switch {
	case value == none || value == c.value || c.err != nil:
	case c.value == none:
		c.value, c.rank = value, rank
	default:
		c.err = errs.New(mpi.ErrArg, "rank %d has %v %s, and rank %d has %v; all must have one array", c.rank, c.value, c.what, rank, value)
	}
}

// checkApart has each rank compare its own box with the later ones, so the time that
// it takes grows as that of sharing the boxes does.
func (x collective) checkApart(boxes []Box) error {
	me := x.Rank()
	var own error
	if i := slices.IndexFunc(boxes[me+1:], boxes[me].overlaps); i >= 0 {
		other := boxes[me+1+i]
		own = errs.New(mpi.ErrArg, "its box of shape %v at %v overlaps rank %d's, of shape %v at %v", boxes[me].Shape, boxes[me].Start, me+1+i, other.Shape, other.Start)
	}
	return x.agree(own)
}
