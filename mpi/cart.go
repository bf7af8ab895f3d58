package mpi

import (
	"fmt"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/grid"
)

// A Cart is a communicator whose ranks lie on a grid, in row-major order: the
// last coordinate changes fastest (an MPI_Comm with the topology MPI_CART).
type Cart struct {
	*Comm
	dims     []int
	periodic []bool
}

// Cart returns a new communicator of c's ranks, with the same numbers, on a grid
// (MPI_Dims_create and MPI_Cart_create). It is collective. dims has the grid's length in
// each dimension, and their product must be Size. Cart chooses the lengths that are
// given as 0: as nearly equal as they can be, and the greatest first. periodic says
// which dimensions wrap round; nil means none.
func (c *Comm) Cart(dims []int, periodic []bool) (*Cart, error) {
	if !c.exists() {
		return nil, c.explain("Cart", errNoComm)
	}
	if periodic != nil && len(periodic) != len(dims) {
		return nil, c.explain("Cart", errs.New(ErrArg, "dims has %d entries, and periodic %d", len(dims), len(periodic)))
	}
	chosen, err := grid.ChooseDims(dims, c.Size())
	if err != nil {
		return nil, c.explain("Cart", err)
	}
	g := &Cart{dims: chosen, periodic: make([]bool, len(dims))}
	copy(g.periodic, periodic)
	g.Comm, err = c.split("Cart", fmt.Sprint("dims ", g.dims, " and periodic ", g.periodic), 0, 0)
	if err != nil {
		return nil, err
	}
	return g, nil
}

// Dims returns the grid's length in each dimension (MPI_Cart_get).
func (g *Cart) Dims() []int { return slices.Clone(g.dims) }

// Coords returns a rank's place on the grid (MPI_Cart_coords), or nil if there
// is no such rank.
func (g *Cart) Coords(rank int) []int {
	if uint(rank) >= uint(g.Size()) {
		return nil
	}
	coords := make([]int, len(g.dims))
	for dim, n := range slices.Backward(g.dims) {
		coords[dim], rank = rank%n, rank/n
	}
	return coords
}

// RankAt returns the rank at those coordinates (MPI_Cart_rank). Periodic dimensions wrap
// round; past the edge of any other, the result is [ProcNull]. With the wrong number of
// coordinates it is [Undefined], which any send or receive refuses.
func (g *Cart) RankAt(coords ...int) int {
	if len(coords) != len(g.dims) {
		return Undefined
	}
	rank := 0
	for dim, at := range coords {
		n := g.dims[dim]
		if !g.periodic[dim] && uint(at) >= uint(n) {
			return ProcNull
		}
		rank = rank*n + (at%n+n)%n
	}
	return rank
}

// Shift returns the ranks to receive from and to send to, to move data along dimension
// dim by that many places (MPI_Cart_shift). Past an edge they are [ProcNull]. If there
// is no such dimension they are [Undefined], which any send or receive refuses.
func (g *Cart) Shift(dim, by int) (from, to int) {
	if uint(dim) >= uint(len(g.dims)) {
		return Undefined, Undefined
	}
	n, stride := g.dims[dim], 1
	for _, d := range g.dims[dim+1:] {
		stride *= d
	}
	own := g.Rank() / stride % n
	if g.periodic[dim] {
		by %= n
	}
	neighbour := func(at int) int {
		if !g.periodic[dim] && uint(at) >= uint(n) {
			return ProcNull
		}
		return g.Rank() + ((at+n)%n-own)*stride
	}
	return neighbour(own - by), neighbour(own + by)
}

// Sub cuts the grid into smaller ones, and returns the caller's (MPI_Cart_sub). That has
// the dimensions for which keep is true, and the ranks that share the caller's other
// coordinates. So on a grid of two dimensions, {false, true} gives the caller's row. It
// is collective.
func (g *Cart) Sub(keep []bool) (*Cart, error) {
	if len(keep) != len(g.dims) {
		return nil, g.explain("Sub", errs.New(ErrArg, "keep has %d entries, and the grid %d dimensions", len(keep), len(g.dims)))
	}
	sub, color := &Cart{}, 0
	for dim, at := range g.Coords(g.Rank()) {
		if keep[dim] {
			sub.dims, sub.periodic = append(sub.dims, g.dims[dim]), append(sub.periodic, g.periodic[dim])
		} else {
			color = color*g.dims[dim] + at
		}
	}
	var err error
	sub.Comm, err = g.split("Sub", fmt.Sprint("keep ", keep), color, 0)
	if err != nil {
		return nil, err
	}
	return sub, nil
}
