// Command heat spreads heat over a square plate. Each rank owns a band of rows,
// and trades its edge rows with its neighbours before every step.
//
//	go run ./cmd/mpirun -n 4 ./examples/heat -o heat.png
package main

import (
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/nempi/nempi/mpi"
)

const maxSize = 8192 // rank 0 holds the whole plate at the end: 512 MiB

func main() {
	size := flag.Int("size", 256, "cells along each side of the plate")
	steps := flag.Int("steps", 30000, "time steps")
	output := flag.String("o", "", "write the plate to this PNG `file`")
	flag.Parse()

	mpi.Run(func(world *mpi.Comm) error {
		field, err := simulate(world, *size, *steps, os.Stdout)
		if err != nil || world.Rank() != 0 {
			return err
		}
		printMap(os.Stdout, field, *size)
		if *output == "" {
			return nil
		}
		return writePNG(*output, field, *size)
	})
}

// simulate returns the plate's temperatures, row by row, on rank 0.
func simulate(world *mpi.Comm, n, steps int, progress io.Writer) ([]float64, error) {
	if n < 1 || n > maxSize || steps < 0 {
		return nil, fmt.Errorf("-size must be 1 to %d and -steps at least 0; they are %d and %d", maxSize, n, steps)
	}

	// Ranks beyond the number of rows get none. A message to or from ProcNull
	// does nothing, so they and the ranks at the edges need no special case.
	rank, bands := world.Rank(), min(world.Size(), n)
	first, end := min(rank*n/bands, n), min((rank+1)*n/bands, n)
	up, down := mpi.ProcNull, mpi.ProcNull
	if rank > 0 && rank < bands {
		up = rank - 1
	}
	if rank+1 < bands {
		down = rank + 1
	}

	b := newBand(n, first, end)
	for step := 1; step <= steps; step++ {
		if _, err := mpi.Sendrecv(world, b.now[b.rows+1], down, 0, b.now[1], up, 0); err != nil {
			return nil, err
		}
		if _, err := mpi.Sendrecv(world, b.now[0], up, 0, b.now[b.rows], down, 0); err != nil {
			return nil, err
		}
		b.step()

		if step%max(steps/10, 1) == 0 {
			residual, err := mpi.AllreduceValue(world, b.change(), mpi.Max)
			if err != nil {
				return nil, err
			}
			if rank == 0 {
				fmt.Fprintf(progress, "step %6d of %d   residual %.3e\n", step, steps, residual)
			}
		}
	}

	field := b.cells()
	if rank != 0 {
		return nil, mpi.Send(world, field, 0, 1)
	}
	for from := 1; from < world.Size(); from++ {
		var err error
		if field, _, err = mpi.RecvAppend(world, field, from, 1); err != nil {
			return nil, err
		}
	}
	return field, nil
}
