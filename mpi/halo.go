package mpi

import (
	"cmp"
	"fmt"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/mpi/internal/halo"
)

// An Edge is a view that a [Comm.Halo] sends to a rank, or receives from it (one
// neighbour's arguments to MPI_Neighbor_alltoallw_init). Tag tells apart several edges
// between the same two ranks.
type Edge struct {
	Rank, Tag int
	View      View
}

// Halo sets up an exchange between neighbouring ranks once, to be started many times
// (MPI_Neighbor_alltoallw_init). It is collective. recv lists what this rank receives at
// each [Persistent.Start], and send what it sends.
//
// A send edge to rank r pairs with r's receive edge that names this rank and has the
// same Tag. These tags have nothing to do with those of other messages. An edge to
// [ProcNull] is left out. A bad edge, or one with no partner or with two, gives [ErrArg]
// on every rank. Partners that differ in length or element type give [ErrTypeMismatch]
// on every rank.
//
// A Start is not collective: it involves only the neighbours, and ranks may start
// different exchanges in different orders. A rank's views are read and written only
// between its own Start and the completion of that request. A receive view may not
// overlap another view of the exchange.
//
// If c has a context, that can end Halo, but no Start. A Start that needs a rank in
// Finalize gives [ErrClosed], and the exchange then fails on every rank, from that Start
// on. Once a rank of c has failed, Start gives [ErrAborted].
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
