// Command heat spreads heat over a square plate. The ranks form a grid. Each owns
// a tile, and trades its edge rows and columns with its neighbours before every step.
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

	grid, err := world.Cart([]int{0, 0}, []bool{false, false})
	if err != nil {
		return nil, err
	}

	t, err := newTile(grid, n)
	if err != nil {
		return nil, err
	}
	for step := 1; step <= steps; step++ {
		if _, err := t.now.halo.Start().Wait(); err != nil {
			return nil, err
		}
		t.step()

		if step%max(steps/10, 1) == 0 {
			residual, err := mpi.AllreduceValue(grid.Comm, t.change(), mpi.Max)
			if err != nil {
				return nil, err
			}
			if grid.Rank() == 0 {
				fmt.Fprintf(progress, "step %6d of %d   residual %.3e\n", step, steps, residual)
			}
		}
	}

	field, err := collect(grid, t, n)
	if err != nil {
		return nil, err
	}
	return field, grid.Free()
}

// collect receives each tile straight into its place in rank 0's plate.
func collect(grid *mpi.Cart, t *tile, n int) (field []float64, err error) {
	requests := []mpi.Request{mpi.IsendView(grid.Comm, t.inside(), 0, 1)}
	if grid.Rank() == 0 {
		field = make([]float64, n*n)
		for from := range grid.Size() {
			a := areaOf(grid, from, n)
			place := mpi.Strided(field[min(a.top*n+a.left, n*n):], a.rows, a.cols, n)
			requests = append(requests, mpi.IrecvView(grid.Comm, place, from, 1))
		}
	}
	return field, mpi.WaitAll(requests...)
}
