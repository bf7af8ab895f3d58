package datatype_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/tests/typecases"
)

// A model is a datatype as the standard defines it: a list of all its elements.
type model struct {
	elems    []element
	lb, ub   int
	explicit bool
}

type element struct{ offset, width int } // the trees' kinds all differ in width

// A placement is one item of a member type.
type placement struct {
	of     *model
	offset int
}

func (m *model) extent() int { return m.ub - m.lb }

func newModel(t *typecases.Tree) *model {
	if basic, ok := typecases.Basic[t.Kind]; ok {
		return &model{elems: []element{{0, basic.Size()}}, ub: basic.Size()}
	}
	var members []*model
	for i := range t.Of {
		members = append(members, newModel(&t.Of[i]))
	}
	var items []placement
	place := func(of *model, offset, n int) {
		for i := range n {
			items = append(items, placement{of, offset + i*of.extent()})
		}
	}
	unit := 1
	if t.Kind == "vector" || t.Kind == "indexed" {
		unit = members[0].extent()
	}
	switch t.Kind {
	case "contiguous":
		place(members[0], 0, t.Count)
	case "vector", "hvector":
		for i := range t.Count {
			place(members[0], i*t.Stride*unit, t.Block)
		}
	case "indexed", "hindexed", "struct":
		for i, n := range t.Blocks {
			place(members[i%len(members)], t.Displs[i]*unit, n)
		}
	case "resized":
		return &model{elems: members[0].elems, lb: t.LB, ub: t.LB + t.Extent, explicit: true}
	case "subarray":
		indices, total := boxIndices(t)
		for _, i := range indices {
			place(members[0], i*members[0].extent(), 1)
		}
		return &model{elems: combine(items).elems, ub: total * members[0].extent(), explicit: true}
	}
	return combine(items)
}

// boxIndices returns which of an array's total items lie in a subarray.
func boxIndices(t *typecases.Tree) (indices []int, total int) {
	total = 1
	for _, size := range t.Sizes {
		total *= size
	}
	for i := range total {
		inside, rest := true, i
		for d := range t.Sizes {
			if !t.ColumnMajor {
				d = len(t.Sizes) - 1 - d
			}
			at := rest%t.Sizes[d] - t.Starts[d]
			inside, rest = inside && at >= 0 && at < t.Subsizes[d], rest/t.Sizes[d]
		}
		if inside {
			indices = append(indices, i)
		}
	}
	return indices, total
}

func combine(items []placement) *model {
	m := &model{explicit: slices.ContainsFunc(items, func(p placement) bool { return p.of.explicit })}
	var lbs, ubs []int
	align := 1
	for _, p := range items {
		for _, e := range p.of.elems {
			m.elems = append(m.elems, element{p.offset + e.offset, e.width})
			align = max(align, e.width)
		}
		if p.of.explicit || !m.explicit && len(p.of.elems) > 0 {
			lbs, ubs = append(lbs, p.offset+p.of.lb), append(ubs, p.offset+p.of.ub)
		}
	}
	if len(lbs) > 0 {
		m.lb, m.ub = slices.Min(lbs), slices.Max(ubs)
	}
	for !m.explicit && m.extent()%align != 0 {
		m.ub++
	}
	return m
}

// answers returns the case of count items of tree, as the model sees it.
func answers(t require.TestingT, tree typecases.Tree, count int) *typecases.Case {
	built, err := tree.Build()
	require.NoError(t, err)
	m := newModel(&tree)
	c := &typecases.Case{Type: built, Tree: tree, Count: count, LB: m.lb, Extent: m.extent()}
	var starts, ends []int
	for _, e := range m.elems {
		c.Size += e.width
		starts, ends = append(starts, e.offset), append(ends, e.offset+e.width)
	}
	if c.Size > 0 {
		c.TrueLB, c.TrueExtent = slices.Min(starts), slices.Max(ends)-slices.Min(starts)
	}
	for i := range count {
		for _, e := range m.elems {
			c.Runs = append(c.Runs, [2]int{i*m.extent() + e.offset, e.width})
		}
	}
	return c
}

// A chooser returns a number from lo to hi, both included.
type chooser func(lo, hi int) int

func rapidChooser(t *rapid.T) chooser {
	return func(lo, hi int) int { return rapid.IntRange(lo, hi).Draw(t, "choice") }
}

var leaves = slices.Sorted(maps.Keys(typecases.Basic))

// length returns a small count, which is seldom zero.
func (pick chooser) length() int { return []int{2, 1, 3, 1, 2, 4, 1, 2, 3, 0}[pick(0, 9)] }

func (pick chooser) tree(depth int) typecases.Tree {
	constructors := []string{"struct", "vector", "resized", "hvector", "indexed", "hindexed", "subarray", "contiguous"}
	choice := pick(0, len(constructors))
	if depth == 0 || choice == len(constructors) {
		return typecases.Tree{Kind: leaves[pick(0, len(leaves)-1)]}
	}
	t := typecases.Tree{Kind: constructors[choice], Of: []typecases.Tree{pick.tree(depth - 1)}}
	far := 6
	if t.Kind != "vector" && t.Kind != "indexed" {
		far = 48
	}
	switch t.Kind {
	case "contiguous", "vector", "hvector":
		t.Count, t.Block, t.Stride = pick.length(), pick.length(), pick(-far/2, far)
	case "resized":
		t.LB, t.Extent = pick(-far, far), pick(-far/2, far)
	case "subarray":
		t.ColumnMajor = pick(0, 1) == 1
		for range pick(1, 2) {
			sub, start := pick.length(), pick(0, 2)
			t.Subsizes, t.Starts, t.Sizes = append(t.Subsizes, sub), append(t.Starts, start), append(t.Sizes, start+sub+pick(0, 1))
		}
	default:
		for i := range pick(1, 3) {
			t.Blocks, t.Displs = append(t.Blocks, pick.length()), append(t.Displs, pick(-far/2, far))
			if t.Kind == "struct" && i > 0 {
				t.Of = append(t.Of, pick.tree(depth-1))
			}
		}
	}
	return t
}

// usableCase returns a random case that touches no negative offset.
func (pick chooser) usableCase(t require.TestingT, depth int) *typecases.Case {
	c := answers(t, pick.tree(depth), pick.length()*pick(1, 6))
	lowest := 0
	for _, r := range c.Runs {
		lowest = min(lowest, r[0])
	}
	if lowest == 0 {
		return c
	}
	return answers(t, typecases.Tree{Kind: "hindexed", Blocks: []int{1}, Displs: []int{-lowest}, Of: []typecases.Tree{c.Tree}}, c.Count)
}

func TestModelAgreesWithCases(t *testing.T) {
	for _, c := range typecases.Load(t) {
		m := newModel(&c.Tree)
		require.Equal(t, [2]int{c.LB, c.Extent}, [2]int{m.lb, m.extent()}, c.Name)
	}
}

func TestAgainstModel(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pick := rapidChooser(t)
		for range 5 {
			checkCase(t, answers(t, pick.tree(3), pick.length()), 1)
			checkCase(t, pick.usableCase(t, 3), 2)
		}
	})
}

func TestMatchingAgainstModel(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		pick := rapidChooser(t)
		c := pick.usableCase(t, 3)
		if len(c.Runs) == 0 {
			return
		}
		buf, err := layout.Typed(make([]byte, c.Reach()), c.Count, (*layout.Type)(c.Type))
		require.NoError(t, err)

		// The sender lists a prefix of the receiver's elements one by one.
		byWidth := map[int]*datatype.Type{1: datatype.Int8, 2: datatype.Int16, 4: datatype.Int32, 8: datatype.Float64}
		var members []*datatype.Type
		for i := range pick(1, min(2*len(c.Runs), 300)) {
			members = append(members, byWidth[c.Runs[i%len(c.Runs)][1]])
		}
		accepted := func() bool {
			sent := (*layout.Type)(datatype.Must(datatype.Struct(slices.Repeat([]int{1}, len(members)), make([]int, len(members)), members)))
			require.True(t, buf.Accepts(layout.Raw, sent.Size()))
			require.Equal(t, members[len(members)-1].Size() == 1, buf.Accepts(layout.Raw, sent.Size()-1))
			return buf.Accepts(sent.Sig(), sent.Size())
		}
		require.True(t, accepted())

		i := pick(0, len(members)-1)
		twins := map[int]*datatype.Type{1: datatype.Bool, 2: datatype.Uint16, 4: datatype.Float32, 8: datatype.Int64}
		members[i] = twins[members[i].Size()]
		require.False(t, accepted())
	})
}
