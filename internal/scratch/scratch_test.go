package scratch

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

func TestBlocksHaveTheirLengthAndShareNoMemory(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		lengths := rapid.SliceOfN(rapid.IntRange(0, 5000), 1, 50).Draw(t, "lengths")
		var blocks []*Block
		for i, n := range lengths {
			blocks = append(blocks, Get(n))
			copy(blocks[i].Bytes, bytes.Repeat([]byte{byte(i)}, n))
		}
		for i, b := range blocks {
			require.Equal(t, bytes.Repeat([]byte{byte(i)}, lengths[i]), b.Bytes)
			b.Put()
		}
	})
}

func TestWarmBlocksAreReused(t *testing.T) {
	for _, n := range []int{0, 1, 64, 65, 129, 4097} {
		// The average is rounded down, which hides the few that the race detector's pools drop.
		require.Zero(t, testing.AllocsPerRun(1000, func() { Get(n).Put() }), "%d bytes", n)
	}
}

func TestLongBlocksAreNotDoubled(t *testing.T) {
	const n = 1<<20 + 1
	require.Less(t, cap(Get(n).Bytes), n+1<<minLog)
}
