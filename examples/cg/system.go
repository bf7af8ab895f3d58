package main

import (
	"math"
	"math/rand/v2"
)

// edgesPerRow gives a row six neighbours on average, as in a mesh of triangles.
const edgesPerRow = 3

// A system is the equations Ax = b of a random graph. A has -1 for each edge, and
// one more than a row's neighbours on the diagonal, so it is symmetric and positive
// definite. Every rank generates all of it; a real program would read only its own rows.
type system struct {
	neighbours [][]int
	b          []float64
	owners     []int // the rank of each row
}

func diagonal(neighbours []int) float64 { return float64(len(neighbours) + 1) }

func generate(rows, ranks int, seed uint64) *system {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &system{neighbours: make([][]int, rows), b: make([]float64, rows), owners: make([]int, rows)}
	for row := range rows {
		share := random.Float64()
		s.owners[row] = int(share * share * float64(ranks)) // the lower ranks get more
		s.b[row] = random.NormFloat64()
		for range edgesPerRow {
			if other := random.IntN(rows); other != row {
				s.neighbours[row] = append(s.neighbours[row], other)
				s.neighbours[other] = append(s.neighbours[other], row)
			}
		}
	}
	return s
}

// solveSerially uses Gauss-Seidel sweeps, so it shares no mistake with solve.
func (s *system) solveSerially() []float64 {
	x := make([]float64, len(s.b))
	for worst := math.Inf(1); worst > tolerance; {
		worst = 0 // of this sweep's residuals
		for row, others := range s.neighbours {
			residual := s.b[row] - diagonal(others)*x[row]
			for _, other := range others {
				residual += x[other]
			}
			x[row] += residual / diagonal(others)
			worst = max(worst, math.Abs(residual))
		}
	}
	return x
}
