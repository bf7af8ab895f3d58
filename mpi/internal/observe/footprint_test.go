package observe

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/seeded"
)

func TestRuns(t *testing.T) {
	mem := make([]byte, 12)
	b, err := layout.Strided(mem, layout.Byte, 3, 2, 5)
	require.NoError(t, err)
	require.Equal(t, []run{{0, 2}, {5, 7}, {10, 12}}, runs(&b))
	require.Equal(t, make([]byte, 12), mem)
}

func TestFootprintsOverlapExactlyWhenTheyShareAByte(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		mem, taken := make([]byte, 256), map[int]bool{}
		var s footprints
		for range 6 {
			draw := func(name string, lo, hi int) int { return rapid.IntRange(lo, hi).Draw(t, name) }
			start, count, block, stride := draw("start", 0, 100), draw("count", 1, 6), draw("block", 1, 3), draw("stride", 0, 20)
			buf, err := layout.Strided(mem[start:], layout.Byte, count, block, stride)
			require.NoError(t, err)
			at, shared := func(i int) int { return start + i/block*stride + i%block }, false
			for i := range count * block {
				shared = shared || taken[at(i)]
			}
			f, other := s.add(new(audit), &buf)
			if require.Equal(t, shared, other != nil); shared {
				s.remove(f)
				continue
			}
			for i := range count * block {
				taken[at(i)] = true
			}
		}
	})
}

func TestOverlappingFindsBuffersThatShareAByte(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		draw := func(name string, lo, hi int) int { return rapid.IntRange(lo, hi).Draw(t, name) }
		mem, bufs := make([]byte, 256), make([]layout.Buffer, draw("buffers", 0, 5))
		owners, sharing := map[int][]int{}, map[[2]int]bool{}
		for k := range bufs {
			start, count, block, stride := draw("start", 0, 100), draw("count", 0, 6), draw("block", 1, 3), draw("stride", 0, 20)
			var err error
			bufs[k], err = layout.Strided(mem[start:], layout.Byte, count, block, stride)
			require.NoError(t, err)
			for i := range count * block {
				at := start + i/block*stride + i%block
				for _, other := range owners[at] {
					if other != k {
						sharing[[2]int{other, k}] = true
					}
				}
				owners[at] = append(owners[at], k)
			}
		}
		i, j, found := Overlapping(bufs)
		require.Equal(t, len(sharing) > 0, found)
		require.Equal(t, found, sharing[[2]int{i, j}])
	})
}
