package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/core"
	"github.com/nempi/nempi/mpi"
)

func launch(ranks, limit int) (string, error) {
	var out strings.Builder
	err := core.Local{Size: ranks}.Run(func(c *core.Comm) error { return run((*mpi.Comm)(c), limit, &out) })
	return "\n" + out.String(), err
}

func TestCountsPrimes(t *testing.T) {
	// The last has a short final task with no primes in it.
	for limit, primes := range map[int]int{0: 0, 2: 0, 100: 25, 500_001: 41538} {
		for _, ranks := range []int{1, 2, 3, 7} {
			out, err := launch(ranks, limit)
			require.NoError(t, err)
			require.Contains(t, out, fmt.Sprintf("\n%d primes below %d\n", primes, limit), "on %d ranks", ranks)
		}
	}
}

func TestNegativeLimit(t *testing.T) {
	_, err := launch(3, -1)
	require.ErrorContains(t, err, "-below must be at least 0")
}
