package mpi_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
)

func TestBlocksAreThingsDealtInTurn(t *testing.T) {
	for n := range 20 {
		for parts := 1; parts < 24; parts++ {
			lengths := make([]int, parts)
			for thing := range n {
				lengths[thing%parts]++
			}
			next := 0
			for i, length := range lengths {
				lo, hi := mpi.Block(n, parts, i)
				require.Equal(t, [2]int{next, next + length}, [2]int{lo, hi}, "Block(%d, %d, %d)", n, parts, i)
				for ; next < hi; next++ {
					require.Equal(t, i, mpi.BlockOf(n, parts, next), "BlockOf(%d, %d, %d)", n, parts, next)
				}
			}
		}
	}
}

func TestBlocksDoNotOverflow(t *testing.T) {
	const n = math.MaxInt
	for _, parts := range []int{1, 2, 3, 1000, n / 2, n/2 + 1, n - 1, n} {
		for _, i := range []int{0, parts / 2, parts - 1} {
			lo, hi := mpi.Block(n, parts, i)
			require.Contains(t, []int{0, 1}, hi-lo-n/parts)
			require.Equal(t, i, mpi.BlockOf(n, parts, lo))
			require.Equal(t, i, mpi.BlockOf(n, parts, hi-1))
			require.Equal(t, i == parts-1, hi == n)
		}
	}
}

func TestBlocksOfBadArguments(t *testing.T) {
	for _, bad := range [][3]int{{-1, 2, 0}, {5, 0, 0}, {5, -2, 1}, {5, 2, -1}, {5, 2, 5}, {math.MinInt, -1, 0}} {
		lo, hi := mpi.Block(bad[0], bad[1], bad[2])
		require.Equal(t, [2]int{}, [2]int{lo, hi}, bad)
		require.Equal(t, mpi.Undefined, mpi.BlockOf(bad[0], bad[1], bad[2]), bad)
	}
}
