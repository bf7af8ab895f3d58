package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func TestRegionAllocatesNothingUnlessObserved(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		for _, c := range []*mpi.Comm{world, nil, {}} {
			require.Zero(t, testing.AllocsPerRun(100, func() { c.Region("solve")() }))
		}
		return nil
	})
}

func BenchmarkRegion(b *testing.B) {
	mpitest.Run(b, 1, func(c *mpi.Comm) error {
		b.ReportAllocs()
		for b.Loop() {
			c.Region("solve")()
		}
		return nil
	})
}
