package main

import (
	"math"
	"slices"
)

// The plate starts cold, and its rim stays so. In degrees.
const cold, hot = 20.0, 100.0

// heaters are discs held at a temperature. Lengths are in hundredths of the side.
var heaters = []struct {
	x, y, radius int
	degrees      float64
}{{30, 30, 9, hot}, {72, 45, 6, 85}, {42, 74, 7, 70}}

// A band is a rank's rows, 1 to rows, inside a border one cell wide. The border
// holds the plate's rim, or a copy of a neighbour's row: the halo.
type band struct {
	rows        int
	now, before [][]float64
	heated      []heatedCell
}

type heatedCell struct {
	x, y    int
	degrees float64
}

// newBand returns the rows from first up to end, of a plate of n by n cells.
func newBand(n, first, end int) *band {
	b := &band{rows: end - first}
	for range b.rows + 2 {
		row := slices.Repeat([]float64{cold}, n+2)
		b.now, b.before = append(b.now, row), append(b.before, slices.Clone(row))
	}
	for _, h := range heaters {
		for y := first; y < end; y++ {
			for x := range n {
				dx, dy, r := x-h.x*n/100, y-h.y*n/100, h.radius*n/100
				if dx*dx+dy*dy <= r*r {
					b.heated = append(b.heated, heatedCell{x + 1, y - first + 1, h.degrees})
				}
			}
		}
	}
	return b
}

// step sets each cell to the mean of itself and its four neighbours.
func (b *band) step() {
	b.now, b.before = b.before, b.now
	for y := 1; y <= b.rows; y++ {
		above, row, below, next := b.before[y-1], b.before[y], b.before[y+1], b.now[y]
		for x := 1; x < len(row)-1; x++ {
			// Nothing is added to a product, so a processor with fused
			// multiply-add gets the same bits as one without.
			next[x] = 0.2 * (above[x] + row[x-1] + row[x] + row[x+1] + below[x])
		}
	}
	for _, c := range b.heated {
		b.now[c.y][c.x] = c.degrees
	}
}

// change returns the most that a cell moved in the last step.
func (b *band) change() float64 {
	most := 0.0
	for y := 1; y <= b.rows; y++ {
		for x, degrees := range b.now[y] {
			most = max(most, math.Abs(degrees-b.before[y][x]))
		}
	}
	return most
}

// cells returns the band's temperatures without the border.
func (b *band) cells() []float64 {
	var cells []float64
	for _, row := range b.now[1 : b.rows+1] {
		cells = append(cells, row[1:len(row)-1]...)
	}
	return cells
}
