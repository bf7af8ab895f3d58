package main

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

const nearLine, farLine = 60, 240

// at returns just enough batches of one time, in the state that a line's time shows.
func at(line, ns float64) []batch { return slices.Repeat([]batch{{ns, line, line}}, enough) }

func both(nearNS, farNS float64) []batch {
	return slices.Concat(at(nearLine, nearNS), at(farLine, farNS))
}

func TestCompare(t *testing.T) {
	type ratios = []struct {
		state state
		ratio float64
	}
	moving := slices.Repeat([]batch{{1, nearLine, farLine}, {1, farLine, nearLine}}, 10)
	for name, c := range map[string]struct {
		samples samples
		want    ratios
	}{
		"the worse state comes first":           {samples{both(100, 400), both(50, 300)}, ratios{{far, 0.75}, {near, 0.5}}},
		"also when it is near":                  {samples{both(100, 400), both(50, 100)}, ratios{{near, 0.5}, {far, 0.25}}},
		"each state has its own best peer":      {samples{both(100, 400), both(125, 200), both(50, 150)}, ratios{{far, 0.75}, {near, 0.5}}},
		"luck with the cores is no win":         {samples{at(farLine, 400), slices.Concat(both(100, 500), at(nearLine, 100))}, ratios{{far, 1.25}}},
		"a batch in which the cores moved":      {samples{at(nearLine, 100), slices.Concat(moving, at(nearLine, 80))}, ratios{{near, 0.8}}},
		"too few batches make no state":         {samples{both(100, 400), both(50, 800)[:2*enough-1]}, ratios{{near, 0.5}}},
		"a close peer must have met the state":  {samples{both(100, 400), at(nearLine, 150), both(50, 300)}, ratios{{near, 0.5}}},
		"one far behind need not":               {samples{both(100, 400), at(nearLine, 151), both(50, 300)}, ratios{{far, 0.75}, {near, 0.5}}},
		"nor one that failed, or sat out":       {samples{{}, nil, at(farLine, 400), at(farLine, 100)}, ratios{{far, 0.25}}},
		"with no state in common, all together": {samples{at(farLine, 400), at(nearLine, 100)}, ratios{{anyState, 0.25}}},
		"and if the line was not timed":         {samples{at(0, 400), append(at(0, 100), at(0, 300)...)}, ratios{{anyState, 0.5}}},
		"nempi's failure is a loss":             {samples{both(100, 400), {}}, ratios{{anyState, failed}}},
	} {
		got := c.samples.compare(nearLine)
		require.Len(t, got, len(c.want), name)
		for i, want := range c.want {
			require.Equal(t, want.state, got[i].state, name)
			require.Equal(t, want.ratio, ratio(got[i].times), name)
		}
	}
}

func TestMedian(t *testing.T) {
	require.Equal(t, 2.0, median([]float64{90, 1, 2}))
	require.Equal(t, 2.5, median([]float64{90, 1, 3, 2}))
	require.True(t, math.IsNaN(median(nil)))
}

func TestBestLineIgnoresAFluke(t *testing.T) {
	lines := slices.Concat(slices.Repeat([]float64{farLine}, 97), []float64{nearLine, 5, nearLine})
	require.Equal(t, float64(nearLine), bestLine(lines))
	require.Zero(t, bestLine(nil))
}

func TestCommonState(t *testing.T) {
	require.Equal(t, far, commonState([]samples{{both(1, 2), at(farLine, 2)}}, nearLine))
	require.Equal(t, near, commonState([]samples{{both(1, 2), both(1, 2)}}, nearLine))
	require.Equal(t, anyState, commonState([]samples{{at(0, 1), {}}}, 0))
}
