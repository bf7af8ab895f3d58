package mpi_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/mpi"
)

// opGives tries op on a short slice, and on one long enough for a kernel and a tail.
// It compares text, in which NaN equals itself and -0 is not +0.
func opGives[T any](t *testing.T, op mpi.Op[T], dst, src, want []T) {
	t.Helper()
	for _, times := range []int{0, 1, 67} {
		got := slices.Repeat(dst, times)
		op(got, slices.Repeat(src, times))
		assert.Equal(t, fmt.Sprint(slices.Repeat(want, times)), fmt.Sprint(got))
	}
}

func TestOpValues(t *testing.T) {
	a, b := []int8{12, -3, 127}, []int8{10, 5, 1}
	opGives(t, mpi.Sum, a, b, []int8{22, 2, -128})
	opGives(t, mpi.Prod, a, b, []int8{120, -15, 127})
	opGives(t, mpi.Min, a, b, []int8{10, -3, 1})
	opGives(t, mpi.Max, a, b, []int8{12, 5, 127})
	opGives(t, mpi.And, a, b, []int8{8, 5, 1})
	opGives(t, mpi.Or, a, b, []int8{14, -3, 127})
	opGives(t, mpi.Xor, a, b, []int8{6, -8, 126})
	opGives(t, mpi.Sum, []complex64{1 + 2i}, []complex64{3 - 1i}, []complex64{4 + 1i})
	opGives(t, mpi.Prod, []complex128{1 + 2i}, []complex128{3 - 1i}, []complex128{5 + 5i})

	p, q := []bool{false, false, true, true}, []bool{false, true, false, true}
	opGives(t, mpi.All, p, q, []bool{false, false, false, true})
	opGives(t, mpi.Any, p, q, []bool{false, true, true, true})

	nan, inf, minusZero := math.NaN(), math.Inf(1), math.Copysign(0, -1)
	x, y := []float64{nan, 1, 0, minusZero, -inf}, []float64{1, nan, minusZero, 0, 2}
	opGives(t, mpi.Min, x, y, []float64{nan, nan, minusZero, minusZero, -inf})
	opGives(t, mpi.Max, x, y, []float64{nan, nan, 0, 0, 2})
}

func TestOpLocations(t *testing.T) {
	type locs = []mpi.Loc[float64]
	at := func(v float64, i int) mpi.Loc[float64] { return mpi.Loc[float64]{Value: v, Index: i} }
	nan, minusZero := math.NaN(), math.Copysign(0, -1)
	// Each is in order of preference, so of any two the earlier wins, on either side.
	for _, c := range []struct {
		op     mpi.Op[mpi.Loc[float64]]
		ranked locs
	}{
		{mpi.MinLoc[float64], locs{at(nan, 8), at(nan, 9), at(-1, 7), at(0, 2), at(minusZero, 3), at(5, 0), at(5, 1)}},
		{mpi.MaxLoc[float64], locs{at(nan, 8), at(nan, 9), at(5, 6), at(5, 7), at(minusZero, 2), at(0, 3), at(-1, 0)}},
	} {
		for i, better := range c.ranked {
			for _, worse := range c.ranked[i:] {
				opGives(t, c.op, locs{better, worse}, locs{worse, better}, locs{better, better})
			}
		}
	}
}

func benchmarkOp[T mpi.Real](b *testing.B, name string, op mpi.Op[T]) {
	for _, n := range []int{1, 31, 32, 1024, 1 << 20} {
		b.Run(fmt.Sprintf("%s/%T/%d", name, T(0), n), func(b *testing.B) {
			dst, src := slices.Repeat([]T{1}, n), slices.Repeat([]T{2}, n)
			for b.Loop() {
				op(dst, src)
			}
		})
	}
}

func BenchmarkOp(b *testing.B) {
	benchmarkOp(b, "Sum", mpi.Sum[float32])
	benchmarkOp(b, "Sum", mpi.Sum[float64])
	benchmarkOp(b, "Sum", mpi.Sum[int32])
	benchmarkOp(b, "Max", mpi.Max[float64])
	benchmarkOp(b, "Min", mpi.Min[uint64])
}
