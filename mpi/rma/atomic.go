package rma

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/window"
)

// An Op is how [Accumulate] combines an element with a value (MPI_Op).
type Op int

// The Ops. In Min and Max any NaN makes the result NaN, as with Go's min and max.
const (
	Add     = Op(window.Add)     // MPI_SUM
	Min     = Op(window.Min)     // MPI_MIN
	Max     = Op(window.Max)     // MPI_MAX
	Replace = Op(window.Replace) // MPI_REPLACE
)

// FetchAdd atomically adds delta to a rank's element, and returns what it held
// before (MPI_Fetch_and_op with MPI_SUM). A delta of 0 makes it an atomic read.
func FetchAdd[T mpi.Integer](w *Window[T], delta T, rank, at int) (old T, err error) {
	bits, err := w.bytes().FetchAdd(width[T](), uint64(delta), rank, at)
	return T(bits), err
}

// CompareAndSwap atomically sets a rank's element to new if it is old, and
// reports whether it did (MPI_Compare_and_swap).
func CompareAndSwap[T mpi.Integer](w *Window[T], old, new T, rank, at int) (swapped bool, err error) {
	return w.bytes().CompareAndSwap(width[T](), uint64(old), uint64(new), rank, at)
}

// Accumulate combines src with that rank's elements, starting at offset at
// (MPI_Accumulate). Each element is updated atomically. src may be changed as soon as
// Accumulate returns. The update has taken effect once [Window.Flush] returns.
//
// A long Accumulate briefly holds up other atomic operations on the same target.
func Accumulate[T mpi.Real](w *Window[T], src []T, op Op, rank, at int) error {
	class, one := window.Unsigned, T(1)
	if one/2 != 0 {
		class = window.Float
	} else if -one < 0 {
		class = window.Signed
	}
	return w.bytes().Accumulate(layout.Bytes(src), width[T](), class, int(op), rank, at)
}

func width[T mpi.Real]() int {
	var v T
	return len(layout.BytesOf(&v))
}
