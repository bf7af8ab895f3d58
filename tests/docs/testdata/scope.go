// Package snippet declares what the manual's fragments use without introducing it.
package snippet

import (
	"testing"

	"github.com/nempi/nempi/mpi"
)

type Particle struct {
	Position [3]float64
	Mass     float64
	ID       int32
}

var (
	t        *testing.T
	c, world *mpi.Comm

	from, to, tag, owner, left, right  int
	j, rows, cols, nx, ny, nz          int
	work                               float64
	mine, grad, matrix, block, in, out []float64
	particles                          []Particle
	key, value                         []byte
	table                              map[string]int
)
