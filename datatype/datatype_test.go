package datatype

import (
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func errOf(_ *Type, err error) error { return err }

func TestBadArguments(t *testing.T) {
	const huge = math.MaxInt
	one, wide := []int{1}, Must(Resized(0, huge/2+1, Byte))
	for _, c := range []struct {
		err  error
		says string
	}{
		{errOf(Contiguous(-1, Byte)), "datatype: Contiguous: count -1 is negative"},
		{errOf(Vector(0, -2, 1, Byte)), "block length -2"},
		{errOf(Indexed([]int{1, -3}, []int{0, 1}, Byte)), "block 1 has the negative length -3"},
		{errOf(HIndexed(one, nil, Byte)), "1 block lengths, but 0 displacements"},
		{errOf(Struct(one, one, nil)), "equally many"},
		{errOf(Struct([]int{0}, one, []*Type{nil})), "member 0: the datatype is nil"},
		{errOf(Indexed(nil, nil, nil)), "nil"},
		{errOf(HVector(1, 1, 1, nil)), "nil"},
		{errOf(Resized(0, 1, new(Type))), "zero Type"},
		{errOf(Subarray(one, one, []int{0}, RowMajor, nil)), "nil"},
		{errOf(Subarray(nil, nil, nil, RowMajor, Byte)), "at least one"},
		{errOf(Subarray(one, one, nil, RowMajor, Byte)), "equally many"},
		{errOf(Subarray(one, one, one, RowMajor, Byte)), "dimension 0"},
		{errOf(Subarray(one, one, []int{-1}, RowMajor, Byte)), "dimension 0"},
		{errOf(Subarray(one, []int{huge}, []int{huge}, RowMajor, Byte)), "dimension 0"},
		{errOf(Subarray(one, one, []int{0}, Order(2), Byte)), "order 2"},
		{errOf(Subarray([]int{1 << 32, 1 << 32}, []int{1, 1}, []int{0, 0}, ColumnMajor, Byte)), "overflow"},
		{errOf(Contiguous(1<<60, Float64)), "overflow"},
		{errOf(Contiguous(2, wide)), "overflow"},
		{errOf(Vector(1<<32, 1<<32, 0, Byte)), "overflow"},
		{errOf(Vector(2, 1, 1<<61, Float64)), "overflow"},
		{errOf(HVector(2, 1, math.MinInt, Byte)), "overflow"},
		{errOf(HVector(2, 1, huge-8, Float64)), "overflow"}, // only the padding does
		{errOf(Indexed(one, []int{2}, wide)), "overflow"},
		{errOf(HIndexed(one, []int{huge}, Byte)), "overflow"},
		{errOf(HIndexed([]int{1, 1}, []int{-huge, huge - 1}, Byte)), "overflow"},
		{errOf(HIndexed([]int{huge, huge, 2}, []int{0, 0, 0}, Byte)), "overflow"},
		{errOf(Resized(huge, 1, Byte)), "overflow"},
	} {
		assert.ErrorIs(t, c.err, ErrArg, c.says)
		assert.ErrorContains(t, c.err, c.says)
	}
	assert.Panics(t, func() { Must(Contiguous(-1, Byte)) })

	for _, bad := range []*Type{nil, {}} {
		lb, extent := bad.Bounds()
		trueLB, trueExtent := bad.TrueBounds()
		assert.Equal(t, [5]int{}, [5]int{bad.Size(), lb, extent, trueLB, trueExtent})
		_, err := Pack(nil, []byte{}, 0, bad)
		assert.ErrorIs(t, err, ErrArg)
	}
	for _, count := range []int{-1, 3, 1 << 61, huge} {
		_, err := Unpack(make([]float64, 2), make([]byte, 99), count, Float64)
		assert.ErrorIs(t, err, ErrArg, count)
	}
	_, err := Unpack(make([]*int, 1), make([]byte, 8), 1, Int64)
	assert.ErrorIs(t, err, ErrPointerType)
	assert.ErrorIs(t, errOf(Of[string]()), ErrPointerType)
}

func TestBounds(t *testing.T) {
	backwards, empty := Must(Resized(0, -8, Float64)), Must(Contiguous(0, Float64))
	for name, c := range map[string]struct {
		t                *Type
		size, lb, extent int
	}{
		"padded":           {Must(Struct([]int{1, 1}, []int{0, 8}, []*Type{Float64, Int8})), 9, 0, 16},
		"complex aligns":   {Must(Struct([]int{1, 1}, []int{0, 8}, []*Type{Complex64, Int8})), 9, 0, 12},
		"explicit wins":    {Must(Struct([]int{1, 1}, []int{0, 8}, []*Type{Float64, Must(Resized(1, 2, Int8))})), 9, 9, 2},
		"empty block":      {Must(Struct([]int{0, 1}, []int{-64, 3}, []*Type{Float64, Int8})), 1, 3, 1},
		"empty member":     {Must(Struct([]int{5, 1}, []int{-64, 3}, []*Type{empty, Int8})), 1, 3, 1},
		"empty, resized":   {Must(Contiguous(3, Must(Resized(1, 4, empty)))), 0, 1, 12},
		"no members":       {Must(Struct(nil, nil, nil)), 0, 0, 0},
		"negative extent":  {Must(Contiguous(3, backwards)), 24, -16, 8},
		"unused stride":    {Must(Vector(1, 2, math.MaxInt, Float64)), 16, 0, 16},
		"many of nothing":  {Must(Vector(math.MaxInt, math.MaxInt, 1, empty)), 0, 0, 0},
		"largest possible": {Must(Contiguous(math.MaxInt, Byte)), math.MaxInt, 0, math.MaxInt},
	} {
		lb, extent := c.t.Bounds()
		assert.Equal(t, []int{c.size, c.lb, c.extent}, []int{c.t.Size(), lb, extent}, name)
	}
}

func TestNestingLimit(t *testing.T) {
	const limit = 1000
	nested, mem, want := Byte, make([]byte, 2*limit+1), []byte{0}
	for i := 1; i <= limit; i++ {
		nested = Must(Struct([]int{1, 1}, []int{0, 2 * i}, []*Type{nested, Int8}))
		mem[2*i], want = byte(i), append(want, byte(i))
	}
	packed := make([]byte, limit+1)
	_, err := Pack(packed, mem, 1, nested)
	require.NoError(t, err)
	assert.Equal(t, want, packed)

	_, err = Contiguous(1, nested)
	assert.ErrorIs(t, err, ErrArg)
	assert.ErrorContains(t, err, "1000")
}

func TestHugeTypesAreSmall(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	column := Must(Vector(1<<30, 1, 2, Float64))
	array := Must(Of[[1 << 30]struct {
		A int8
		B float64
	}]())
	doubled := Int8
	for range 50 {
		_, extent := doubled.Bounds()
		doubled = Must(Struct([]int{1, 1, 1}, []int{0, extent + 1, extent + 3}, []*Type{doubled, Bool, doubled}))
	}
	runtime.ReadMemStats(&after)
	assert.Equal(t, []int{8 << 30, 16 << 30, 1<<51 - 1}, []int{column.Size(), array.Size(), doubled.Size()})
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

func TestPackInPlace(t *testing.T) {
	reversed := Must(Indexed([]int{1, 1, 1, 1}, []int{3, 2, 1, 0}, Byte))
	mem := []byte{1, 2, 3, 4}
	_, err := Pack(mem, mem, 1, reversed)
	require.NoError(t, err)
	assert.Equal(t, []byte{4, 3, 2, 1}, mem)
	_, err = Unpack(mem, mem, 1, reversed)
	require.NoError(t, err)
	assert.True(t, slices.IsSorted(mem))
}

func TestPackAllocatesNothing(t *testing.T) {
	column := Must(Vector(4, 1, 2, Float64))
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		var matrix [8]float64
		var packed [32]byte
		_, packErr := Pack(packed[:], matrix[:], 1, column)
		if _, err := Unpack(matrix[:], packed[:], 1, column); err != nil || packErr != nil {
			t.Fail()
		}
	}))
}
