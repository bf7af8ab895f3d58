// Command train fits a logistic regression to made-up data. Each rank takes a
// share of every batch. While one batch's gradient is being summed over the
// ranks, they compute the next, so each update arrives one step late.
//
//	go run ./cmd/mpirun -n 4 ./examples/train
package main

import (
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"

	"github.com/nempi/nempi/mpi"
)

const (
	features = 64
	batch    = 512 // samples in a step, over all ranks
	rate     = 1.0
)

func main() {
	steps := flag.Int("steps", 1000, "batches to train on")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error {
		_, err := train(world, *steps, os.Stdout)
		return err
	})
}

// train returns the weights, which are the same on every rank.
func train(world *mpi.Comm, steps int, progress io.Writer) ([]float64, error) {
	if steps < 1 {
		return nil, fmt.Errorf("-steps must be at least 1; it is %d", steps)
	}
	weights := make([]float64, features)
	// The last element counts the samples that the weights got right.
	inFlight, next := make([]float64, features+1), make([]float64, features+1)

	gradient(world, next, weights, 1)
	for step := 1; step <= steps; step++ {
		inFlight, next = next, inFlight
		sum := mpi.Iallreduce(world, inFlight, inFlight, mpi.Sum)
		if step < steps {
			gradient(world, next, weights, step+1)
		}
		if _, err := sum.Wait(); err != nil {
			return nil, err
		}
		for i := range weights {
			weights[i] -= rate * inFlight[i] / batch
		}
		if world.Rank() == 0 && step%max(steps/10, 1) == 0 {
			fmt.Fprintf(progress, "step %5d of %d   accuracy %.1f%%\n", step, steps, 100*inFlight[features]/batch)
		}
	}
	return weights, nil
}

// gradient sets dst to the gradient of the log loss over this rank's share of a batch.
func gradient(world *mpi.Comm, dst, weights []float64, step int) {
	clear(dst)
	for i := world.Rank(); i < batch; i += world.Size() {
		x, label := sample(step, i)
		score := 0.0
		for j, w := range weights {
			score += w * x[j]
		}
		miss := 1/(1+math.Exp(-score)) - label
		for j := range weights {
			dst[j] += miss * x[j]
		}
		if math.Abs(miss) < 0.5 {
			dst[features]++
		}
	}
}

// sample returns a point, and on which side of a fixed plane it lies: 0 or 1.
// It depends on its arguments alone, so any number of ranks sees the same data.
func sample(step, i int) (x [features]float64, label float64) {
	random := rand.New(rand.NewPCG(uint64(step), uint64(i)))
	side := 0.0
	for j := range x {
		x[j] = random.NormFloat64()
		side += float64(j%5-2) * x[j]
	}
	if side > 0 {
		label = 1
	}
	return x, label
}
