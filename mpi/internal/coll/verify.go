package coll

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// A callSummary is what a rank says of its call under -check.
type callSummary struct {
	name, op    word // op is empty unless it is predefined
	detail      [detailBytes]byte
	detailSum   uint32 // as detail may be cut short
	root, bytes int    // bytes is negative where ranks may differ
}

// detailBytes is about a line of a message. A longer detail is cut, and still compared by its checksum.
const detailBytes = 96

// A word holds the longest name of a call or of a predefined Op.
type word [24]byte

func text(b []byte) string { return string(bytes.TrimRight(b, "\x00")) }

func summaryOf(call *spec.Call, detail string) callSummary {
	c := callSummary{root: call.Root, detailSum: crc32.ChecksumIEEE([]byte(detail))}
	copy(c.name[:], call.Name)
	copy(c.detail[:], detail)
	if call.Op != nil {
		copy(c.op[:], call.Predefined)
	}
	switch {
	case call.Varied:
		c.bytes = -1
	case call.Kind == spec.Bcast || call.Kind == spec.Scatter:
		c.bytes = call.Dst.Size(0)
	default:
		c.bytes = len(call.Src.Mem)
	}
	return c
}

// form returns the name that the calls which may meet this one share.
func (c *callSummary) form() string {
	name, view := strings.CutSuffix(strings.TrimSuffix(text(c.name[:]), "Value"), "View")
	if view && c.bytes < 0 {
		return name + "v"
	}
	return name
}

func (c *callSummary) meets(other *callSummary) bool {
	return c.form() == other.form() && c.root == other.root && c.bytes == other.bytes && c.detailSum == other.detailSum
}

func (c *callSummary) String() string {
	var with []string
	if c.root != spec.Everyone {
		with = append(with, fmt.Sprint("root ", c.root))
	}
	if c.bytes > 0 {
		with = append(with, fmt.Sprint(c.bytes, " bytes"))
	}
	if detail := text(c.detail[:]); detail != "" {
		with = append(with, detail)
	}
	return strings.TrimSuffix(text(c.name[:])+" with "+strings.Join(with, " and "), " with ")
}

func disagree(format string, args ...any) error {
	return errs.New(errs.Arg, "the ranks disagree: "+format, args...)
}

// verify adds the steps that fail on every rank alike, unless all are in the same call.
func (x *Run) verify() {
	r := x.round()
	r.elem, r.kind = layout.Byte, spec.Check
	summaries := share(&r, summaryOf(&x.Call, x.detail))
	r.then(func(*Run, *step) { x.task.Fail(compare(summaries)) }, nil, 0)
	if x.Varied {
		x.verifyParts(&r)
	}
}

func compare(summaries []callSummary) error {
	for rank := range summaries {
		if c := &summaries[rank]; !c.meets(&summaries[0]) {
			return disagree("rank 0 called %v, and rank %d called %v", &summaries[0], rank, c)
		}
	}
	// An Op of the program's own may mean any of the predefined.
	first := slices.IndexFunc(summaries, func(c callSummary) bool { return c.op != word{} })
	for rank, c := range summaries {
		if c.op != (word{}) && c.op != summaries[first].op {
			return disagree("rank %d passed the Op %s, and rank %d passed %s", first, text(summaries[first].op[:]), rank, text(c.op[:]))
		}
	}
	return nil
}

// verifyParts compares what each rank has for each other with what that expects.
func (x *Run) verifyParts(r *round) {
	outgoing, expected, coming := make([]int, r.size), make([]int, r.size), make([]int, r.size)
	for peer := range outgoing {
		outgoing[peer], expected[peer] = x.between(r.me, peer, &x.Src), x.between(peer, r.me, &x.Dst)
	}
	parts := func(s []int) *spec.Parts {
		return &spec.Parts{Mem: layout.Bytes(s), Elem: layout.Byte, Block: layout.Elem[int]().Size()}
	}
	r.alltoall(parts(coming), parts(outgoing))
	type complaint struct{ from, has, expected int }
	var complaints []complaint
	r.then(func(*Run, *step) {
		for from, has := range coming {
			if has != expected[from] {
				complaints[r.me] = complaint{from, has, expected[from]}
				return
			}
		}
	}, nil, 0)
	complaints = share(r, complaint{})
	r.then(func(*Run, *step) {
		for rank, c := range complaints {
			if c.has != c.expected {
				x.task.Fail(disagree("rank %d has %d bytes for rank %d, which expects %d", c.from, c.has, rank, c.expected))
			}
		}
	}, nil, 0)
}

// between returns how many bytes of p, which is this rank's Src or Dst in a v form, go from one rank to another.
func (x *Run) between(from, to int, p *spec.Parts) int {
	switch {
	case x.Kind == spec.Gather && to != x.Root, x.Kind == spec.Scatter && from != x.Root:
		return 0
	case p == &x.Src && (x.Kind == spec.Gather || x.Kind == spec.Allgather):
		return p.Size(0)
	case p == &x.Src:
		return p.Size(to)
	case x.Kind == spec.Scatter || x.Kind == spec.ReduceScatter:
		return p.Size(0)
	}
	return p.Size(from)
}

// share adds the steps that fill the result with every rank's v.
func share[T any](r *round, v T) []T {
	all := make([]T, r.size)
	all[r.me] = v
	r.allgatherByDoubling(&spec.Parts{Mem: layout.Bytes(all), Block: layout.Elem[T]().Size()}, nobody)
	return all
}
