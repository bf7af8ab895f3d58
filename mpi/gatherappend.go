package mpi

import (
	"cmp"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// An extent is the length of a part. Ranks may differ in their element, so its
// receiver counts by the bytes, unless an element has none.
type extent struct{ count, bytes int }

func extentOf[T any](s []T) extent { return extent{len(s), len(layout.Bytes(s))} }

// BcastAppend appends the root's src, of any length, to every rank's dst, the
// root's too (MPI_Bcast of the count, and then of the data). src is ignored on
// the other ranks. On an error it returns dst as it was.
func BcastAppend[T any](c *Comm, dst, src []T, root int) ([]T, error) {
	const name = "BcastAppend"
	extents := []extent{extentOf(src)}
	err := newBcast(c, name, extents, root).exchangeExtents(layout.Elem[T]())
	if root != c.Rank() {
		src = nil
	}
	dst, _, err = appendParts(c, name, err, dst, src, extents, func(tail []T, _ []int, src []T) error {
		copy(tail, src)
		return newBcast(c, name, tail, root).do()
	})
	return dst, err
}

// GatherAppend is [Gatherv] for a root that does not know the counts: it appends every
// rank's src to the root's dst, and there also returns each one's length (MPI_Gather of
// the counts, and MPI_Gatherv). On the other ranks, and on an error, it returns dst as
// it was and no counts.
func GatherAppend[T any](c *Comm, dst, src []T, root int) ([]T, []int, error) {
	const name = "GatherAppend"
	var extents []extent
	if root == c.Rank() {
		extents = make([]extent, c.Size())
	}
	err := newGather(c, name, extents, []extent{extentOf(src)}, root).exchangeExtents(layout.Elem[T]())
	return appendParts(c, name, err, dst, src, extents, func(tail []T, counts []int, src []T) error {
		return newGatherv(c, name, tail, counts, src, root).do()
	})
}

// AllgatherAppend is [Allgatherv] for ranks that do not know the counts: it appends
// every rank's src to dst, and also returns each one's length (MPI_Allgather of the
// counts, and MPI_Allgatherv). On an error it returns dst as it was.
func AllgatherAppend[T any](c *Comm, dst, src []T) ([]T, []int, error) {
	const name = "AllgatherAppend"
	extents := make([]extent, c.Size())
	err := newAllgather(c, name, extents, []extent{extentOf(src)}).exchangeExtents(layout.Elem[T]())
	return appendParts(c, name, err, dst, src, extents, func(tail []T, counts []int, src []T) error {
		return newAllgatherv(c, name, tail, counts, src).do()
	})
}

// AlltoallAppend is [Alltoallv] that appends to dst, and returns how many
// elements came from each rank (MPI_Alltoall of the counts, and MPI_Alltoallv).
// On an error it returns dst as it was.
func AlltoallAppend[T any](c *Comm, dst, src []T, sendCounts []int) ([]T, []int, error) {
	return alltoallAppend(c, "AlltoallAppend", dst, src, sendCounts)
}

func alltoallAppend[T any](c *Comm, name string, dst, src []T, sendCounts []int) ([]T, []int, error) {
	x := beginSlices(c, name, spec.Alltoall, nil, src)
	x.divideBy(&x.Src, "src", len(src), "sendCounts", sendCounts)
	going, extents := make([]extent, c.Size()), make([]extent, c.Size())
	for rank := 0; rank < len(going) && x.err == nil; rank++ {
		going[rank] = extent{sendCounts[rank], len(x.Src.Part(rank))}
	}
	err := x.drop() // it has served only to check sendCounts
	if err == nil {
		err = newAlltoall(c, name, extents, going).do()
	}
	return appendParts(c, name, err, dst, src, extents, func(tail []T, counts []int, src []T) error {
		return newAlltoallv(c, name, tail, counts, src, sendCounts).do()
	})
}

// exchangeExtents runs x, which carries the extents of slices of elem. If elem cannot be
// sent, it fails before any rank has been told of them.
func (x collective) exchangeExtents(elem *layout.Type) error {
	x.err = cmp.Or(x.comm.refuses(elem), x.err)
	return x.do()
}

// appendParts grows dst by the extents, and has fill write the new part, unless
// err says that they are not known. src may lie in dst's spare capacity.
func appendParts[T any](c *Comm, name string, err error, dst, src []T, extents []extent, fill func(tail []T, counts []int, src []T) error) ([]T, []int, error) {
	if err != nil {
		return dst, nil, err
	}
	elem := layout.Elem[T]()
	counts, total := slices.Grow([]int(nil), len(extents)), 0
	for _, e := range extents {
		if size := elem.Size(); size > 0 {
			e.count = e.bytes / size
		}
		if e.count*elem.Size() != e.bytes {
			return dst, nil, c.explain(name, errs.New(ErrTypeMismatch,
				"a part has %d bytes, which ends inside an element: each %s has %d bytes", e.bytes, elem.Name(), elem.Size()))
		}
		counts, total = append(counts, e.count), total+e.count
	}
	grown, err := memlimit.Grow(dst, total)
	if err != nil {
		return dst, nil, c.explain(name, err)
	}
	grown = grown[:len(dst)+total]
	tail := grown[len(dst):]
	if layout.Overlap(layout.Bytes(tail), layout.Bytes(src)) {
		src = slices.Clone(src)
	}
	if err := fill(tail, counts, src); err != nil {
		return dst, nil, err
	}
	return grown, counts, nil
}
