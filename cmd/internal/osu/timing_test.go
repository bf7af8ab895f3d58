package osu

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The orders are those of the namesakes in version 7.4 of the OSU benchmarks:
// r is a round, | a barrier and c a reading of the clock.
func TestOrderOfRoundsBarriersAndClock(t *testing.T) {
	for want, benchmarks := range map[string][]Benchmark{
		"rrcrccrccrc":           {Latency, Bandwidth, BiBandwidth, Barrier},
		"||r||r||crc||crc||crc": {MessageRate},
		"|r|r|crc|crc|crc":      {Bcast, Allreduce, Allgather, Alltoall},
		"rrcrrrc":               {PutLatency, GetBandwidth, FetchAddLatency},
	} {
		for _, b := range benchmarks {
			var order string
			var now time.Duration
			event := func(letter string, takes time.Duration) func() error {
				return func() error {
					order += letter
					now += takes
					return nil
				}
			}
			spent, err := b.pace.run(loops{warmup: 2, timed: 3}, event("r", time.Second), event("|", time.Hour), func() time.Duration {
				order += "c"
				return now
			})
			require.NoError(t, err)
			require.Equal(t, want, order, b.name)
			require.Equal(t, 3*time.Second, spent, b.name)
		}
	}
}

func TestTimingStopsAtAnError(t *testing.T) {
	broken := errors.New("broken")
	fails, works := func() error { return broken }, func() error { return nil }
	clock := func() time.Duration { return 0 }
	_, err := Bcast.pace.run(loops{timed: 1}, fails, works, clock)
	require.ErrorIs(t, err, broken)
	_, err = Bcast.pace.run(loops{timed: 1}, works, fails, clock)
	require.ErrorIs(t, err, broken)
}
