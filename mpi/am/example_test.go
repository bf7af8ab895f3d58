package am_test

import (
	"fmt"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/mpi/internal/example"
)

// Every rank runs a handler on rank 0. Close returns once all have run.
func ExampleOpen() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		e, err := am.Open(world, map[string]am.Handler{
			"greet": func(_ *am.Endpoint, m am.Message) { fmt.Printf("%s from %d\n", m.Payload, m.Source) },
		})
		if err != nil {
			return err
		}
		if err := e.Send(0, "greet", nil, []byte("hello")); err != nil {
			return err
		}
		return e.Close()
	})
	// Unordered output:
	// hello from 0
	// hello from 1
	// hello from 2
}
