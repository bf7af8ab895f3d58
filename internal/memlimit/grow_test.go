package memlimit

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/errs"
)

func TestGrowRefusesWhatNoHostHas(t *testing.T) {
	for _, n := range []int{1 << 50, math.MaxInt / 8, math.MaxInt} {
		for _, s := range [][]int64{nil, {7}} {
			grown, err := Grow(s, n)
			require.ErrorIs(t, err, errs.Truncated, "%d more than %d", n, len(s))
			require.Equal(t, s, grown)
		}
	}
}
