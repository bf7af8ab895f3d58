package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func TestCountsPrimes(t *testing.T) {
	// The last has a short final task with no primes in it.
	for limit, primes := range map[int]int{0: 0, 2: 0, 100: 25, 500_001: 41538} {
		for _, ranks := range []int{1, 2, 3, 7} {
			var out strings.Builder
			mpitest.Run(t, ranks, func(world *mpi.Comm) error { return run(world, limit, &out) })
			require.Contains(t, "\n"+out.String(), fmt.Sprintf("\n%d primes below %d\n", primes, limit), "on %d ranks", ranks)
		}
	}
}

func TestNegativeLimit(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		require.ErrorContains(t, run(world, -1, io.Discard), "-below must be at least 0")
		return nil
	})
}
