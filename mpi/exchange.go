package mpi

import (
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi/internal/coll"
)

// Exchange sends out[r] to each rank r that is a key of out, and returns what other
// ranks sent to this one, keyed by sender. An empty slice is sent too, and its sender
// becomes a key. It is collective.
//
// A rank need not know who will send to it. The cost grows with the number of its
// partners and with log(Size), so Exchange suits ranks that each talk to a few of many.
// MPI has no such call; it is usually written as a loop of MPI_Issend, MPI_Iprobe and
// MPI_Ibarrier.
func Exchange[T any](c *Comm, out map[int][]T) (map[int][]T, error) {
	const name = "Exchange"
	err := c.refuses(layout.Elem[T]())
	for to := range out {
		if err == nil && uint(to) >= uint(c.Size()) {
			err = errs.New(ErrArg, "out has a part for rank %d, which is not in this communicator, whose ranks are 0 to %d", to, c.Size()-1)
		}
	}
	if err != nil {
		return nil, c.explain(name, err)
	}
	in, err := coll.Exchange(c.core(), name, out)
	return in, c.explain(name, err)
}

// Shuffle sends each element of src to the rank that owner returns for it, and appends
// the elements that arrive to dst (a sort, and MPI_Alltoallv). Those are in the order of
// their senders' ranks, and one sender's keep their order. It is collective.
//
// It calls owner once for each element, in order. src may lie in dst or in its spare
// capacity. On an error it returns dst as it was.
func Shuffle[T any](c *Comm, dst, src []T, owner func(T) int) ([]T, error) {
	const name = "Shuffle"
	err := c.refuses(layout.Elem[T]())
	if err == nil && owner == nil {
		err = errs.New(ErrArg, "owner is nil")
	}
	if err != nil {
		return dst, c.explain(name, err)
	}
	table, copied := scratch.Get(4*len(src)), scratch.Get(len(layout.Bytes(src)))
	defer table.Put()
	defer copied.Put()
	owners, counts := layout.Elements[int32](table.Bytes), make([]int, c.Size())
	for i, v := range src {
		rank := owner(v)
		if uint(rank) >= uint(len(counts)) {
			return dst, c.explain(name, errs.New(ErrArg, "the owner of src[%d] is %d, which is not in this communicator, whose ranks are 0 to %d", i, rank, len(counts)-1))
		}
		owners[i] = int32(rank)
		counts[rank]++
	}
	sorted := src // if T has no size
	if len(copied.Bytes) > 0 {
		sorted = layout.Elements[T](copied.Bytes)
		next := make([]int, len(counts))
		for rank := 1; rank < len(next); rank++ {
			next[rank] = next[rank-1] + counts[rank-1]
		}
		for i, rank := range owners {
			sorted[next[rank]] = src[i]
			next[rank]++
		}
	}
	dst, _, err = alltoallAppend(c, name, dst, sorted, counts)
	return dst, err
}
