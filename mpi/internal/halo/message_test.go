package halo

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestShortEdgesShareAMessage(t *testing.T) {
	b, _ := bundleOver([]int{0, 8, joinBytes - 8, 1, joinBytes + 1, 0, 5})
	var got [][2]int
	for _, m := range messagesOf(b, 0) {
		got = append(got, [2]int{len(m.joined), m.op.Buf.Size()})
	}
	require.Equal(t, [][2]int{{3, joinBytes}, {0, 1}, {0, joinBytes + 1}, {2, 5}}, got)
}
