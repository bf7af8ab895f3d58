package coll

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// A claim is what a rank says of its call, all of which must be the same on every rank.
type claim struct {
	name        [24]byte
	root, bytes int // bytes is negative where ranks may differ
}

func claimOf(call *Call) claim {
	c := claim{root: call.Root}
	// These forms may meet the plain one.
	copy(c.name[:], strings.TrimSuffix(strings.TrimSuffix(call.Name, "Value"), "View"))
	switch {
	case call.Varied:
		c.bytes = -1
	case call.Gapped.Size() > 0:
		c.bytes = call.Gapped.Size()
	case call.Kind == Bcast || call.Kind == Scatter:
		c.bytes = len(call.Dst.Mem)
	default:
		c.bytes = len(call.Src.Mem)
	}
	return c
}

func (c claim) String() string {
	text, joint := string(bytes.TrimRight(c.name[:], "\x00")), " with "
	if c.root != Everyone {
		text, joint = fmt.Sprintf("%s with root %d", text, c.root), " and "
	}
	if c.bytes > 0 {
		text += fmt.Sprintf("%s%d bytes", joint, c.bytes)
	}
	return text
}

// verify fails on every rank alike, unless all are in the same call.
func verify(r round, call *Call) error {
	r.elem = layout.Byte
	claims := share(&r, claimOf(call))
	for rank, c := range claims {
		if r.err == nil && c != claims[0] {
			return errs.New(errs.Arg, "the ranks disagree: rank 0 called %v, and rank %d called %v", claims[0], rank, c)
		}
	}
	if call.Varied {
		verifyParts(&r, call)
	}
	return r.err
}

// verifyParts compares what each rank has for each other with what that expects.
func verifyParts(r *round, call *Call) {
	offered, coming := make([]int, r.size), make([]int, r.size)
	for to := range offered {
		offered[to] = call.Src.lengthFor(to, call.Kind == Allgather || call.Kind == Gather && to == call.Root)
	}
	block := layout.For[int]().Size()
	r.alltoall(&Parts{Mem: layout.Bytes(coming), Block: block}, &Parts{Mem: layout.Bytes(offered), Block: block})
	type complaint struct{ from, has, expected int }
	var mine complaint
	for from, has := range coming {
		if expected := call.Dst.lengthFor(from, call.Kind == Scatter && from == call.Root); has != expected {
			mine = complaint{from, has, expected}
			break
		}
	}
	for rank, c := range share(r, mine) {
		if c.has != c.expected {
			r.fail(errs.New(errs.Arg, "the ranks disagree: rank %d has %d bytes for rank %d, which expects %d", c.from, c.has, rank, c.expected))
		}
	}
}

// lengthFor returns how much of a v form's buffer concerns a rank. If the buffer
// is not divided, that is all or nothing.
func (p *Parts) lengthFor(rank int, all bool) int {
	switch {
	case p.Offsets != nil:
		return len(p.Part(rank))
	case all:
		return len(p.Mem)
	}
	return 0
}

// share returns every rank's v.
func share[T any](r *round, v T) []T {
	all := make([]T, r.size)
	all[r.me] = v
	r.allgatherByDoubling(&Parts{Mem: layout.Bytes(all), Block: layout.For[T]().Size()}, nobody)
	return all
}
