// Command heat spreads heat over a square plate. The ranks form a grid. Each owns
// a tile, and trades its edge rows and columns with its neighbours before every step.
//
//	go run ./cmd/mpirun -n 4 ./examples/heat -o heat.png
//
// At Ctrl-C or SIGTERM it saves a checkpoint, and prints its name. With -checkpoint it
// goes on from that file, if there is one, on any number of ranks.
//
//	go run ./cmd/mpirun -grace 30s -n 4 ./examples/heat -size 2000 -checkpoint plate
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/nempi/nempi/mpi"
)

const (
	maxSize = 8192 // rank 0 holds the whole plate at the end: 512 MiB

	// The ranks vote on stopping every few milliseconds: seldom enough to cost little,
	// and often enough that Ctrl-C seems to act at once.
	cellsBetweenVotes, maxStepsBetweenVotes = 1 << 22, 100
)

type options struct {
	size, steps int
	checkpoint  string
}

func main() {
	var o options
	flag.IntVar(&o.size, "size", 256, "cells along each side of the plate")
	flag.IntVar(&o.steps, "steps", 30000, "time steps")
	flag.StringVar(&o.checkpoint, "checkpoint", "", "go on from this `file` if it exists, and save to it at a signal")
	output := flag.String("o", "", "write the plate to this PNG `file`")
	flag.Parse()

	mpi.RunContext(func(ctx context.Context, world *mpi.Comm) error {
		field, err := simulate(ctx, world, o, os.Stdout)
		if err != nil || field == nil {
			return err
		}
		printMap(os.Stdout, field, o.size)
		if *output == "" {
			return nil
		}
		return writePNG(*output, field, o.size)
	})
}

// simulate returns the plate's temperatures, row by row, on rank 0. If ctx
// ends first on any rank, it saves a checkpoint instead, and returns nil.
func simulate(ctx context.Context, world *mpi.Comm, o options, progress io.Writer) ([]float64, error) {
	n, steps := o.size, o.steps
	if n < 1 || n > maxSize || steps < 0 {
		return nil, fmt.Errorf("-size must be 1 to %d and -steps at least 0; they are %d and %d", maxSize, n, steps)
	}
	if world.Rank() != 0 {
		progress = io.Discard
	}

	grid, err := world.Cart([]int{0, 0}, []bool{false, false})
	if err != nil {
		return nil, err
	}
	t, err := newTile(grid, n)
	if err != nil {
		return nil, err
	}

	done := 0
	if o.checkpoint != "" {
		if done, err = load(grid.Comm, o.checkpoint, t, n); err != nil {
			return nil, err
		}
	}
	if done > steps {
		return nil, fmt.Errorf("checkpoint %q is at step %d, which is past -steps %d", o.checkpoint, done, steps)
	} else if done > 0 {
		fmt.Fprintf(progress, "going on from step %d, in %q\n", done, o.checkpoint)
	}

	if done, err = advance(ctx, grid.Comm, t, o, done, progress); err != nil {
		return nil, err
	}
	if done < steps {
		path := cmp.Or(o.checkpoint, fmt.Sprintf("heat-%d-%d.checkpoint", n, done))
		if err := save(grid.Comm, path, t, n, done); err != nil {
			return nil, err
		}
		fmt.Fprintf(progress, "stopped after step %d; to go on, run with -checkpoint %q\n", done, path)
		return nil, grid.Free()
	}

	field, err := collect(grid, t, n)
	if err != nil {
		return nil, err
	}
	return field, grid.Free()
}

// advance takes the steps after done, and returns the last that it took, which is the same on every rank.
func advance(ctx context.Context, c *mpi.Comm, t *tile, o options, done int, progress io.Writer) (int, error) {
	stepsBetweenVotes := min(max(cellsBetweenVotes/(o.size*o.size), 1), maxStepsBetweenVotes)
	for step := done + 1; step <= o.steps; step++ {
		if _, err := t.now.halo.Start().Wait(); err != nil {
			return 0, err
		}
		t.step()

		if step%max(o.steps/10, 1) == 0 {
			residual, err := mpi.AllreduceValue(c, t.change(), mpi.Max)
			if err != nil {
				return 0, err
			}
			fmt.Fprintf(progress, "step %6d of %d   residual %.3e\n", step, o.steps, residual)
		}

		// A signal reaches the ranks at different steps, so they vote, and all stop at one.
		if step%stepsBetweenVotes == 0 {
			if stop, err := mpi.AllreduceValue(c, ctx.Err() != nil, mpi.Any); err != nil || stop {
				return step, err
			}
		}
	}
	return o.steps, nil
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
