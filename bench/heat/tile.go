package main

import (
	"math"
	"slices"

	"github.com/nempi/nempi/mpi"
)

// The plate starts cold, and its rim stays so. In degrees.
const cold, hot = 20.0, 100.0

// heaters are discs held at a temperature. Lengths are in hundredths of the side.
var heaters = []struct {
	x, y, radius int
	degrees      float64
}{{30, 30, 9, hot}, {72, 45, 6, 85}, {42, 74, 7, 70}}

// An area is a rectangle of the plate.
type area struct{ top, left, rows, cols int }

// areaOf returns a rank's share of a plate of n by n cells. On a grid with more
// ranks than cells along a side, the last get none, and act as the rim.
func areaOf(grid *mpi.Cart, rank, n int) area {
	share := func(dim int) (first, count int) {
		at, parts := grid.Coords(rank)[dim], min(grid.Dims()[dim], n)
		first = min(at*n/parts, n)
		return first, min((at+1)*n/parts, n) - first
	}
	top, rows := share(0)
	left, cols := share(1)
	return area{top, left, rows, cols}
}

// A tile is a rank's cells, row by row and counted from 1, inside a border one
// cell wide. The border holds the plate's rim, or a copy of a neighbour's edge: the halo.
type tile struct {
	area
	width       int // with the border
	now, before []float64
	heated      []heatedCell
}

type heatedCell struct {
	at      int
	degrees float64
}

func newTile(a area, n int) *tile {
	t := &tile{area: a, width: a.cols + 2}
	t.now = slices.Repeat([]float64{cold}, (a.rows+2)*t.width)
	t.before = slices.Clone(t.now)
	for _, h := range heaters {
		for y := range a.rows {
			for x := range a.cols {
				dx, dy, r := a.left+x-h.x*n/100, a.top+y-h.y*n/100, h.radius*n/100
				if dx*dx+dy*dy <= r*r {
					t.heated = append(t.heated, heatedCell{(y+1)*t.width + x + 1, h.degrees})
				}
			}
		}
	}
	return t
}

func (t *tile) row(y int) mpi.View    { return mpi.Strided(t.now[y*t.width+1:], 1, t.cols, t.width) }
func (t *tile) column(x int) mpi.View { return mpi.Strided(t.now[t.width+x:], t.rows, 1, t.width) }
func (t *tile) inside() mpi.View      { return mpi.Strided(t.now[t.width+1:], t.rows, t.cols, t.width) }

// step sets each cell to the mean of itself and its four neighbours.
func (t *tile) step() {
	t.now, t.before = t.before, t.now
	line := func(cells []float64, y int) []float64 { return cells[y*t.width:][:t.width] }
	for y := 1; y <= t.rows; y++ {
		above, row, below, next := line(t.before, y-1), line(t.before, y), line(t.before, y+1), line(t.now, y)
		for x := 1; x < len(row)-1; x++ {
			// Nothing is added to a product, so a processor with fused
			// multiply-add gets the same bits as one without.
			next[x] = 0.2 * (above[x] + row[x-1] + row[x] + row[x+1] + below[x])
		}
	}
	for _, c := range t.heated {
		t.now[c.at] = c.degrees
	}
}

// change returns the most that a cell moved in the last step.
func (t *tile) change() float64 {
	most := 0.0
	for y := 1; y <= t.rows; y++ {
		for at := y*t.width + 1; at <= y*t.width+t.cols; at++ {
			most = max(most, math.Abs(t.now[at]-t.before[at]))
		}
	}
	return most
}
