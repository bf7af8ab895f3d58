//go:build libmpi

package libmpi

// Cartesian topologies, and the collectives among a grid's neighbours.

// #include "backend.h"
import "C"

import (
	"math"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/grid"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
)

// A cart is a communicator's grid. Its duplicates share it, so its own Comm may have been freed.
type cart struct {
	mpi.Cart
	periodic []bool
}

func cartOf(h handle) *comm {
	c := commOf(h)
	if c.cart == nil {
		fail(C.MPI_ERR_TOPOLOGY, "the communicator has no Cartesian topology")
	}
	return c
}

func (c *comm) giveCart(made ints, g *mpi.Cart, periodic []bool) {
	child := c.child(g.Comm)
	child.cart = &cart{*g, periodic}
	made.setHandle(child.register())
}

func (a ints) readFlags(n int) []bool {
	flags := make([]bool, n)
	for i := range flags {
		flags[i] = a.get(i) != 0
	}
	return flags
}

func readDims(dims ints, n int) []int {
	if n < 0 {
		fail(C.MPI_ERR_DIMS, "a grid cannot have %d dimensions", n)
	}
	return dims.read(n)
}

// gridSize returns how many ranks a grid has, or some number above any communicator's size.
func gridSize(dims []int) int {
	size := 1
	for _, n := range dims {
		if n < 1 {
			fail(C.MPI_ERR_DIMS, "a grid cannot have the dimensions %v", dims)
		}
		size = min(size*n, math.MaxInt32+1)
	}
	return size
}

// fit returns how many of c's ranks a grid takes.
func (c *comm) fit(dims []int) int {
	size := gridSize(dims)
	if size > c.Size() {
		fail(C.MPI_ERR_ARG, "a grid with the dimensions %v has more than the communicator's %d ranks", dims, c.Size())
	}
	return size
}

//export nempi_Dims_create
func nempi_Dims_create(size, n int, dims ints) (code C.int) {
	defer catch(&code)
	given := readDims(dims, n)
	if size < 1 {
		fail(C.MPI_ERR_ARG, "a grid cannot have %d ranks", size)
	}
	chosen, err := grid.ChooseDims(given, size)
	if err != nil {
		fail(C.MPI_ERR_DIMS, "%v", err)
	}
	dims.write(chosen)
	return
}

//export nempi_Cart_create
func nempi_Cart_create(h handle, n int, dims, periods, made ints) (code C.int) {
	defer catch(&code)
	c, lengths := intracommOf(h), readDims(dims, n)
	periodic, size, members := periods.readFlags(n), c.fit(lengths), c.Comm
	made.setHandle(C.MPI_COMM_NULL)
	if size < c.Size() {
		colour := mpi.Undefined
		if c.Rank() < size {
			colour = 0
		}
		var err error
		members, err = c.Split(colour, 0)
		if check(err); members == nil {
			return
		}
		defer members.Free() //nolint:errcheck // it fails only after Finalize
	}
	g, err := members.Cart(lengths, periodic)
	check(err)
	c.giveCart(made, g, periodic)
	return
}

//export nempi_Cart_map
func nempi_Cart_map(h handle, n int, dims, rank ints) (code C.int) {
	defer catch(&code)
	if c := intracommOf(h); c.Rank() < c.fit(readDims(dims, n)) {
		rank.put(c.Rank())
	} else {
		rank.put(C.MPI_UNDEFINED)
	}
	return
}

//export nempi_Cart_sub
func nempi_Cart_sub(h handle, remain, made ints) (code C.int) {
	defer catch(&code)
	c := cartOf(h)
	whole, keep := c.cart.Cart, remain.readFlags(len(c.cart.periodic))
	made.need()
	var periodic []bool
	for dim, kept := range keep {
		if kept {
			periodic = append(periodic, c.cart.periodic[dim])
		}
	}
	whole.Comm = c.Comm
	sub, err := whole.Sub(keep)
	check(err)
	c.giveCart(made, sub, periodic)
	return
}

//export nempi_Topo_test
func nempi_Topo_test(h handle, topology ints) (code C.int) {
	defer catch(&code)
	if commOf(h).cart != nil {
		topology.put(C.MPI_CART)
	} else {
		topology.put(C.MPI_UNDEFINED)
	}
	return
}

//export nempi_Cartdim_get
func nempi_Cartdim_get(h handle, n ints) (code C.int) {
	defer catch(&code)
	n.put(len(cartOf(h).cart.periodic))
	return
}

// coords returns a rank's, for an array that has the given room.
func (g *cart) coords(rank, room int) []int {
	if uint(rank) >= uint(g.Size()) {
		fail(C.MPI_ERR_RANK, "rank %d is not in this grid, whose ranks are 0 to %d", rank, g.Size()-1)
	}
	if room < len(g.periodic) {
		fail(C.MPI_ERR_ARG, "the grid has %d dimensions, and the array has room for %d", len(g.periodic), room)
	}
	return g.Coords(rank)
}

//export nempi_Cart_get
func nempi_Cart_get(h handle, room int, dims, periods, coords ints) (code C.int) {
	defer catch(&code)
	g := cartOf(h).cart
	coords.write(g.coords(g.Rank(), room))
	dims.write(g.Dims())
	for dim, periodic := range g.periodic {
		periods.set(dim, bit(periodic))
	}
	return
}

//export nempi_Cart_coords
func nempi_Cart_coords(h handle, rank, room int, coords ints) (code C.int) {
	defer catch(&code)
	coords.write(cartOf(h).cart.coords(rank, room))
	return
}

//export nempi_Cart_rank
func nempi_Cart_rank(h handle, coords, rank ints) (code C.int) {
	defer catch(&code)
	g := cartOf(h).cart
	at := coords.read(len(g.periodic))
	found := g.RankAt(at...)
	if found < 0 {
		fail(C.MPI_ERR_ARG, "%v is outside the grid, whose dimensions are %v", at, g.Dims())
	}
	rank.put(found)
	return
}

//export nempi_Cart_shift
func nempi_Cart_shift(h handle, dim, by int, from, to ints) (code C.int) {
	defer catch(&code)
	g := cartOf(h).cart
	if uint(dim) >= uint(len(g.periodic)) {
		fail(C.MPI_ERR_ARG, "the grid has %d dimensions, and so none has the number %d", len(g.periodic), dim)
	}
	source, destination := g.Shift(dim, by)
	from.put(rankInC(source))
	to.put(rankInC(destination))
	return
}

// exchange sends each neighbour its part, and receives one from each. Neighbour 2d lies
// below in dimension d, and 2d+1 above. One rank may be both, so the tag says which way a part goes.
func (c *comm) exchange(name string, send func(neighbour int) layout.Buffer, recv *parts, made ints) {
	made.need()
	var ops []p2p.Op
	for dim := range c.cart.periodic {
		below, above := c.cart.Shift(dim, 1)
		for i, rank := range [2]int{below, above} {
			neighbour := 2*dim + i
			ops = append(ops,
				p2p.Op{Call: name, Buf: recv.part(neighbour), Rank: rank, Tag: mpi.MaxTag - (neighbour ^ 1), Mode: p2p.Receive},
				p2p.Op{Call: name, Buf: send(neighbour), Rank: rank, Tag: mpi.MaxTag - neighbour})
		}
	}
	r := request{comm: c, collective: true}
	for i := range ops {
		r.others = append(r.others, begin(c.core().Subsets(), &ops[i])) // a channel that none of the program's messages use
	}
	r.deliver(made, nil)
}

//export nempi_Neighbor_allgather
func nempi_Neighbor_allgather(send buffer, recv parts, h handle, made ints) (code C.int) {
	defer catch(&code)
	cartOf(h).exchange("Neighbor_allgather", func(int) layout.Buffer { return send.described() }, &recv, made)
	return
}

//export nempi_Neighbor_alltoall
func nempi_Neighbor_alltoall(send, recv parts, h handle, made ints) (code C.int) {
	defer catch(&code)
	cartOf(h).exchange("Neighbor_alltoall", send.part, &recv, made)
	return
}
