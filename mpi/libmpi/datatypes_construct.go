//go:build libmpi

package libmpi

// The constructors of datatypes, and the record of their arguments.

// #include "backend.h"
import "C"

import (
	"slices"

	"github.com/nempi/nempi/internal/layout"
)

// contents are a constructor's arguments, as MPI_Type_get_contents gives them back.
type contents struct {
	combiner                    int
	large                       bool // the constructor is a _c form
	integers, addresses, counts []int
	types                       []*datatype
}

func newContents(combiner, large int, types ...*datatype) contents {
	return contents{combiner: combiner, large: large != 0, types: types}
}

// add records arguments that count items or bytes. In a _c form all of those are MPI_Counts.
func (c *contents) add(unit layout.Unit, values ...int) {
	switch {
	case c.large:
		c.counts = append(c.counts, values...)
	case unit == layout.InBytes:
		c.addresses = append(c.addresses, values...)
	default:
		c.integers = append(c.integers, values...)
	}
}

func unitOf(combiner int) layout.Unit {
	return layout.Unit(combiner == C.MPI_COMBINER_VECTOR || combiner == C.MPI_COMBINER_INDEXED || combiner == C.MPI_COMBINER_INDEXED_BLOCK)
}

// derive gives the program a type that repeats one other, and has the given layout.
func derive(made ints, c contents) func(*layout.Type, error) {
	return func(l *layout.Type, err error) {
		check(err)
		of := c.types[0]
		made.setHandle(newType(c, part{l.Size() / max(of.size, 1), of}).lay(l, nil).hold())
	}
}

//export nempi_Type_contiguous
func nempi_Type_contiguous(large, n int, old handle, made ints) (code C.int) {
	defer catch(&code)
	of := datatypeOf(old)
	c := newContents(C.MPI_COMBINER_CONTIGUOUS, large, of)
	c.add(layout.InExtents, count(n))
	derive(made, c)(layout.Vector(1, n, 0, layout.InExtents, of.layout))
	return
}

//export nempi_Type_vector
func nempi_Type_vector(combiner, large, n, block, stride int, old handle, made ints) (code C.int) {
	defer catch(&code)
	of := datatypeOf(old)
	c := newContents(combiner, large, of)
	c.add(layout.InExtents, count(n), block)
	c.add(unitOf(combiner), stride)
	derive(made, c)(layout.Vector(n, block, stride, unitOf(combiner), of.layout))
	return
}

// In the block forms, blocks has only one entry.
//
//export nempi_Type_indexed
func nempi_Type_indexed(combiner, large, n int, blocks, displacements ints, old handle, made ints) (code C.int) {
	defer catch(&code)
	of := datatypeOf(old)
	c, at := newContents(combiner, large, of), displacements.read(count(n))
	var lengths []int
	if combiner == C.MPI_COMBINER_INDEXED_BLOCK || combiner == C.MPI_COMBINER_HINDEXED_BLOCK {
		lengths = slices.Repeat(blocks.read(1), n)
		c.add(layout.InExtents, n, blocks.get(0))
	} else {
		lengths = blocks.read(n)
		c.add(layout.InExtents, append([]int{n}, lengths...)...)
	}
	c.add(unitOf(combiner), at...)
	derive(made, c)(layout.Indexed(lengths, at, unitOf(combiner), of.layout))
	return
}

//export nempi_Type_create_struct
func nempi_Type_create_struct(large, n int, blocks, displacements, types, made ints) (code C.int) {
	defer catch(&code)
	c, lengths, at := newContents(C.MPI_COMBINER_STRUCT, large), blocks.read(count(n)), displacements.read(n)
	members, layouts := make([]part, n), make([]*layout.Type, n)
	var lower, upper []int // where MPI_LB and MPI_UB stand, which old programs use in the place of resizing
	for i := range n {
		of := datatypeOf(handle(types.get(i)))
		c.types, members[i], layouts[i] = append(c.types, of), part{lengths[i], of}, of.layout
		if of.handle == C.MPI_LB && lengths[i] > 0 {
			lower = append(lower, at[i])
		} else if of.handle == C.MPI_UB && lengths[i] > 0 {
			upper = append(upper, at[i])
		}
	}
	c.add(layout.InExtents, append([]int{n}, lengths...)...)
	c.add(layout.InBytes, at...)
	t := newType(c, members...).lay(layout.Struct(lengths, at, layouts))
	if len(lower)+len(upper) > 0 {
		lb, extent := t.layout.Bounds()
		ub := lb + extent
		if len(lower) > 0 {
			lb = slices.Min(lower)
		}
		if len(upper) > 0 {
			ub = slices.Max(upper)
		}
		t.lay(layout.Resized(lb, ub-lb, t.layout))
	}
	made.setHandle(t.hold())
	return
}

func dimensions(n int) int {
	if n < 1 {
		fail(C.MPI_ERR_ARG, "an array cannot have %d dimensions", n)
	}
	return n
}

func columnMajor(order int) bool {
	if order != C.MPI_ORDER_C && order != C.MPI_ORDER_FORTRAN {
		fail(C.MPI_ERR_ARG, "the order %d is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order)
	}
	return order == C.MPI_ORDER_FORTRAN
}

//export nempi_Type_create_subarray
func nempi_Type_create_subarray(large, n int, sizes, subsizes, starts ints, order int, old handle, made ints) (code C.int) {
	defer catch(&code)
	of := datatypeOf(old)
	c, whole, box, from := newContents(C.MPI_COMBINER_SUBARRAY, large, of), sizes.read(dimensions(n)), subsizes.read(n), starts.read(n)
	c.integers = []int{n}
	c.add(layout.InExtents, slices.Concat(whole, box, from)...)
	c.integers = append(c.integers, order)
	derive(made, c)(layout.Subarray(whole, box, from, columnMajor(order), of.layout))
	return
}

//export nempi_Type_create_darray
func nempi_Type_create_darray(large, size, rank, n int, sizes, ways, blocks, grid ints, order int, old handle, made ints) (code C.int) {
	defer catch(&code)
	of := datatypeOf(old)
	c, whole, ranks := newContents(C.MPI_COMBINER_DARRAY, large, of), sizes.read(dimensions(n)), grid.read(n)
	c.integers = []int{size, rank, n}
	c.add(layout.InExtents, whole...)
	c.integers = slices.Concat(c.integers, ways.read(n), blocks.read(n), ranks, []int{order})
	if gridSize(ranks) != size || uint(rank) >= uint(size) {
		fail(C.MPI_ERR_ARG, "the grid %v does not have %d ranks, or rank %d is not one of them", ranks, size, rank)
	}
	coords := make([]int, n)
	for d := n - 1; d >= 0; d-- {
		coords[d], rank = rank%ranks[d], rank/ranks[d]
	}
	l := of.layout
	for d := range n {
		if !columnMajor(order) {
			d = n - 1 - d
		}
		l = dealt(l, whole[d], blockOf(ways.get(d), blocks.get(d), whole[d], ranks[d]), ranks[d], coords[d])
	}
	derive(made, c)(l, nil)
	return
}

// blockOf returns how many items of a dimension go to a rank at a time.
func blockOf(way, block, length, ranks int) int {
	even := max((length+ranks-1)/ranks, 1)
	switch byDefault := block == C.MPI_DISTRIBUTE_DFLT_DARG; {
	case length < 0:
	case way == C.MPI_DISTRIBUTE_NONE:
		return max(length, 1)
	case way == C.MPI_DISTRIBUTE_BLOCK && byDefault:
		return even
	case way == C.MPI_DISTRIBUTE_CYCLIC && byDefault:
		return 1
	case way == C.MPI_DISTRIBUTE_CYCLIC && block > 0, way == C.MPI_DISTRIBUTE_BLOCK && block >= even:
		return block
	}
	fail(C.MPI_ERR_ARG, "distribution %d with the argument %d cannot spread %d items over %d ranks", way, block, length, ranks)
	return 0
}

// dealt returns one rank's share of length items, which go round the ranks in blocks. Its bounds are those of all the items.
func dealt(item *layout.Type, length, block, ranks, rank int) *layout.Type {
	must := func(l *layout.Type, err error) *layout.Type {
		check(err)
		return l
	}
	_, extent := item.Bounds()
	first, round := min(rank*block, length), ranks*block
	whole := (length - first + round - block) / round
	last := min(first+whole*round, length) // where a block that is cut short starts
	blocks := must(layout.Vector(whole, block, round, layout.InExtents, item))
	share := must(layout.Struct([]int{1, length - last}, []int{first * extent, last * extent}, []*layout.Type{blocks, item}))
	return must(layout.Resized(0, length*extent, share))
}

//export nempi_Type_create_resized
func nempi_Type_create_resized(large int, old handle, lb, extent int, made ints) (code C.int) {
	defer catch(&code)
	of := datatypeOf(old)
	c := newContents(C.MPI_COMBINER_RESIZED, large, of)
	c.add(layout.InBytes, lb, extent)
	derive(made, c)(layout.Resized(lb, extent, of.layout))
	return
}

//export nempi_Type_dup
func nempi_Type_dup(old handle, made ints) (code C.int) {
	defer catch(&code)
	of := datatypeOf(old)
	made.setHandle(C.MPI_DATATYPE_NULL)
	t := newType(newContents(C.MPI_COMBINER_DUP, 0, of), part{1, of}).lay(of.layout, nil)
	t.committed.Store(of.committed.Load())
	h := t.hold()
	if f := t.attributes.copyFrom(&of.attributes, old); f != nil {
		t.release()
		f.raise()
	}
	made.setHandle(h)
	return
}

// contentsOf fails if they have MPI_Counts, and the call has no place for those.
func contentsOf(h handle, counts ints) *contents {
	c := &datatypeOf(h).contents
	if len(c.counts) > 0 && !counts.given() {
		fail(C.MPI_ERR_TYPE, "the datatype is from a constructor's _c form, so use this call's too")
	}
	return c
}

//export nempi_Type_get_envelope
func nempi_Type_get_envelope(h handle, integers, addresses, counts, types, combiner ints) (code C.int) {
	defer catch(&code)
	c := contentsOf(h, counts)
	integers.put(len(c.integers))
	addresses.put(len(c.addresses))
	counts.put(len(c.counts))
	types.put(len(c.types))
	combiner.put(c.combiner)
	return
}

//export nempi_Type_get_contents
func nempi_Type_get_contents(h handle, maxIntegers, maxAddresses, maxCounts, maxTypes int, integers, addresses, counts, types ints) (code C.int) {
	defer catch(&code)
	c := contentsOf(h, counts)
	if c.combiner == C.MPI_COMBINER_NAMED {
		fail(C.MPI_ERR_TYPE, "a named datatype has no contents")
	}
	if maxIntegers < len(c.integers) || maxAddresses < len(c.addresses) || maxCounts < len(c.counts) || maxTypes < len(c.types) {
		fail(C.MPI_ERR_ARG, "the arrays are shorter than MPI_Type_get_envelope says")
	}
	integers.write(c.integers)
	addresses.write(c.addresses)
	counts.write(c.counts)
	for i, t := range c.types {
		types.set(i, int(t.hold()))
	}
	return
}
