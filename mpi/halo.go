package mpi

import (
	"cmp"
	"fmt"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/mpi/internal/halo"
)

// An Edge is a view that a [Comm.Halo] sends to a rank, or receives from it. It
// stands for one neighbour's arguments to MPI_Neighbor_alltoallw_init.
type Edge struct {
	Rank, Tag int
	View      View
}

// Halo sets up an exchange once, to be started many times
// (MPI_Neighbor_alltoallw_init). It is collective.
//
// A send edge pairs with the receive edge that its Rank has for this rank and the
// same Tag; the tags are the plan's own, and match no other message. An edge to
// [ProcNull] is left out. A bad edge, or one with no partner or with two, is
// [ErrArg] on every rank. Partners that differ in length or kinds are
// [ErrTypeMismatch] on every rank.
//
// A Start involves only the neighbours, and plans start in any order. A receive view
// is written only between its own rank's Start and completion, and a send view is
// read only then. A receive view may share no byte with another view of the plan.
//
// Only the making ends with c's context. A Start that needs a rank in Finalize gives
// [ErrClosed], and from that Start on the plan then fails on every rank. Once a rank
// of c has failed, it gives [ErrAborted].
func (c *Comm) Halo(recv, send []Edge) (*Persistent, error) {
	if !c.exists() {
		return nil, c.explain("Halo", errNoComm)
	}
	in, badIn := c.edges("recv", recv)
	out, badOut := c.edges("send", send)
	plan, err := halo.New(c.core(), in, out, cmp.Or(badIn, badOut))
	if err != nil {
		return nil, c.explain("Halo", err)
	}
	return &Persistent{comm: (*Comm)(c.core().Unbound()), plan: plan}, nil
}

// edges checks the named list, and returns a copy without the edges to ProcNull.
func (c *Comm) edges(list string, edges []Edge) ([]halo.Edge, error) {
	kept := make([]halo.Edge, 0, len(edges))
	for i := range edges {
		e := &edges[i]
		address := p2p.Op{Rank: e.Rank, Tag: e.Tag} // as of a send, since an edge takes no wildcard
		if cause := cmp.Or(address.CheckAddress(c.Size()), e.View.err()); cause != nil {
			return nil, fmt.Errorf("%s[%d]: %w", list, i, cause)
		}
		if e.Rank != ProcNull {
			kept = append(kept, halo.Edge{Rank: e.Rank, Tag: e.Tag, Index: i, Buf: *e.View.buffer()})
		}
	}
	return kept, nil
}
