package soak

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpio"
)

// mostFileBytes bounds a rank's part of a file, and an array, since every Close syncs.
const mostFileBytes = 256 << 10

// files writes a part from each rank and then an array by columns, and reads them back by rows.
func (l *lane) files() {
	c, me, v := l.c, l.c.Rank(), l.views()
	path := filepath.Join(l.Dir, fmt.Sprintf("%d-%d-%d", l.number, l.step, c.WorldRank(0)))
	counts, rows := make([]int, c.Size()), 1+l.rng.IntN(64)
	for i := range counts {
		counts[i] = l.size(mostFileBytes)
	}
	columns := 1 + l.size(mostFileBytes)/rows
	parts, array, global := join(l.pattern, counts, 0, 1), l.pattern(rows*columns, c.Size()), []int{rows, columns}

	if l.oneIn(4) {
		check(ok(mpio.Create(c, path+".discarded")).Discard())
		check(c.Barrier())
		_, err := mpio.Open(c, path+".discarded")
		must.ErrorIs(err, fs.ErrNotExist)
	}

	f := ok(mpio.Create(c, path))
	at := ok(f.WriteOrdered(0, v.of(l.outgoing(counts[me], me))))
	must.EqualValues(len(parts), at)
	lo, hi := mpi.Block(columns, c.Size(), me)
	var mine []byte
	for row := range rows {
		mine = append(mine, array[row*columns:][lo:hi]...)
	}
	check(f.WriteBox(at, mpio.Box{Global: global, Start: []int{0, lo}, Shape: []int{rows, hi - lo}}, v.of(placed(l, mine))))
	check(f.Close())

	f = ok(mpio.Open(c, path))
	must.EqualValues(len(parts)+len(array), f.Size())
	lo, hi = mpi.Block(rows, c.Size(), me)
	gotParts, gotRows := l.landing(len(parts)), l.landing((hi-lo)*columns)
	check(f.ReadAt(v.of(gotParts), 0))
	check(f.ReadBox(v.of(gotRows), at, mpio.Box{Global: global, Start: []int{lo, 0}, Shape: []int{hi - lo, columns}}))
	must.ErrorIs(f.ReadAt(mpi.Whole(blanks(2)), f.Size()-1), io.ErrUnexpectedEOF)
	check(f.Close())
	v.copyBack()
	landed(parts, gotParts)
	landed(array[lo*columns:hi*columns], gotRows)
	if me == 0 {
		match(append(parts, array...), ok(os.ReadFile(path)))
		check(os.Remove(path))
	}
}
