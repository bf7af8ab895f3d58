package launch

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

func TestPeriodIsTheShortestRound(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		round := rapid.SliceOfN(rapid.IntRange(0, 2), 1, 8).Draw(t, "round")
		places := slices.Repeat(round, 24)[:rapid.IntRange(1, 24).Draw(t, "ranks")]
		want := 1
		for !slices.Equal(places[want:], places[:len(places)-want]) {
			want++
		}
		require.Equal(t, want, period(places))
	})
}
