package window

import (
	"math"
	"math/bits"
	"reflect"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/kernel"
	"github.com/nempi/nempi/internal/layout"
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

const (
	// leastHeld is the fewest elements for which Accumulate takes the guard. Fewer
	// cost little by an atomic instruction each, and then hold up nobody.
	leastHeld = 8

	// heldPiece is how many bytes it combines at a time under the guard: about a microsecond's.
	heldPiece = 32 << 10

	// stretch is how many elements it combines by atomic instructions, when it cannot
	// get the guard, before it tries again. They take less time than guardSpins.
	stretch = 128
)

// Accumulate combines each number in src, of width bytes, with an element of a rank's part.
func (w *Window) Accumulate(src []byte, width int, class Class, op, rank, at int) error {
	const call = "Accumulate"
	if uint(op) > uint(Replace) {
		return w.explainAt(call, rank, errs.New(errs.Arg, "op %d is none of Add, Min, Max and Replace", op))
	}
	n := len(src) >> bits.TrailingZeros(uint(width))
	r := request{verb: verbAccumulate, op: Op(op), class: class, at: at * width}
	if p := w.near(rank); p != nil && p.holds(at, n) {
		src = p.window.tryAccumulate(p, &r, src)
		if len(src) == 0 {
			return w.endFast(call, rank)
		}
	}
	return w.reach(call, rank, at, n, func(s *state, p *part) error {
		if p.lane == nil {
			return s.accumulate(p, &r, src)
		}
		return s.writeInTurn(rank, r, src)
	})
}

// tryAccumulate applies r to a near part for as long as that needs no wait. It
// moves r on, and returns what is left of src.
func (s *state) tryAccumulate(p *part, r *request, src []byte) []byte {
	plain := len(src) >= leastHeld*p.width && !layout.Overlap(p.mem[r.at:][:len(src)], src)
	for len(src) > 0 {
		if plain && s.tryHold(p) {
			n := min(len(src), heldPiece)
			combineAll(p.mem[r.at:][:n], src[:n], p.width, r.class, r.op)
			s.unhold(p)
			r.at, src = r.at+n, src[n:]
		} else if !p.tryAtomically(func() { src = p.accumulateStretch(r, src) }) {
			break
		}
	}
	return src
}

// accumulate is tryAccumulate that waits.
func (s *state) accumulate(p *part, r *request, src []byte) (err error) {
	for src = s.tryAccumulate(p, r, src); len(src) > 0; src = s.tryAccumulate(p, r, src) {
		if err = s.atomically(p, func() { src = p.accumulateStretch(r, src) }); err != nil {
			break
		}
	}
	return err
}

// accumulateStretch is a step of tryAccumulate by atomic instructions, under an announcement.
func (p *part) accumulateStretch(r *request, src []byte) []byte {
	width, n := p.width, min(len(src), stretch*p.width)
	for i := 0; i < n; i += width {
		c, v := cellAt(p.mem[r.at+i:], width), cellAt(src[i:], width).peek()
		if r.op == Add && r.class != Float {
			c.add(v)
			continue
		}
		for old := c.load(); !c.compareAndSwap(old, combine(old, v, width, r.class, r.op)); {
			old = c.load()
		}
	}
	r.at += n
	return src[n:]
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

var (
	kernels = [...]kernel.Op{Add: kernel.Sum, Min: kernel.Min, Max: kernel.Max}
	kinds   = [...][9]reflect.Kind{ // by class and width
		Unsigned: {1: reflect.Uint8, 2: reflect.Uint16, 4: reflect.Uint32, 8: reflect.Uint64},
		Signed:   {1: reflect.Int8, 2: reflect.Int16, 4: reflect.Int32, 8: reflect.Int64},
		Float:    {4: reflect.Float32, 8: reflect.Float64},
	}
)

// combineAll is combine for every element, with plain accesses.
func combineAll(dst, src []byte, width int, class Class, op Op) {
	if op == Replace {
		copy(dst, src)
	} else if done := kernel.ApplyBytes(kernels[op], kinds[class][width], dst, src); done < len(dst) {
		combineRest(dst[done:], src[done:], width, class, op)
	}
}

// combineRest does what no kernel has. It has no table of functions, through which src would escape.
func combineRest(dst, src []byte, width int, class Class, op Op) {
	switch {
	case class == Unsigned:
		applyByWidth[uint8, uint16, uint32, uint64](dst, src, width, op)
	case class == Signed:
		applyByWidth[int8, int16, int32, int64](dst, src, width, op)
	case width == 4:
		applyAll[float32](dst, src, op)
	default:
		applyAll[float64](dst, src, op)
	}
}

// applyByWidth is applyAll for the type that has width bytes.
func applyByWidth[T1, T2, T4, T8 realNumber](dst, src []byte, width int, op Op) {
	switch width {
	case 1:
		applyAll[T1](dst, src, op)
	case 2:
		applyAll[T2](dst, src, op)
	case 4:
		applyAll[T4](dst, src, op)
	default:
		applyAll[T8](dst, src, op)
	}
}

type realNumber interface {
	uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | float32 | float64
}

func applyAll[T realNumber](dstBytes, srcBytes []byte, op Op) {
	dst, src := layout.Elements[T](dstBytes), layout.Elements[T](srcBytes)
	for i := range dst {
		dst[i] = apply(dst[i], src[i], op)
	}
}

func apply[T realNumber](a, b T, op Op) T {
	switch op {
	case Min:
		return min(a, b)
	case Max:
		return max(a, b)
	}
	return a + b
}
