package window

import (
	"math"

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
	r, n := request{verb: verbAccumulate, op: Op(op), class: class, at: at * width}, len(src)/width
	if p := w.near(rank); p != nil && p.holds(at, n) {
		if src = p.window.tryAccumulate(p, &r, src); len(src) == 0 {
			return w.settled(call, rank)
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

// combineAll is combine for every element, with plain accesses. It has no table of
// functions, through which src would escape.
func combineAll(dst, src []byte, width int, class Class, op Op) {
	type number struct {
		class Class
		width int
	}
	if op == Replace {
		copy(dst, src)
		return
	}
	switch (number{class, width}) {
	case number{Float, 8}:
		applyAll[float64](dst, src, op)
	case number{Float, 4}:
		applyAll[float32](dst, src, op)
	case number{Signed, 8}:
		applyAll[int64](dst, src, op)
	case number{Signed, 4}:
		applyAll[int32](dst, src, op)
	case number{Signed, 2}:
		applyAll[int16](dst, src, op)
	case number{Signed, 1}:
		applyAll[int8](dst, src, op)
	case number{Unsigned, 8}:
		applyAll[uint64](dst, src, op)
	case number{Unsigned, 4}:
		applyAll[uint32](dst, src, op)
	case number{Unsigned, 2}:
		applyAll[uint16](dst, src, op)
	case number{Unsigned, 1}:
		applyAll[uint8](dst, src, op)
	}
}

type realNumber interface {
	uint8 | uint16 | uint32 | uint64 | int8 | int16 | int32 | int64 | float32 | float64
}

var kernels = [...]kernel.Op{Add: kernel.Sum, Min: kernel.Min, Max: kernel.Max}

func applyAll[T realNumber](dstBytes, srcBytes []byte, op Op) {
	dst, src := layout.Elements[T](dstBytes), layout.Elements[T](srcBytes)
	for i := kernel.Apply(kernels[op], dst, src); i < len(dst); i++ {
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
