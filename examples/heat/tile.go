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
	at, dims := grid.Coords(rank), grid.Dims()
	top, bottom := mpi.Block(n, dims[0], at[0])
	left, right := mpi.Block(n, dims[1], at[1])
	return area{top, left, bottom - top, right - left}
}

func (a area) empty() bool { return a.rows == 0 || a.cols == 0 }

// A tile is a rank's cells, row by row and counted from 1, inside a border one
// cell wide. The border holds the plate's rim, or a copy of a neighbour's edge: the halo.
type tile struct {
	area
	width       int // with the border
	now, before state
	heated      []heatedCell
}

// A state is a tile's temperatures at one step, and the exchange that fills their halo.
type state struct {
	cells []float64
	halo  *mpi.Persistent
}

type heatedCell struct {
	at      int
	degrees float64
}

// newTile returns this rank's tile of a plate of n by n cells. It is collective.
func newTile(grid *mpi.Cart, n int) (t *tile, err error) {
	a := areaOf(grid, grid.Rank(), n)
	t = &tile{area: a, width: a.cols + 2}
	for _, s := range []*state{&t.now, &t.before} {
		s.cells = slices.Repeat([]float64{cold}, (a.rows+2)*t.width)
		if s.halo, err = grid.Halo(t.edges(grid, n, s.cells)); err != nil {
			return nil, err
		}
	}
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
	return t, nil
}

// edges sends each neighbour the nearest row or column of cells, and receives its own into the border.
func (t *tile) edges(grid *mpi.Cart, n int, cells []float64) (recv, send []mpi.Edge) {
	row := func(y int) mpi.View { return mpi.Whole(cells[y*t.width+1:][:t.cols]) }
	column := func(x int) mpi.View { return mpi.Strided(cells[t.width+x:], t.rows, 1, t.width) }
	trade := func(rank int, border, nearest mpi.View) {
		if rank != mpi.ProcNull && !t.empty() && !areaOf(grid, rank, n).empty() {
			recv = append(recv, mpi.Edge{Rank: rank, View: border})
			send = append(send, mpi.Edge{Rank: rank, View: nearest})
		}
	}
	up, down := grid.Shift(0, 1)
	left, right := grid.Shift(1, 1)
	trade(up, row(0), row(1))
	trade(down, row(t.rows+1), row(t.rows))
	trade(left, column(0), column(1))
	trade(right, column(t.cols+1), column(t.cols))
	return recv, send
}

func (t *tile) inside() mpi.View {
	return mpi.Strided(t.now.cells[t.width+1:], t.rows, t.cols, t.width)
}

// step sets each cell to the mean of itself and its four neighbours.
func (t *tile) step() {
	t.now, t.before = t.before, t.now
	now, before := t.now.cells, t.before.cells
	line := func(cells []float64, y int) []float64 { return cells[y*t.width:][:t.width] }
	for y := 1; y <= t.rows; y++ {
		above, row, below, next := line(before, y-1), line(before, y), line(before, y+1), line(now, y)
		for x := 1; x < len(row)-1; x++ {
			// Nothing is added to a product, so a processor with fused
			// multiply-add gets the same bits as one without.
			next[x] = 0.2 * (above[x] + row[x-1] + row[x] + row[x+1] + below[x])
		}
	}
	for _, c := range t.heated {
		now[c.at] = c.degrees
	}
}

// change returns the most that a cell moved in the last step.
func (t *tile) change() float64 {
	most := 0.0
	for y := 1; y <= t.rows; y++ {
		for at := y*t.width + 1; at <= y*t.width+t.cols; at++ {
			most = max(most, math.Abs(t.now.cells[at]-t.before.cells[at]))
		}
	}
	return most
}
