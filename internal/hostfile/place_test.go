package hostfile

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPlace(t *testing.T) {
	l, err := parseList("a:2,b slots=1 max_slots=2")
	require.NoError(t, err)
	all := []int{0, 0, 1, 0, 0, 1, 0, 0}
	for n := 1; n <= len(all); n++ {
		_, places, err := Policy{}.Place(l, []Share{{Ranks: n}})
		require.NoError(t, err)
		require.Equal(t, all[:n], places)
	}
	_, _, err = Policy{}.Place(l, []Share{{Ranks: 9}})
	require.EqualError(t, err, "cannot run 9 ranks: b takes at most 2")
}
