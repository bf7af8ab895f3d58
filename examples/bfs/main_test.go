package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func TestAgreesWithTheSerialSearch(t *testing.T) {
	for g, want := range map[graph]string{
		{1, 3}:     `reached 1 of 1 vertices, the farthest at depth 0;`,
		{10, 0}:    `reached 1 of 10 vertices, the farthest at depth 0;`,
		{1000, 1}:  `reached \d+ of 1000 vertices`,
		{50000, 4}: `reached 4\d{4} of 50000 vertices`,
	} {
		for _, ranks := range []int{1, 2, 5} {
			var out strings.Builder
			mpitest.Run(t, ranks, func(world *mpi.Comm) error { return run(world, g, &out) })
			require.Regexp(t, "^"+want+".* the serial search agrees\n$", out.String())
		}
	}
}

func TestRefusesBadSizes(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		assert.ErrorContains(t, run(world, graph{0, 1}, io.Discard), "-vertices must be")
		assert.ErrorContains(t, run(world, graph{1, -1}, io.Discard), "-degree must be")
		return nil
	})
}
