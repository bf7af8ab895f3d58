package observe

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/layout"
)

func TestRuns(t *testing.T) {
	mem := make([]byte, 12)
	b, err := layout.Strided(mem, layout.Byte, 3, 2, 5)
	require.NoError(t, err)
	require.Equal(t, []run{{0, 2}, {5, 7}, {10, 12}}, runs(&b))
	require.Equal(t, make([]byte, 12), mem)
}

func TestFootprintsOverlapExactlyWhenTheyShareAByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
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
