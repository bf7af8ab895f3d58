package mpitest_test

import (
	"fmt"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

// A test of four ranks, each a goroutine.
func ExampleRun() {
	var t testing.TB = new(testing.B) // in a test: its own t
	mpitest.Run(t, 4, func(world *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
		if world.Rank() == 0 {
			fmt.Println("the sum is", sum)
		}
		return err
	})
	// Output: the sum is 6
}
