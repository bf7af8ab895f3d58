package mpi

import (
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/coll"
)

// Dup returns a communicator of the same ranks, whose messages match none of
// c's (MPI_Comm_dup). It is collective.
func (c *Comm) Dup() (*Comm, error) { return c.split("Dup", "", 0, 0) }

// Split returns the communicator of the ranks that pass the same color, numbered in the
// order of their keys, and then of their ranks in c (MPI_Comm_split). It is collective.
// A color is at least 0; a rank that passes [Undefined] joins no communicator, and gets
// nil.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if color < 0 && color != Undefined {
		return nil, c.explain("Split", errs.New(ErrArg, "color %d is negative; use Undefined to join no communicator", color))
	}
	return c.split("Split", "", color, key)
}

// SplitHost returns the communicator of c's ranks that share this host, in their
// order (MPI_Comm_split_type with MPI_COMM_TYPE_SHARED). It is collective.
func (c *Comm) SplitHost() (*Comm, error) {
	if !c.exists() {
		return nil, c.explain("SplitHost", errNoComm)
	}
	return c.split("SplitHost", "", c.core().World().Place().Neighbours[0], 0)
}

// split makes the communicators. Under -check, the ranks must agree on detail.
func (c *Comm) split(name, detail string, color, key int) (*Comm, error) {
	if !c.exists() {
		return nil, c.explain(name, errNoComm)
	}
	part, err := coll.SplitWith(c.core(), name, detail, color, key)
	return (*Comm)(part), c.explain(name, err)
}

// Subset returns the communicator of the given ranks, numbered in the list's order
// (MPI_Comm_create_group). Only those ranks call it, each with the same list and tag. A
// caller that is not in the list gets [ErrArg]. With only the caller in the list it
// gives the equivalent of MPI_COMM_SELF, and waits for nobody.
//
// It is not one of c's collectives, and may run between or beside them. Calls that run
// at the same time need different tags, which have nothing to do with the tags of
// messages.
func (c *Comm) Subset(ranks []int, tag int) (*Comm, error) {
	const name = "Subset"
	list, me, err := c.checkSubset(ranks, tag)
	if err != nil {
		return nil, c.explain(name, err)
	}
	part, err := coll.Subset(c.core(), name, list, me, tag)
	return (*Comm)(part), c.explain(name, err)
}

// checkSubset returns a copy of ranks, and this one's place in it.
func (c *Comm) checkSubset(ranks []int, tag int) (list []int32, me int, err error) {
	if !c.exists() {
		return nil, 0, errNoComm
	}
	if uint(tag) > MaxTag {
		return nil, 0, errs.New(ErrArg, "tag %d is not in 0 to %d", tag, MaxTag)
	}
	places := make(map[int]int, min(len(ranks), c.Size()))
	for i, rank := range ranks {
		if uint(rank) >= uint(c.Size()) {
			return nil, 0, errs.New(ErrArg, "ranks[%d] is %d, which is not in this communicator, whose ranks are 0 to %d", i, rank, c.Size()-1)
		}
		if earlier, repeated := places[rank]; repeated {
			return nil, 0, errs.New(ErrArg, "ranks[%d] and ranks[%d] are both %d", earlier, i, rank)
		}
		places[rank], list = i, append(list, int32(rank))
	}
	me, listed := places[c.Rank()]
	if !listed {
		return nil, 0, errs.New(ErrArg, "this rank is not in the list; only those that are call Subset")
	}
	return list, me, nil
}

// Free ends this rank's use of the communicator (MPI_Comm_free). Operations that
// have started finish, and later ones give [ErrClosed]. It waits for no other
// rank. The world cannot be freed.
//
// The garbage collector also cleans up a communicator that is never freed, but does
// not recover its shared memory. A rank has only so much of that, and the collectives
// of later communicators are slower without it.
func (c *Comm) Free() error {
	if !c.exists() {
		return c.explain("Free", errNoComm)
	}
	return c.explain("Free", c.core().Free())
}
