package halo

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/observe"
)

// A bundle is all the edges to one rank, or all those from it, in the order of
// their tags. It is never empty.
type bundle []Edge

func (b bundle) rank() int { return b[0].Rank }

func (b bundle) bytes() (n int) {
	for i := range b {
		n += b[i].Buf.Size()
	}
	return n
}

// bundles are in the order of their ranks.
type bundles []bundle

// with returns the edges to or from rank, if there are any.
func (all bundles) with(rank int) bundle {
	if i, found := slices.BinarySearchFunc(all, rank, func(b bundle, rank int) int { return cmp.Compare(b.rank(), rank) }); found {
		return all[i]
	}
	return nil
}

// A summary is a send edge, as its receiver is told of it.
type summary struct {
	tag, index, bytes int
	sig               layout.Sig
}

// match returns a rank's edges in bundles, once every edge of every rank has one
// partner that fits it. So the two ends of a bundle list partners in the same order.
func match(c *core.Comm, recv, send []Edge, refusal error) (in, out bundles, err error) {
	in, twiceIn := bundled(recv, "recv", "from")
	out, twiceOut := bundled(send, "send", "to")
	refusal = cmp.Or(refusal, twiceIn, twiceOut)
	if refusal == nil && c.World().Place().Settings.Check {
		refusal = overlap(recv)
	}
	// These faults come first, as each of them may leave another rank's edge with no partner.
	if err := agree(c, refusal); err != nil {
		return nil, nil, err
	}

	summaries := make(map[int][]summary, len(out))
	for i := range send {
		e := &send[i]
		summaries[e.Rank] = append(summaries[e.Rank], summary{tag: e.Tag, index: e.Index, bytes: e.Buf.Size(), sig: e.Buf.Item().Sig()})
	}
	sent, err := coll.Exchange(c, call, summaries)
	if err != nil {
		return nil, nil, err
	}
	return in, out, agree(c, pairAll(c.PointToPoint().Rank(), in, sent))
}

// bundled sorts edges, and divides them among their ranks. list and direction are for the error.
func bundled(edges []Edge, list, direction string) (all bundles, err error) {
	slices.SortFunc(edges, func(a, b Edge) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Tag, b.Tag), cmp.Compare(a.Index, b.Index))
	})
	first := 0
	for i := range edges {
		switch e := &edges[i]; {
		case i+1 == len(edges) || edges[i+1].Rank != e.Rank:
			all, first = append(all, edges[first:i+1]), i+1
		case edges[i+1].Tag == e.Tag:
			return nil, errs.New(errs.Arg, "%s[%d] and %s[%d] are both %s rank %d with tag %d; give each a tag of its own",
				list, e.Index, list, edges[i+1].Index, direction, e.Rank, e.Tag)
		}
	}
	return all, nil
}

func overlap(recv []Edge) error {
	bufs := make([]layout.Buffer, len(recv))
	for i := range recv {
		bufs[i] = recv[i].Buf
	}
	if i, j, found := observe.Overlapping(bufs); found {
		return errs.New(errs.Arg, "the views of %s and %s overlap", recvName(&recv[i]), recvName(&recv[j]))
	}
	return nil
}

func recvName(e *Edge) string {
	return fmt.Sprintf("recv[%d] (from rank %d, tag %d)", e.Index, e.Rank, e.Tag)
}

// pairAll checks the receive edges of rank me against the send edges that others have for it.
func pairAll(me int, in bundles, sent map[int][]summary) error {
	senders := slices.Collect(maps.Keys(sent))
	for _, b := range in {
		senders = append(senders, b.rank())
	}
	slices.Sort(senders)
	for _, from := range slices.Compact(senders) {
		if err := pair(me, from, in.with(from), sent[from]); err != nil {
			return err
		}
	}
	return nil
}

// pair is pairAll for one sender. Both lists are in the order of their tags.
func pair(me, from int, recv bundle, send []summary) error {
	sendName := func(s summary) string {
		return fmt.Sprintf("rank %d's send[%d] (to rank %d, tag %d)", from, s.index, me, s.tag)
	}
	for ; len(recv) > 0 || len(send) > 0; recv, send = recv[1:], send[1:] {
		if len(send) == 0 || len(recv) > 0 && recv[0].Tag < send[0].tag {
			return errs.New(errs.Arg, "%s has no partner: rank %d has no send edge to rank %d with that tag", recvName(&recv[0]), from, me)
		}
		if len(recv) == 0 || send[0].tag < recv[0].Tag {
			return errs.New(errs.Arg, "%s has no partner: rank %d has no receive edge from rank %d with that tag", sendName(send[0]), me, from)
		}
		if r, s := &recv[0], send[0]; r.Buf.Size() != s.bytes || !r.Buf.Accepts(s.sig, s.bytes) {
			return errs.New(errs.TypeMismatch, "%s has %d bytes of %v, but %s has %d bytes of %v; partners must agree in length and kinds",
				recvName(r), r.Buf.Size(), r.Buf.Item().Sig(), sendName(s), s.bytes, s.sig)
		}
	}
	return nil
}

// agree gives every rank the fault of the lowest rank that has one. It is collective.
func agree(c *core.Comm, own error) error {
	rank, text, kind, err := coll.FirstFailure(c, call, own)
	if err != nil || rank < 0 {
		return err
	}
	if !errors.Is(kind, errs.TypeMismatch) {
		kind = errors.Join(errs.Arg, kind) // a view of pointers is a bad argument too
	}
	return errs.New(kind, "in rank %d's edges, %s", rank, text)
}
