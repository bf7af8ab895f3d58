package layout

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/errs"
)

// randomIndices returns count indices from lo up to hi, which may repeat.
func randomIndices(seed uint64, count, lo, hi int) []int {
	random, indices := rand.New(rand.NewPCG(seed, 0)), make([]int, count)
	for i := range indices {
		indices[i] = lo + random.IntN(hi-lo)
	}
	return indices
}

func bytesType(size int) *Type { return elemOf(reflect.ArrayOf(size, reflect.TypeFor[byte]())) }

func TestPickedElementsOfEverySize(t *testing.T) {
	const length = 40
	for size := 1; size <= maxShortBlock+2; size++ {
		for _, count := range []int{1, 2, 53} {
			indices, mem := randomIndices(uint64(size), count, 3, length-2), noise(1, length*size)
			buf, err := Picked(mem, length, bytesType(size), indices)
			require.NoError(t, err)
			require.Equal(t, count, buf.Count())
			var offsets []int
			for _, index := range indices {
				offsets = append(offsets, index*size)
			}
			clear(indices) // the buffer has its own
			require.Equal(t, mem[slices.Min(offsets):slices.Max(offsets)+size], buf.Span())
			checkBlocks(t, buf, mem, offsets, size)
		}
	}
}

func TestPickedPiecesStartAndEndAtAnyByte(t *testing.T) {
	const length = 8
	indices := []int{5, 2, 6, 2, 3}
	for _, size := range []int{1, 3, 8, 24} {
		mem, incoming := noise(1, length*size), noise(2, len(indices)*size)
		buf, err := Picked(mem, length, bytesType(size), indices)
		require.NoError(t, err)
		for lo := range buf.Size() {
			for hi := lo; hi <= buf.Size(); hi++ {
				shadow := buf.Shadow()
				wantPacked, wantMem, packed := make([]byte, hi-lo), make([]byte, len(mem)), make([]byte, hi-lo)
				for at := lo; at < hi; at++ {
					place := indices[at/size]*size + at%size
					wantPacked[at-lo], wantMem[place] = mem[place], incoming[at]
				}
				buf.Pack(packed, lo)
				shadow.Unpack(incoming[lo:hi], lo)
				require.Equal(t, wantPacked, packed, "bytes %d to %d, elements of %d", lo, hi, size)
				require.Equal(t, wantMem[2*size:7*size], shadow.Span(), "bytes %d to %d, elements of %d", lo, hi, size)
			}
		}
	}
}

func TestPickedChecks(t *testing.T) {
	mem, elem := Bytes(make([]float64, 10)), For[float64]()
	for _, bad := range []int{-1, 10, math.MinInt, math.MaxInt, math.MaxInt/4 + 1} {
		_, err := Picked(mem, 10, elem, []int{9, 0, bad, 11})
		assert.ErrorIs(t, err, errs.Arg)
		assert.ErrorContains(t, err, fmt.Sprintf("index %d at position 2, but its slice has 10 elements", bad))
	}
	for _, c := range []struct {
		indices []int
		gaps    bool
	}{{nil, false}, {[]int{9}, false}, {[]int{3, 4, 5}, false}, {[]int{3, 5, 4, 6}, true}, {[]int{3, 3, 5}, true}} {
		buf, err := Picked(mem, 10, elem, c.indices)
		require.NoError(t, err)
		assert.Equal(t, c.gaps, buf.Gapped(), c.indices)
		assert.Equal(t, 8*len(c.indices), buf.Size())
	}
	buf, err := Picked(nil, 3, For[struct{}](), []int{2, 0})
	assert.NoError(t, err)
	assert.False(t, buf.Gapped())
	_, err = Picked(nil, 3, For[struct{}](), []int{3})
	assert.ErrorIs(t, err, errs.Arg)
}

// benchPicks is enough elements that they miss the nearer caches.
const benchPicks = 1_000_000

// BenchmarkPicked reports, as x-plain, the time of each step over that of the
// Go that a program would write instead.
func BenchmarkPicked(b *testing.B) {
	benchmarkPicked[byte](b)
	benchmarkPicked[float32](b)
	benchmarkPicked[float64](b)
	benchmarkPicked[[3]float32](b)
	benchmarkPicked[complex128](b)
	benchmarkPicked[[3]float64](b)
	benchmarkPicked[[5]float64](b)
	benchmarkPicked[[9]float64](b)
	indices, mem := randomIndices(1, benchPicks, 0, benchPicks), make([]byte, benchPicks)
	var kept []int
	compare(b, "make", func() { _, _ = Picked(mem, len(mem), Byte, indices) }, func() { kept = slices.Clone(indices) })
	_ = kept
}

func benchmarkPicked[T any](b *testing.B) {
	indices, all, packed := randomIndices(1, benchPicks, 0, benchPicks), make([]T, benchPicks), make([]T, benchPicks)
	copy(Bytes(all), noise(1, len(Bytes(all))))
	buf, err := Picked(Bytes(all), len(all), For[T](), indices)
	require.NoError(b, err)
	bySlots := func(move func([]byte, int)) func() {
		return func() {
			for at := 0; at < buf.Size(); at += benchSlot {
				move(Bytes(packed)[at:min(at+benchSlot, buf.Size())], at)
			}
		}
	}
	size := For[T]().Size()
	compare(b, fmt.Sprint("pack/size=", size), bySlots(buf.Pack), func() { gather(packed, all, indices) })
	compare(b, fmt.Sprint("unpack/size=", size), bySlots(buf.Unpack), func() { scatter(all, packed, indices) })
}

//go:noinline
func gather[T any](dst, src []T, indices []int) {
	for i, index := range indices {
		dst[i] = src[index]
	}
}

//go:noinline
func scatter[T any](dst, src []T, indices []int) {
	for i, index := range indices {
		dst[index] = src[i]
	}
}

// compare runs the two in turn, and reports their best times, which other work on the machine spoils least.
func compare(b *testing.B, name string, ours, plain func()) {
	b.Run(name, func(b *testing.B) {
		best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
		for b.Loop() {
			for i, f := range []func(){ours, plain} {
				start := time.Now()
				f()
				best[i] = min(best[i], time.Since(start))
			}
		}
		b.ReportMetric(float64(best[0]), "ns/op")
		b.ReportMetric(float64(best[0])/float64(best[1]), "x-plain")
	})
}
