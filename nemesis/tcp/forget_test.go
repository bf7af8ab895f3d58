package tcp

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALinkGoesOnWithoutADeadPeer(t *testing.T) {
	for name, connected := range map[string]bool{"connected": true, "never connected": false} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t, 3, "")
			survivor, lost := j.links[0], make(chan int, 2)
			survivor.config.PeerLost = func(rank int, _ error) { lost <- rank }
			if connected {
				j.greet(t, false)
			}
			j.links[1].Stop()
			var in inbox
			put(survivor, 1, "anybody there?")
			survivor.Sync()
			for len(lost) == 0 {
				survivor.Poll(&in)
			}
			require.Equal(t, 1, <-lost)

			survivor.Forget(1)
			put(survivor, 1, "still there?")
			require.True(t, survivor.Synced())
			require.True(t, survivor.Drain())

			put(j.links[2], 0, "hello")
			for !j.links[2].Drain() {
				survivor.Poll(&in)
			}
			await(survivor, &in, func() bool { return string(in.got[0]) == "hello" })
			require.Empty(t, lost)
			require.Empty(t, j.losses)
		})
	}
}
