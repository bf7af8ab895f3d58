package soak

import (
	"slices"

	"github.com/nempi/nempi/mpi"
)

// A reducer is an operation, and what it must do to one element.
type reducer[T comparable] struct {
	op    mpi.Op[T]
	model func(a, b T) T
}

// operations reduces with a predefined operation, and checks it element by element.
func (l *lane) operations() {
	type loc = mpi.Loc[uint8]
	switch l.rng.IntN(4) {
	case 0:
		reduceWith(l, func(w uint64, _ int) bool { return w%uint64(l.c.Size()+1) == 0 },
			reducer[bool]{mpi.Any, func(a, b bool) bool { return a || b }})
		reduceWith(l, func(w uint64, _ int) bool { return w%uint64(l.c.Size()+1) != 0 },
			reducer[bool]{mpi.All, func(a, b bool) bool { return a && b }})
	case 1:
		// Of equal values the lower rank's stays, and that is a.
		first := func(keep bool, a, b loc) loc {
			if keep {
				return a
			}
			return b
		}
		reduceWith(l, func(w uint64, rank int) loc { return loc{Value: uint8(w % 16), Index: rank} }, pick(l.rng,
			reducer[loc]{mpi.MinLoc[uint8], func(a, b loc) loc { return first(a.Value <= b.Value, a, b) }},
			reducer[loc]{mpi.MaxLoc[uint8], func(a, b loc) loc { return first(a.Value >= b.Value, a, b) }}))
	default:
		reduceWith(l, func(w uint64, _ int) int64 { return int64(w | 1) }, pick(l.rng,
			reducer[int64]{mpi.Prod[int64], func(a, b int64) int64 { return a * b }},
			reducer[int64]{mpi.Min[int64], func(a, b int64) int64 { return min(a, b) }},
			reducer[int64]{mpi.Max[int64], func(a, b int64) int64 { return max(a, b) }},
			reducer[int64]{mpi.And[int64], func(a, b int64) int64 { return a & b }},
			reducer[int64]{mpi.Or[int64], func(a, b int64) int64 { return a | b }}))
	}
}

// reduceWith runs an Allreduce of the elements that from makes of each rank's words.
func reduceWith[T comparable](l *lane, from func(word uint64, rank int) T, r reducer[T]) {
	n, me := l.size(maxSize/8/l.c.Size())/8, l.c.Rank()
	elements := func(data []byte, rank int) []T {
		s := make([]T, n)
		for i, w := range words(data) {
			s[i] = from(w, rank)
		}
		return s
	}
	want, got := elements(l.pattern(8*n, 0), 0), make([]T, n)
	for rank := 1; rank < l.c.Size(); rank++ {
		for i, b := range elements(l.pattern(8*n, rank), rank) {
			want[i] = r.model(want[i], b)
		}
	}
	check(mpi.Allreduce(l.c, got, placed(l, elements(l.outgoing(8*n, me), me)), r.op))
	if !slices.Equal(want, got) {
		at := 0
		for want[at] == got[at] {
			at++
		}
		must.Failf("a wrong reduction", "want %v, got %v; the results first differ at %d", want[at], got[at], at)
	}
}
