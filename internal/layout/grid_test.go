package layout

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

func TestGridPacksAsItsBufferDoes(t *testing.T) {
	mem := make([]byte, 1<<16)
	for i := range mem {
		mem[i] = byte(i * 7 / 3)
	}
	grids := 0
	seeded.Check(t, func(t *rapid.T) {
		item := Byte
		for range rapid.IntRange(1, 4).Draw(t, "depth") {
			var err error
			item, err = Vector(rapid.IntRange(1, 3).Draw(t, "count"), rapid.IntRange(1, 2).Draw(t, "block"), rapid.IntRange(0, 4).Draw(t, "stride"), InExtents, item)
			require.NoError(t, err)
		}
		buf, err := Typed(mem, rapid.IntRange(1, 2).Draw(t, "items"), item)
		require.NoError(t, err)
		if !buf.Gapped() {
			return
		}
		grid, regular := buf.Grid()
		if !regular {
			return
		}
		grids++
		size, reach, valid := grid.Measure()
		require.True(t, valid)
		require.Equal(t, [2]int{buf.Size(), len(buf.Span())}, [2]int{size, reach})
		twin, want, got := grid.Over(buf.Span()), make([]byte, size), make([]byte, size)
		buf.Pack(want, 0)
		twin.Pack(got, 0)
		require.Equal(t, want, got)
	})
	require.Positive(t, grids)
}

func TestNoGridForALayoutWhoseOrderOfWritesMatters(t *testing.T) {
	overlapping, err := Strided(make([]byte, 100), Byte, 5, 4, 3)
	require.NoError(t, err)
	picked, err := Picked(make([]byte, 100), 100, Byte, []int{1, 3, 1})
	require.NoError(t, err)
	for _, buf := range []Buffer{overlapping, picked} {
		_, regular := buf.Grid()
		require.False(t, regular)
	}
}
