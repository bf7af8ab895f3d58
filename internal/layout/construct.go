package layout

import (
	"slices"

	"github.com/nempi/nempi/internal/errs"
)

// MaxDepth is how deeply constructors may nest. It bounds the cursor's
// recursion, and so the stack that any goroutine needs to move a message.
const MaxDepth = 1000

// Unit says what a constructor's strides and displacements count.
type Unit bool

// The units: bytes, or extents of the type that is being repeated.
const (
	InBytes   Unit = false
	InExtents Unit = true
)

// Vector returns count blocks of block items each, which start stride apart.
func Vector(count, block, stride int, unit Unit, of *Type) (*Type, error) {
	if err := of.check(); err != nil {
		return nil, err
	}
	if count < 0 {
		return nil, errs.New(errs.Arg, "count %d is negative", count)
	}
	if block < 0 {
		return nil, errs.New(errs.Arg, "block length %d is negative", block)
	}
	var c checked
	var t Type
	if count > 0 && block > 0 {
		if count > 1 && unit == InExtents {
			stride = c.mul(stride, of.bounds.length())
		}
		row := of.repeat(&c, block, of.bounds.length())
		t = row.repeat(&c, count, stride)
	}
	return t.finish(&c, of.depth)
}

// Indexed returns blocks of the given lengths at the given displacements.
func Indexed(lengths, displs []int, unit Unit, of *Type) (*Type, error) {
	if err := of.check(); err != nil {
		return nil, err
	}
	if len(lengths) != len(displs) {
		return nil, errs.New(errs.Arg, "%d block lengths, but %d displacements", len(lengths), len(displs))
	}
	scale := 1
	if unit == InExtents {
		scale = of.bounds.length()
	}
	return join(lengths, displs, scale, of.depth, func(int) *Type { return of })
}

// Struct returns blocks of the given lengths and types at the given offsets.
func Struct(lengths, offsets []int, of []*Type) (*Type, error) {
	if len(lengths) != len(offsets) || len(lengths) != len(of) {
		return nil, errs.New(errs.Arg, "%d block lengths, %d offsets and %d types; they must be equally many",
			len(lengths), len(offsets), len(of))
	}
	depth := 0
	for i, member := range of {
		if err := member.check(); err != nil {
			return nil, errs.New(errs.Arg, "member %d: %v", i, err)
		}
		depth = max(depth, member.depth)
	}
	return join(lengths, offsets, 1, depth, func(i int) *Type { return of[i] })
}

// Subarray returns a box within an array, whose bounds are the whole array's.
// The last dimension varies fastest, or the first if columnMajor is set.
func Subarray(sizes, subsizes, starts []int, columnMajor bool, of *Type) (*Type, error) {
	if err := of.check(); err != nil {
		return nil, err
	}
	if err := checkBox(sizes, subsizes, starts); err != nil {
		return nil, err
	}
	var c checked
	box, offset, stride := *of, 0, of.bounds.length()
	if slices.Contains(subsizes, 0) {
		box = Type{}
	}
	for i := range sizes {
		d := len(sizes) - 1 - i
		if columnMajor {
			d = i
		}
		inner := box
		box = inner.repeat(&c, subsizes[d], stride)
		offset = c.add(offset, c.mul(starts[d], stride))
		stride = c.mul(stride, sizes[d])
	}
	box.shift(&c, offset)
	box.bounds, box.explicit = interval{0, stride}, true
	return box.finish(&c, of.depth)
}

func checkBox(sizes, subsizes, starts []int) error {
	if len(sizes) == 0 || len(sizes) != len(subsizes) || len(sizes) != len(starts) {
		return errs.New(errs.Arg, "%d sizes, %d subsizes and %d starts; they must be equally many, and at least one",
			len(sizes), len(subsizes), len(starts))
	}
	for d, size := range sizes {
		if size < 0 || subsizes[d] < 0 || starts[d] < 0 || starts[d] > size-subsizes[d] {
			return errs.New(errs.Arg, "dimension %d: subsize %d from start %d does not lie within size %d",
				d, subsizes[d], starts[d], size)
		}
	}
	return nil
}

// Resized returns of with the given bounds.
func Resized(lb, extent int, of *Type) (*Type, error) {
	if err := of.check(); err != nil {
		return nil, err
	}
	var c checked
	t := *of
	t.bounds, t.explicit = interval{lb, c.add(lb, extent)}, true
	return t.finish(&c, of.depth)
}

// check refuses a Type that no constructor returned.
func (t *Type) check() error {
	if t == nil {
		return errs.New(errs.Arg, "the datatype is nil")
	}
	if t.name == "" {
		return errs.New(errs.Arg, "the datatype is a zero Type; get one from a constructor")
	}
	return nil
}

// vacant reports whether t has neither bytes nor explicit bounds, and so adds
// nothing to a type that holds it.
func (t *Type) vacant() bool { return t.size == 0 && !t.explicit }

// repeat returns the unfinished type of count copies of t, stride bytes apart.
func (t *Type) repeat(c *checked, count, stride int) Type {
	if count == 0 || t.vacant() {
		return Type{}
	}
	r := *t
	r.bounds = c.sweep(t.bounds, count, stride)
	if t.size > 0 {
		r.size = c.mul(count, t.size)
		r.touched = c.sweep(t.touched, count, stride)
		r.shape = t.shape.repeat(count, stride)
	}
	return r
}

// shift moves an unfinished type by the given number of bytes.
func (t *Type) shift(c *checked, by int) {
	t.bounds = c.shift(t.bounds, by)
	if t.size > 0 {
		t.touched = c.shift(t.touched, by)
		t.first += by
	}
}

// join returns the type whose block i is lengths[i] items of member(i), at the
// offset displs[i]*scale.
func join(lengths, displs []int, scale, depth int, member func(i int) *Type) (*Type, error) {
	var (
		c     checked
		t     Type
		shape listBuilder
		mixed bool // its members are not all made of one unit
		kinds sequenceBuilder
	)
	for i, length := range lengths {
		if length < 0 {
			return nil, errs.New(errs.Arg, "block %d has the negative length %d", i, length)
		}
		of := member(i)
		block := of.repeat(&c, length, of.bounds.length())
		if block.vacant() {
			continue
		}
		block.shift(&c, c.mul(displs[i], scale))
		t.cover(&c, &block)
		if block.size > 0 {
			mixed = mixed || t.unit != 0 && (t.unit != block.unit || t.sig != block.sig)
			t.unit, t.sig = block.unit, block.sig
			shape.add(block.first, block.shape)
			kinds.add(block.kinds, block.size)
		}
	}
	if mixed {
		t.unit = t.size
	}
	if t.size > 0 && !c.overflow {
		t.first, t.shape = shape.finish(t.touched.length())
		t.kinds = kinds.finish()
	}
	return t.finish(&c, depth)
}

// cover widens an unfinished type's size and bounds to hold one more block.
// Once any block has explicit bounds, only explicit bounds count.
func (t *Type) cover(c *checked, block *Type) {
	switch {
	case t.vacant() || block.explicit && !t.explicit:
		t.bounds, t.explicit = block.bounds, block.explicit
	case block.explicit == t.explicit:
		t.bounds = t.bounds.union(block.bounds)
	}
	if block.size == 0 {
		return
	}
	if t.size == 0 {
		t.touched = block.touched
	}
	t.touched = t.touched.union(block.touched)
	t.size = c.add(t.size, block.size)
	t.align = max(t.align, block.align)
}

// finish pads t's extent to its alignment, unless its bounds are explicit, and
// checks it against the limits. Its deepest member has the given depth.
func (t *Type) finish(c *checked, depth int) (*Type, error) {
	t.depth = depth + 1
	if t.depth > MaxDepth {
		return nil, errs.New(errs.Arg, "the type is nested more than %d deep", MaxDepth)
	}
	if !t.explicit && t.size > 0 {
		t.bounds.hi = c.add(t.bounds.hi, -t.bounds.length()&(t.align-1))
	}
	c.measure(t.bounds)
	c.measure(t.touched)
	if c.overflow {
		return nil, errs.New(errs.Arg, "the type's size or bounds overflow int")
	}
	return t.seal("derived items"), nil
}
