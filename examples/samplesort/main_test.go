package main

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func TestSorts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		count    func(rank int) int
		below    uint64
		balanced bool
	}{
		"distinct":   {func(int) int { return 5000 }, 1 << 63, true},
		"none":       {func(int) int { return 0 }, 1, false},
		"uneven":     {func(rank int) int { return rank % 3 * rank }, 100, false},
		"duplicates": {func(int) int { return 300 }, 2, false},
	} {
		for _, ranks := range []int{1, 2, 3, 7} {
			parts := make([][]uint64, ranks)
			for rank := range parts {
				for range c.count(rank) {
					parts[rank] = append(parts[rank], random.Uint64N(c.below))
				}
			}
			want := slices.Concat(parts...)
			slices.Sort(want)
			mpitest.Run(t, ranks, func(world *mpi.Comm) (err error) {
				parts[world.Rank()], err = sampleSort(world, parts[world.Rank()])
				return err
			})
			require.Equal(t, want, slices.Concat(parts...), "%s on %d ranks", name, ranks)
			for rank, part := range parts {
				if c.balanced {
					require.InEpsilon(t, c.count(rank), len(part), 0.1)
				}
			}
		}
	}
}

func TestReport(t *testing.T) {
	var out strings.Builder
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		assert.ErrorContains(t, run(world, -1, io.Discard), "-keys must be")
		return run(world, 100, &out)
	})
	require.Regexp(t, `^(rank \d holds \d+ keys, \w{16} to \w{16}\n){3}$`, out.String())
}
