package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func TestAgreesWithTheSerialSolve(t *testing.T) {
	for _, rows := range []int{1, 5, 3000} {
		for _, ranks := range []int{1, 2, 3, 7} {
			var out strings.Builder
			mpitest.Run(t, ranks, func(world *mpi.Comm) error { return run(world, rows, uint64(ranks), &out) })
			require.Regexp(t, fmt.Sprintf(`^solved %d rows in \d\d? steps; the serial solve agrees\n$`, rows), out.String())
		}
	}
}

func TestRefusesBadSizes(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		assert.ErrorContains(t, run(world, 0, 1, io.Discard), "-rows must be")
		assert.ErrorContains(t, run(world, maxRows+1, 1, io.Discard), "-rows must be")
		return nil
	})
}
