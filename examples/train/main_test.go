package main

import (
	"io"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func fit(t *testing.T, ranks int) []float64 {
	t.Helper()
	all := make([][]float64, ranks)
	var out strings.Builder
	mpitest.Run(t, ranks, func(world *mpi.Comm) (err error) {
		all[world.Rank()], err = train(world, 50, &out)
		return err
	})
	for _, weights := range all {
		require.Equal(t, all[0], weights, "the ranks' models have drifted apart")
	}
	require.Regexp(t, `step +50 of 50 +accuracy (9\d|100)\.\d%\n$`, out.String())
	return all[0]
}

func TestFindsThePlaneOnAnyRanks(t *testing.T) {
	want := fit(t, 1)
	var along, length, planeLength float64
	for j, w := range want {
		normal := float64(j%5 - 2)
		along, length, planeLength = along+w*normal, length+w*w, planeLength+normal*normal
	}
	require.Greater(t, along/math.Sqrt(length*planeLength), 0.99)

	for _, ranks := range []int{2, 3, 7} {
		require.InDeltaSlice(t, want, fit(t, ranks), 1e-9, "on %d ranks", ranks) // only the order of the sums differs
	}
}

func TestNoSteps(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		_, err := train(world, 0, io.Discard)
		assert.ErrorContains(t, err, "-steps must be")
		return nil
	})
}
