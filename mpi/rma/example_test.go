package rma_test

import (
	"context"
	"fmt"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/example"
	"github.com/nempi/nempi/mpi/rma"
)

// Each rank writes one element of rank 0's window.
func ExampleWindow_Put() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		w, err := rma.Allocate[int](world, world.Size())
		if err != nil {
			return err
		}
		if err := w.Put([]int{10 + world.Rank()}, 0, world.Rank()); err != nil {
			return err
		}
		if err := w.Fence(); err != nil {
			return err
		}
		if world.Rank() == 0 {
			fmt.Println(w.Local())
		}
		return w.Free()
	})
	// Output:
	// [10 11 12]
}

// The target learns that data has come, with no collective.
func ExampleWindow_PutNotify() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		w, err := rma.Allocate[byte](world, 5)
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			err = w.PutNotify([]byte("hello"), 1, 0, 1)
		} else if _, _, err = w.WaitNotify(context.Background()); err == nil {
			fmt.Println(string(w.Local()))
		}
		if err != nil {
			return err
		}
		return w.Free()
	})
	// Output:
	// hello
}

// A counter on rank 0 gives each rank a ticket of its own.
func ExampleFetchAdd() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		w, err := rma.Allocate[int64](world, 1)
		if err != nil {
			return err
		}
		ticket, err := rma.FetchAdd(w, 1, 0, 0)
		if err != nil {
			return err
		}
		fmt.Println("ticket", ticket)
		return w.Free()
	})
	// Unordered output:
	// ticket 0
	// ticket 1
	// ticket 2
}
