package mpi

import (
	"math"

	"github.com/nempi/nempi/internal/kernel"
)

// An Op is how a reduction combines data (MPI_Op): [Sum], [Max] and the like, or any
// function of the program's. It is given two slices of equal length, and sets dst[i] =
// dst[i] ∘ src[i], where dst comes from the lower ranks.
//
// It must be associative, and need not commute. It must not write src, nor keep either
// slice. It may call this package, except for a collective on the communicator that is
// running it.
type Op[T any] func(dst, src []T)

// Integer is any integer type: those that MPI_BAND takes.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is any integer or floating-point type: those that MPI_MIN takes.
type Real interface {
	Integer | ~float32 | ~float64
}

// Number is any real or complex type: those that MPI_SUM takes.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum is the [Op] that adds (MPI_SUM).
func Sum[T Number](dst, src []T) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.Sum, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] += v
	}
}

// Prod is the [Op] that multiplies (MPI_PROD).
func Prod[T Number](dst, src []T) {
	for i, v := range src[:len(dst)] {
		dst[i] *= v
	}
}

// Min is the [Op] that keeps the least (MPI_MIN). Any NaN makes the result
// NaN, as with Go's min.
func Min[T Real](dst, src []T) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.Min, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] = min(dst[i], v)
	}
}

// Max is the [Op] that keeps the greatest (MPI_MAX). Any NaN makes the
// result NaN, as with Go's max.
func Max[T Real](dst, src []T) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.Max, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] = max(dst[i], v)
	}
}

// And is the [Op] that keeps the bits set in both (MPI_BAND).
func And[T Integer](dst, src []T) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.And, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] &= v
	}
}

// Or is the [Op] that keeps the bits set in either (MPI_BOR).
func Or[T Integer](dst, src []T) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.Or, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] |= v
	}
}

// Xor is the [Op] that keeps the bits set in just one (MPI_BXOR).
func Xor[T Integer](dst, src []T) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.Xor, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] ^= v
	}
}

// All is the [Op] that gives true where every rank has true (MPI_LAND).
func All(dst, src []bool) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.And, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] = dst[i] && v
	}
}

// Any is the [Op] that gives true where some rank has true (MPI_LOR).
func Any(dst, src []bool) {
	if len(dst) >= kernel.Least {
		dst, src = vectorised(kernel.Or, dst, src)
	}
	for i, v := range src[:len(dst)] {
		dst[i] = dst[i] || v
	}
}

// A Loc is a value and where it was found, for [MinLoc] and [MaxLoc]
// (MPI_DOUBLE_INT and its kin).
type Loc[T Real] struct {
	Value T
	Index int
}

// MinLoc is the [Op] that keeps the least Value, with its Index (MPI_MINLOC).
// A tie goes to the lowest Index; -0 ties with +0. A NaN wins over any number, as
// in [Min], and ties with another NaN.
func MinLoc[T Real](dst, src []Loc[T]) {
	for i, v := range src[:len(dst)] {
		switch d := dst[i]; {
		case v.Value > d.Value:
		case v.Value < d.Value || v.winsTie(d):
			dst[i] = v
		}
	}
}

// MaxLoc is the [Op] that keeps the greatest Value, with its Index (MPI_MAXLOC).
// Ties and NaN go as in [MinLoc].
func MaxLoc[T Real](dst, src []Loc[T]) {
	for i, v := range src[:len(dst)] {
		switch d := dst[i]; {
		case v.Value < d.Value:
		case v.Value > d.Value || v.winsTie(d):
			dst[i] = v
		}
	}
}

// winsTie decides between two values of which neither is less than the other.
func (l Loc[T]) winsTie(other Loc[T]) bool {
	if nan := math.IsNaN(float64(l.Value)); nan != math.IsNaN(float64(other.Value)) {
		return nan
	}
	return l.Index < other.Index
}

// vectorised does what a kernel can of op, and returns what is left to do.
func vectorised[T any](op kernel.Op, dst, src []T) (dstLeft, srcLeft []T) {
	done := kernel.Apply(op, dst, src)
	return dst[done:], src[done:len(dst)]
}
