package lmt

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/layout"
)

func TestCancelDoesNotWaitForASenderThatDiedInItsPiece(t *testing.T) {
	movers := newMovers(2, nil)
	movers[0].states[0].pid = math.MaxInt32 // above any system's limit
	dst := layout.Dense(make([]byte, MinDirect), layout.Byte)
	d, started := movers[1].Neighbour(0).StartSharedPull(&dst, layout.Buffer{}, dst.Size())
	require.True(t, started)
	d.word.Or(uint64(pushing))
	d.Cancel()
	require.False(t, claim(d.word.Load()).open())
}
