package nemesis

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

// There are more senders than rings. Each moves to a ring and back with any number
// of packets on their way, and hears of a recall at any time, or never.
func TestOrderHoldsAsRingsChangeHands(t *testing.T) {
	const senders = inboxRings + 3
	handOvers := 0
	property := func(t *rapid.T) {
		shms, sent, got := newShms(senders+1), tags{}, tags{}
		holders := map[*ring]int{}
		send := func(from, n, packets int) {
			for i := 0; i < packets && trySend(shms[from], 0, n, int32(len(sent[from]))); i++ {
				sent[from] = append(sent[from], int32(len(sent[from])))
			}
			if w := shms[from].Writer(0); w != nil {
				if last := holders[w.ring]; last != 0 && last != from {
					require.True(t, shms[last].Writer(0) == nil || shms[last].Writer(0).ring != w.ring, "two senders hold one ring")
					handOvers++
				}
				holders[w.ring] = from
			}
		}
		sender := rapid.IntRange(1, senders)
		t.Repeat(map[string]func(*rapid.T){
			"all send": func(t *rapid.T) {
				n, packets := anyLength.Draw(t, "length"), rapid.IntRange(1, 2*claimEvery).Draw(t, "packets")
				for from := sender.Draw(t, "first sender"); from <= senders; from++ {
					send(from, n, packets)
					shms[0].Poll(got)
				}
			},
			"one is busy": func(t *rapid.T) {
				from := sender.Draw(t, "sender")
				for range rapid.IntRange(1, 20).Draw(t, "bursts") {
					shms[0].Poll(got)
					send(from, 40, smallCells)
				}
			},
			"senders poll": func(t *rapid.T) {
				for from := sender.Draw(t, "first sender"); from <= senders; from++ {
					shms[from].Poll(tags{})
				}
			},
			"poll": func(*rapid.T) { shms[0].Poll(got) },
		})
		for shms[0].Poll(got) {
		}
		require.Equal(t, sent, got)
	}
	// Few random cases get as far as a hand-over, so cases are drawn until some have.
	require.True(t, seeded.CheckUntil(t, property, func() bool { return handOvers > 0 }), "no ring has changed hands")
}

func TestSixNeighboursGetRingsAfterAnAllToAll(t *testing.T) {
	const size = 64
	shms := newShms(size)
	exchange := func(distances ...int) {
		for _, by := range distances {
			for from, s := range shms {
				require.True(t, trySend(s, (from+by)%size, 8, 0))
			}
			for _, s := range shms {
				s.Poll(tags{})
			}
		}
	}
	for range 2 * claimEvery {
		for by := 1; by < size; by++ {
			exchange(by)
		}
	}
	for _, s := range shms {
		require.EqualValues(t, allRings, s.inbox.ringsTaken.Load())
	}
	neighbours := []int{1, size - 1, 4, size - 4, 16, size - 16}
	for range 2 * reviewEvery {
		exchange(neighbours...)
	}
	for from, s := range shms {
		for _, by := range neighbours {
			require.NotNil(t, s.Writer((from+by)%size), "rank %d has no ring to the rank %d after it", from, by)
		}
	}
}
