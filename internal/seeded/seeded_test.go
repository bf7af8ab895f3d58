package seeded

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestCasesRepeatAndBatchesDiffer(t *testing.T) {
	var drawn []uint64
	draw := func(t *rapid.T) { drawn = append(drawn, rapid.Uint64().Draw(t, "word")) }
	Check(t, draw)
	first := slices.Clone(drawn)

	drawn = nil
	require.True(t, CheckUntil(t, draw, func() bool { return len(drawn) > len(first) }))
	require.Equal(t, first, drawn[:len(first)])
	require.NotEqual(t, first, drawn[len(first):])

	require.False(t, CheckUntil(t, draw, func() bool { return false }))
	drawn = nil
	Check(t, draw)
	require.Equal(t, first, drawn)
}
