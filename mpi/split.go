package mpi

import (
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/coll"
)

// Dup returns a communicator of the same ranks, whose messages match none of
// c's (MPI_Comm_dup). It is collective.
func (c *Comm) Dup() (*Comm, error) { return c.split("Dup", 0, 0) }

// Split returns the communicator of the ranks that pass the same color, numbered
// in the order of their keys, and then of their ranks in c (MPI_Comm_split). It is
// collective. A color is at least 0, or Undefined, which gets nil.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if color < 0 && color != Undefined {
		return nil, c.explain("Split", errs.New(ErrArg, "color %d is negative; use Undefined to join no communicator", color))
	}
	return c.split("Split", color, key)
}

// SplitHost returns the communicator of c's ranks that share this host, in their
// order (MPI_Comm_split_type with MPI_COMM_TYPE_SHARED). It is collective.
func (c *Comm) SplitHost() (*Comm, error) {
	if !c.exists() {
		return nil, c.explain("SplitHost", errNoComm)
	}
	return c.split("SplitHost", c.core().World().Place().Neighbours[0], 0)
}

func (c *Comm) split(name string, color, key int) (*Comm, error) {
	if !c.exists() {
		return nil, c.explain(name, errNoComm)
	}
	part, err := coll.Split(c.core(), name, color, key)
	return (*Comm)(part), c.explain(name, err)
}

// Free ends this rank's use of the communicator (MPI_Comm_free). Operations that
// have started finish, and later ones give [ErrClosed]. It waits for no other
// rank. The world cannot be freed.
//
// A communicator that is only dropped is collected too, but keeps its share of
// the host's memory, which would have made a later one's collectives faster.
func (c *Comm) Free() error {
	if !c.exists() {
		return c.explain("Free", errNoComm)
	}
	return c.explain("Free", c.core().Free())
}
