package soak

import "github.com/nempi/nempi/mpi"

// grid shifts data along the rows of a grid, which wrap round, and down its columns, which do not.
func (l *lane) grid() {
	g, me, n := ok(l.c.Cart([]int{0, 0}, []bool{false, true})), l.c.Rank(), l.size(maxSize/l.c.Size())
	rows, columns := g.Dims()[0], g.Dims()[1]
	row, column, by := me/columns, me%columns, 1+l.rng.IntN(2)
	must.Equal(l.c.Size(), rows*columns)
	must.Equal([]int{row, column}, g.Coords(me))
	must.Equal(me, g.RankAt(row, column+columns))

	// shift expects the data of the grid's rank source, or none from ProcNull.
	shift := func(along *mpi.Cart, source int) {
		from, to := along.Shift(0, by)
		dst := l.landing(n)
		ok(mpi.Sendrecv(along.Comm, dst, from, 0, l.outgoing(n, me), to, 0))
		if source == mpi.ProcNull {
			landed(nil, dst)
		} else {
			landed(l.pattern(n, source), dst)
		}
	}
	line := ok(g.Sub([]bool{false, true}))
	shift(line, row*columns+(column+2*columns-by)%columns)
	if row >= by {
		shift(g, me-by*columns)
	} else {
		shift(g, mpi.ProcNull)
	}
	check(line.Free())
	check(g.Free())
}
