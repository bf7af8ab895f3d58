// Command cg solves a sparse linear system by conjugate gradients, and checks the
// answer against a serial solve. The rows are scattered unevenly over the ranks, so
// a rank first finds out who needs which of its elements (matrix.go).
//
//	go run ./cmd/mpirun -n 4 ./examples/cg -rows 100000
package main

import (
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"

	"github.com/nempi/nempi/mpi"
)

const (
	maxRows = 1 << 22 // every rank generates the whole system, in about 1 GiB at most

	// No eigenvalue is below 1, so no element of x is wrong by more than the residual's length.
	tolerance = 1e-9
	// maxError leaves room for rounding, and for the serial solve's own error.
	maxError = 10 * tolerance
	// maxSteps is several times what these matrices need.
	maxSteps = 500
)

func main() {
	rows := flag.Int("rows", 100_000, "rows of the matrix")
	seed := flag.Uint64("seed", 1, "seed of the matrix, and of who owns its rows")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error { return run(world, *rows, *seed, os.Stdout) })
}

func run(world *mpi.Comm, rows int, seed uint64, out io.Writer) error {
	if rows < 1 || rows > maxRows {
		return fmt.Errorf("-rows must be 1 to %d; it is %d", maxRows, rows)
	}
	s := generate(rows, world.Size(), seed)
	a, err := distribute(world, s)
	if err != nil {
		return err
	}
	b := make([]float64, len(a.rows))
	for i, row := range a.rows {
		b[i] = s.b[row]
	}
	x, steps, err := solve(world, a, b)
	if err != nil {
		return err
	}

	want, worst := s.solveSerially(), 0.0
	for i, row := range a.rows {
		worst = max(worst, math.Abs(x[i]-want[row]))
	}
	if worst, err = mpi.AllreduceValue(world, worst, mpi.Max); err != nil || world.Rank() != 0 {
		return err
	}
	if worst > maxError || math.IsNaN(worst) {
		return fmt.Errorf("the answer differs from the serial one by %g", worst)
	}
	fmt.Fprintf(out, "solved %d rows in %d steps; the serial solve agrees\n", rows, steps)
	return nil
}

// solve returns this rank's elements of the x for which a times x is b.
func solve(world *mpi.Comm, a *matrix, b []float64) (x []float64, steps int, err error) {
	x = make([]float64, len(b))
	r, p, q := slices.Clone(b), a.operand[:len(b)], make([]float64, len(b)) // the residual, the direction, and a times that
	copy(p, r)
	rr, err := mpi.AllreduceValue(world, dot(r, r), mpi.Sum)
	if err != nil {
		return nil, 0, err
	}
	// Every rank gets the same sums, so all stop at the same step.
	for ; math.Sqrt(rr) > tolerance; steps++ {
		if steps == maxSteps {
			return nil, 0, fmt.Errorf("the residual is still %g after %d steps", math.Sqrt(rr), steps)
		}
		if err := a.multiply(q); err != nil {
			return nil, 0, err
		}
		pq, err := mpi.AllreduceValue(world, dot(p, q), mpi.Sum)
		if err != nil {
			return nil, 0, err
		}
		alpha := rr / pq
		addScaled(r, -alpha, q)

		// x does not depend on the next sum, so it is updated while that is under way.
		next := []float64{dot(r, r)}
		sum := mpi.Iallreduce(world, next, next, mpi.Sum)
		addScaled(x, alpha, p)
		if _, err := sum.Wait(); err != nil {
			return nil, 0, err
		}

		beta := next[0] / rr
		for i := range p {
			p[i] = r[i] + beta*p[i]
		}
		rr = next[0]
	}
	return x, steps, nil
}

func dot(u, v []float64) (sum float64) {
	for i := range u {
		sum += u[i] * v[i]
	}
	return sum
}

func addScaled(dst []float64, factor float64, src []float64) {
	for i := range dst {
		dst[i] += factor * src[i]
	}
}
