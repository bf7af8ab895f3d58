package mpi_test

import (
	"fmt"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/example"
)

// Rank 1 gets the very memory that rank 0 filled, and frees it.
func ExampleGive() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 0 {
			frame, err := mpi.Alloc[float32](world, 1<<20)
			if err != nil {
				return err
			}
			frame[7] = 1.5
			return mpi.Give(world, frame, 1, 0)
		}
		frame, _, err := mpi.Take[float32](world, 0, 0)
		if err != nil {
			return err
		}
		fmt.Println(len(frame), frame[7])
		return mpi.Release(world, frame)
	})
	// Output: 1048576 1.5
}
