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

func TestAgreesWithOneLoop(t *testing.T) {
	for _, c := range []struct{ ranks, frames, side int }{{2, 3, 1}, {3, 0, 100}, {5, 8, 300}} {
		lit, frame := 0, make([]byte, c.side*c.side)
		for number := range c.frames {
			draw(frame, c.side, number)
			for range c.ranks - 2 {
				blur(frame)
			}
			lit += countBright(frame)
		}
		var out strings.Builder
		mpitest.Run(t, c.ranks, func(world *mpi.Comm) error {
			err := run(world, c.frames, c.side, &out)
			if c.side*c.side > 64<<10 && world.Rank() < c.ranks-1 {
				assert.GreaterOrEqual(t, world.Stats().Given, int64(c.frames), "no frame is copied")
			}
			return err
		})
		require.Contains(t, out.String(), fmt.Sprintf("%d frames through %d stages: %d bright pixels, ", c.frames, c.ranks, lit))
	}
}

func TestRefusals(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		assert.ErrorContains(t, run(world, 1, 1, io.Discard), "at least 2 ranks")
		return nil
	})
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		assert.ErrorContains(t, run(world, -1, 1, io.Discard), "-frames must be")
		assert.ErrorContains(t, run(world, 1, maxSide+1, io.Discard), "-side 1 to")
		return nil
	})
}
