// Package datatype describes data that is not one dense slice: a matrix column,
// a face of a 3D block, or some fields of a slice of structs. These are MPI's
// derived datatypes.
//
// Build a [Type] from the basic ones, such as [Float64], or from a Go type with [Of].
// Then pass it to mpi.Typed to send or receive such data where it lies, or to [Pack]
// and [Unpack]. For a column or a list of indices, mpi.Strided and mpi.Picked are
// simpler, and need no Type.
//
// An item is one instance of a Type, and the Type's extent is the distance from one
// item to the next. [Vector] and [Indexed] measure in items. [HVector], [HIndexed],
// [Struct] and [Resized] measure in bytes.
//
// A constructor returns [ErrArg] for a negative count, lists of unequal length,
// a nil or zero Type, a size or bound that overflows int, or constructors
// nested more than 1,000 deep.
package datatype

import (
	"fmt"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// Type is a layout of basic elements in memory (MPI_Datatype). It is immutable,
// safe for any number of goroutines, and needs no commit or free.
type Type layout.Type

// The errors of this package, to be tested with errors.Is. They are the same
// values as package mpi's.
var (
	// ErrArg reports a bad argument (MPI_ERR_ARG).
	ErrArg = errs.Arg
	// ErrPointerType reports a Go type that holds pointers (MPI_ERR_TYPE).
	ErrPointerType = errs.PointerType
)

// The basic types. Uint8 is the same as Byte, Int matches Int64, and Uint matches
// Uint64.
var (
	Byte       = Must(Of[byte]())       // MPI_BYTE
	Bool       = Must(Of[bool]())       // MPI_C_BOOL
	Int        = Must(Of[int]())        // MPI_INT64_T
	Int8       = Must(Of[int8]())       // MPI_INT8_T
	Int16      = Must(Of[int16]())      // MPI_INT16_T
	Int32      = Must(Of[int32]())      // MPI_INT32_T
	Int64      = Must(Of[int64]())      // MPI_INT64_T
	Uint       = Must(Of[uint]())       // MPI_UINT64_T
	Uint8      = Must(Of[uint8]())      // MPI_UINT8_T
	Uint16     = Must(Of[uint16]())     // MPI_UINT16_T
	Uint32     = Must(Of[uint32]())     // MPI_UINT32_T
	Uint64     = Must(Of[uint64]())     // MPI_UINT64_T
	Uintptr    = Must(Of[uintptr]())    // MPI_AINT
	Float32    = Must(Of[float32]())    // MPI_FLOAT
	Float64    = Must(Of[float64]())    // MPI_DOUBLE
	Complex64  = Must(Of[complex64]())  // MPI_C_FLOAT_COMPLEX
	Complex128 = Must(Of[complex128]()) // MPI_C_DOUBLE_COMPLEX
)

// Order says how the elements of a multidimensional array lie in memory
// (the order argument of MPI_Type_create_subarray).
type Order int

// The orders of an array.
const (
	RowMajor    Order = iota // the last index varies fastest (MPI_ORDER_C)
	ColumnMajor              // the first index varies fastest (MPI_ORDER_FORTRAN)
)

// Of returns the type of one T, whole, with its padding. It does the work of
// MPI_Type_create_struct over all of T's fields. It returns [ErrPointerType] if
// T holds pointers, strings, slices, maps, channels, functions or interfaces.
func Of[T any]() (*Type, error) {
	t := layout.For[T]()
	if t == nil {
		return nil, failed("Of", layout.PointerError[T]())
	}
	return (*Type)(t), nil
}

// Contiguous returns a type of count items of the given type, one after the other
// (MPI_Type_contiguous).
func Contiguous(count int, of *Type) (*Type, error) {
	t, err := layout.Vector(count, 1, 1, layout.InExtents, of.layout())
	return (*Type)(t), failed("Contiguous", err)
}

// Vector returns count blocks of block items each, whose starts are stride
// items apart (MPI_Type_vector). The stride may be negative.
func Vector(count, block, stride int, of *Type) (*Type, error) {
	t, err := layout.Vector(count, block, stride, layout.InExtents, of.layout())
	return (*Type)(t), failed("Vector", err)
}

// HVector is [Vector] with a stride in bytes (MPI_Type_create_hvector).
func HVector(count, block, stride int, of *Type) (*Type, error) {
	t, err := layout.Vector(count, block, stride, layout.InBytes, of.layout())
	return (*Type)(t), failed("HVector", err)
}

// Indexed returns, for each i in turn, blocks[i] items that start displs[i]
// items from offset 0 (MPI_Type_indexed).
func Indexed(blocks, displs []int, of *Type) (*Type, error) {
	t, err := layout.Indexed(blocks, displs, layout.InExtents, of.layout())
	return (*Type)(t), failed("Indexed", err)
}

// HIndexed is [Indexed] with displacements in bytes (MPI_Type_create_hindexed).
func HIndexed(blocks, displs []int, of *Type) (*Type, error) {
	t, err := layout.Indexed(blocks, displs, layout.InBytes, of.layout())
	return (*Type)(t), failed("HIndexed", err)
}

// Struct returns, for each i in turn, blocks[i] items of of[i] that start at the
// byte offsets[i] (MPI_Type_create_struct). Its extent is padded to its strictest
// member's alignment, unless a member has explicit bounds. To pick some fields
// from a slice of Go structs, give the result the struct's size with [Resized].
func Struct(blocks, offsets []int, of []*Type) (*Type, error) {
	members := make([]*layout.Type, len(of))
	for i, member := range of {
		members[i] = member.layout()
	}
	t, err := layout.Struct(blocks, offsets, members)
	return (*Type)(t), failed("Struct", err)
}

// Subarray returns the box of subsizes items that begins at starts, within an
// array of sizes items (MPI_Type_create_subarray). Its bounds are explicit, and
// are those of the whole array. A box that leaves its array is [ErrArg].
func Subarray(sizes, subsizes, starts []int, order Order, of *Type) (*Type, error) {
	if order != RowMajor && order != ColumnMajor {
		return nil, failed("Subarray", errs.New(errs.Arg, "order %d is neither RowMajor nor ColumnMajor", order))
	}
	t, err := layout.Subarray(sizes, subsizes, starts, order == ColumnMajor, of.layout())
	return (*Type)(t), failed("Subarray", err)
}

// Resized returns the given type with an explicit lower bound and extent, in bytes
// (MPI_Type_create_resized). Its elements stay where they are; the extent sets
// how far apart consecutive items lie.
func Resized(lb, extent int, of *Type) (*Type, error) {
	t, err := layout.Resized(lb, extent, of.layout())
	return (*Type)(t), failed("Resized", err)
}

// Must returns t, or panics with err if that is not nil, much as
// MPI_ERRORS_ARE_FATAL would. It suits types built from constants.
func Must(t *Type, err error) *Type {
	if err != nil {
		panic(err)
	}
	return t
}

// Size returns the packed length of one item, in bytes (MPI_Type_size).
func (t *Type) Size() int { return t.orEmpty().Size() }

// Bounds returns the lower bound, and the extent: the distance between
// consecutive items. Both are in bytes (MPI_Type_get_extent).
func (t *Type) Bounds() (lb, extent int) { return t.orEmpty().Bounds() }

// TrueBounds returns the offset of the lowest byte that one item touches, and
// the length from there through the highest (MPI_Type_get_true_extent).
func (t *Type) TrueBounds() (lb, extent int) { return t.orEmpty().TrueBounds() }

func (t *Type) layout() *layout.Type { return (*layout.Type)(t) }

// orEmpty lets the methods that have no error to return answer for a nil Type.
func (t *Type) orEmpty() *layout.Type {
	if t == nil {
		return new(layout.Type)
	}
	return t.layout()
}

// failed puts the call's name before err, if there is one.
func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("datatype: %s: %w", call, err)
}
