package lmt

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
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

func TestSharedCopyOnEitherSideOfBypassing(t *testing.T) {
	noise := make([]byte, bypassFrom+100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	movers := newMovers(2, nil)
	for _, size := range []int{bypassFrom - 1, bypassFrom, bypassFrom + 77} {
		mem := make([]byte, size+10)
		dst, src := layout.Dense(mem[5:][:size], layout.Byte), layout.Dense(noise[3:][:size], layout.Byte)
		pull, _ := movers[1].Neighbour(0).StartSharedPull(&dst, src, size)
		push := movers[0].Neighbour(1).StartSharedPush(dst, &src, size, pull.Ticket())
		for pull.Pull() && push.Push() {
		}
		_, whole := pull.End()
		require.True(t, whole)
		require.True(t, bytes.Equal(slices.Concat(make([]byte, 5), src.Span(), make([]byte, 5)), mem), "%d bytes", size)
	}
}
