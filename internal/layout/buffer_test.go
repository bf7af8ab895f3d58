package layout

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/errs"
)

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

// checkBlocks holds a buffer over mem to a plain loop over its blocks' offsets.
func checkBlocks(t *testing.T, buf Buffer, mem []byte, offsets []int, block int) {
	t.Helper()
	incoming, wantMem := noise(2, buf.Size()), slices.Clone(mem)
	var wantPacked []byte
	for i, at := range offsets {
		wantPacked = append(wantPacked, mem[at:at+block]...)
		copy(wantMem[at:at+block], incoming[i*block:])
	}
	packed, cut := make([]byte, buf.Size()), buf.Size()/7
	buf.Pack(packed[cut:], cut)
	buf.Pack(packed[:cut], 0)
	require.True(t, bytes.Equal(wantPacked, packed), "Pack of %d blocks of %d", len(offsets), block)
	buf.Unpack(incoming[:cut], 0)
	buf.Unpack(incoming[cut:], cut)
	require.True(t, bytes.Equal(wantMem, mem), "Unpack of %d blocks of %d", len(offsets), block)
}

func checkStrided(t *testing.T, count, block, stride int) {
	t.Helper()
	offsets := make([]int, count)
	for i := range offsets {
		offsets[i] = i * stride
	}
	mem := noise(1, count*stride+block)
	buf, err := Strided(mem, Byte, count, block, stride)
	require.NoError(t, err)
	checkBlocks(t, buf, mem, offsets, block)
}

func TestStrided(t *testing.T) {
	for block := 1; block <= 70; block++ {
		for _, stride := range []int{0, block / 2, block, block + 1, 3 * block} {
			checkStrided(t, 1, block, stride)
			checkStrided(t, 41, block, stride)
		}
	}
	for _, block := range []int{4, 8, 48, 500, 3 * maxCopy / 2} {
		checkStrided(t, 3*maxCopy/block, block, block+4)
		checkStrided(t, 3*maxCopy/block, block, block)
	}
}

func TestManySmallItems(t *testing.T) {
	const count = 3000 // several tiles
	displs := []int{4, 0, 7}
	for _, extent := range []int{40, 12, -40} {
		origin := max(0, -extent*count)
		var offsets []int
		for i := range count {
			for _, d := range displs {
				offsets = append(offsets, origin+i*extent+4*d)
			}
		}
		item := must(Indexed([]int{1, 1, 1}, displs, InExtents, For[int32]()))
		item = must(Resized(0, extent, must(Indexed([]int{1}, []int{origin}, InBytes, item))))
		mem := noise(1, 41*count)
		buf, err := Typed(mem, count, item)
		require.NoError(t, err)
		assert.Equal(t, mem[slices.Min(offsets):slices.Max(offsets)+4], buf.Span())
		checkBlocks(t, buf, mem, offsets, 4)
	}
}

func TestStridedChecks(t *testing.T) {
	mem, elem := Bytes(make([]float64, 10)), For[float64]()
	for _, bad := range [][3]int{{-1, 1, 1}, {0, -1, 1}, {2, 1, -1}, {3, 3, 4}, {1, 11, 0}, {2, 1, 1 << 61}, {math.MaxInt, 2, 0}} {
		_, err := Strided(mem, elem, bad[0], bad[1], bad[2])
		assert.ErrorIs(t, err, errs.Arg, bad)
	}
	for args, contiguous := range map[[3]int]bool{{3, 2, 4}: false, {5, 2, 2}: true, {1, 10, 99}: true, {0, 99, 99}: true} {
		buf, err := Strided(mem, elem, args[0], args[1], args[2])
		require.NoError(t, err)
		_, ok := buf.Contiguous()
		assert.Equal(t, contiguous, ok, args)
		assert.Equal(t, 8*args[0]*args[1], buf.Size())
		assert.Panics(t, func() { buf.Pack(make([]byte, 1), buf.Size()) })
		assert.Panics(t, func() { buf.Unpack(make([]byte, 1), -1) })
	}
}

func TestShapesAreNormalised(t *testing.T) {
	f := For[float64]()
	for name, typ := range map[string]*Type{
		"vector":   must(Vector(6, 2, 4, InExtents, f)),
		"nested":   must(Vector(2, 1, 96, InBytes, must(Vector(3, 2, 4, InExtents, f)))),
		"subarray": must(Subarray([]int{2, 3, 4}, []int{2, 3, 2}, []int{0, 0, 1}, false, f)),
		"indexed":  must(Indexed([]int{1, 1, 2, 2, 0, 2, 2, 2}, []int{0, 1, 4, 8, 9, 12, 16, 20}, InExtents, f)),
	} {
		assert.Equal(t, blocks(6, 16, 32), typ.shape, name)
	}
}

func TestZeroBuffer(t *testing.T) {
	var buf Buffer
	mem, ok := buf.Contiguous()
	assert.True(t, ok && len(mem) == 0 && buf.Size() == 0 && buf.Accepts(sigFloat64, 8))
	assert.Same(t, Byte, buf.Item())
}

func TestOnlyTypedAcceptsPartOfAnItem(t *testing.T) {
	mem := Bytes(make([]pair, 4))
	dense := Dense(mem, For[pair]())
	typed, err := Typed(mem, 4, For[pair]())
	require.NoError(t, err)
	assert.False(t, dense.Accepts(sigFloat32, 4))
	assert.True(t, typed.Accepts(sigFloat32, 4))
	assert.False(t, typed.Accepts(sigFloat32, 8))
	assert.False(t, typed.Accepts(sigInt32, 4))
}

func TestBuffersAllocateNothing(t *testing.T) {
	fields := must(Struct([]int{1, 1}, []int{0, 16}, []*Type{For[float64](), For[int32]()}))
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		var mem [60]float64 // both would be allocated if they escaped
		var slot [100]byte
		strided, err1 := Strided(Bytes(mem[:]), For[float64](), 30, 1, 2)
		typed, err2 := Typed(BytesOf(&mem), 20, fields)
		strided.Pack(slot[:], 3)
		typed.Unpack(slot[:], 3)
		if err1 != nil || err2 != nil || !typed.Accepts(sigFloat64, 8) {
			t.Fail()
		}
	}))
}
