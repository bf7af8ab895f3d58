package window

import (
	"math"

	"github.com/nempi/nempi/internal/errs"
)

// An Op is how Accumulate combines an element with a value.
type Op uint8

// The Ops, in package rma's order.
const (
	Add Op = iota
	Min
	Max
	Replace
)

// A Class says, with its width, what an element's bits mean.
type Class uint8

// The classes.
const (
	Unsigned Class = iota
	Signed
	Float
)

// FetchAdd adds to an integer of width bytes, and returns its old bits.
func (w *Window) FetchAdd(width int, delta uint64, rank, at int) (old uint64, err error) {
	if p := w.near(rank); p != nil && p.holds(at, 1) {
		c := cellAt(p.from(at), width)
		if width == 8 { // add is too long to be inlined
			return c.addWide(delta), w.settled("FetchAdd", rank)
		}
		return c.add(delta), w.settled("FetchAdd", rank)
	}
	return w.fetch("FetchAdd", rank, at, request{verb: verbFetchAdd, a: delta})
}

// CompareAndSwap sets an integer of width bytes to next if it is old.
func (w *Window) CompareAndSwap(width int, old, next uint64, rank, at int) (bool, error) {
	if p := w.near(rank); p != nil && p.holds(at, 1) {
		return cellAt(p.from(at), width).compareAndSwap(old, next), w.settled("CompareAndSwap", rank)
	}
	swapped, err := w.fetch("CompareAndSwap", rank, at, request{verb: verbSwap, a: old, b: next})
	return swapped != 0, err
}

// fetch has a far rank apply r to one element.
func (w *Window) fetch(call string, rank, at int, r request) (value uint64, err error) {
	err = w.reach(call, rank, at, 1, func(s *state, p *part) (err error) {
		r.at = at * p.width
		value, err = s.call(rank, r, nil)
		return err
	})
	return value, err
}

// Accumulate combines each number in src, of width bytes, with an element of a rank's part.
func (w *Window) Accumulate(src []byte, width int, class Class, op, rank, at int) error {
	const call = "Accumulate"
	if uint(op) > uint(Replace) {
		return w.explainAt(call, rank, errs.New(errs.Arg, "op %d is none of Add, Min, Max and Replace", op))
	}
	n := len(src) / width
	if p := w.near(rank); p != nil && p.holds(at, n) {
		accumulate(p.from(at), src, width, class, Op(op))
		return w.settled(call, rank)
	}
	return w.writeFar(call, request{verb: verbAccumulate, op: Op(op), class: class}, src, n, rank, at)
}

func accumulate(dst, src []byte, width int, class Class, op Op) {
	for at := 0; at < len(src); at += width {
		c, v := cellAt(dst[at:], width), cellAt(src[at:], width).peek()
		if op == Add && class != Float {
			c.add(v)
			continue
		}
		for old := c.load(); !c.compareAndSwap(old, combine(old, v, width, class, op)); {
			old = c.load()
		}
	}
}

// combine applies op to the bits of two numbers.
func combine(a, b uint64, width int, class Class, op Op) uint64 {
	switch {
	case op == Replace:
		return b
	case class == Unsigned:
		return apply(a, b, op)
	case class == Signed:
		spare := 64 - 8*width
		return uint64(apply(int64(a<<spare), int64(b<<spare), op)) >> spare
	case width == 4:
		return uint64(math.Float32bits(apply(math.Float32frombits(uint32(a)), math.Float32frombits(uint32(b)), op)))
	}
	return math.Float64bits(apply(math.Float64frombits(a), math.Float64frombits(b), op))
}

func apply[T uint64 | int64 | float32 | float64](a, b T, op Op) T {
	switch op {
	case Min:
		return min(a, b)
	case Max:
		return max(a, b)
	}
	return a + b
}
