// Command heat times the solver of examples/heat, of whose tile.go this folder has a copy: `heat SIZE STEPS`.
// It prints the nanoseconds in all and in communication, in the form that ../loops does, then
// the grid's shape and a digest of the field.
// ../c/heat.c is its twin: change both or neither.
package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/nempi/nempi/mpi"
)

func main() {
	mpi.Run(func(world *mpi.Comm) error {
		var n, steps int
		if _, err := fmt.Sscan(strings.Join(os.Args[1:], " "), &n, &steps); err != nil || n < world.Size() {
			return errors.New("usage: heat SIZE STEPS, with SIZE at least the number of ranks")
		}
		grid, err := world.Cart([]int{0, 0}, []bool{false, false})
		if err != nil {
			return err
		}
		t, err := newTile(grid, n)
		if err != nil {
			return err
		}
		if err := solve(grid, t, steps); err != nil {
			return err
		}
		return errors.Join(printDigest(grid, t, n), grid.Free())
	})
}

// solve prints rank 0's time for all steps, and the ranks' mean time inside MPI calls, waiting included.
func solve(grid *mpi.Cart, t *tile, steps int) error {
	if err := grid.Barrier(); err != nil {
		return err
	}
	var talking time.Duration
	start := time.Now()
	for step := 1; step <= steps; step++ {
		talking -= time.Since(start)
		if _, err := t.now.halo.Start().Wait(); err != nil {
			return err
		}
		talking += time.Since(start)
		t.step()
		if step%max(steps/10, 1) != 0 {
			continue
		}
		change := t.change()
		talking -= time.Since(start)
		if _, err := mpi.AllreduceValue(grid.Comm, change, mpi.Max); err != nil {
			return err
		}
		talking += time.Since(start)
	}
	total := time.Since(start)
	sum, err := mpi.AllreduceValue(grid.Comm, float64(talking), mpi.Sum)
	if err == nil && grid.Rank() == 0 {
		fmt.Printf("ns 0 %d 0 0\nns 1 %.0f 0 0\n", total.Nanoseconds(), sum/float64(grid.Size()))
	}
	return err
}

// printDigest gathers the plate and hashes its bits, a cell at a time, in the manner of FNV-1a.
func printDigest(grid *mpi.Cart, t *tile, n int) error {
	sent := mpi.IsendView(grid.Comm, t.inside(), 0, 1)
	if grid.Rank() == 0 {
		field := make([]float64, n*n)
		for from := range grid.Size() {
			a := areaOf(grid, from, n)
			if _, err := mpi.RecvView(grid.Comm, mpi.Strided(field[a.top*n+a.left:], a.rows, a.cols, n), from, 1); err != nil {
				return err
			}
		}
		digest := uint64(0xcbf29ce484222325)
		for _, degrees := range field {
			digest = (digest ^ math.Float64bits(degrees)) * 0x100000001b3
		}
		fmt.Printf("field %dx%d %016x\n", grid.Dims()[0], grid.Dims()[1], digest)
	}
	return mpi.WaitAll(sent)
}
