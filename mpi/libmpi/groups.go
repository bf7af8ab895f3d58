//go:build libmpi

package libmpi

// Groups.

// #include "backend.h"
import "C"

import (
	"slices"
	"sync"
)

// A group is an MPI_Group. It never changes.
type group struct {
	members []int32 // each one's rank in the job
	me      int32   // this rank's, whether or not it is a member

	indexed sync.Once
	ranks   map[int32]int // the reverse of members
}

var (
	groups = table[*group]{kind: "MPI_Group", null: C.MPI_GROUP_NULL, class: C.MPI_ERR_GROUP}

	emptyGroup = new(group)
)

func groupOf(h handle) *group {
	if h == C.MPI_GROUP_EMPTY {
		return emptyGroup
	}
	return *groups.get(h)
}

func (g *group) newHandle() handle {
	if len(g.members) == 0 {
		return C.MPI_GROUP_EMPTY
	}
	return groups.add(g)
}

// rankOf returns the number in g of a rank of the job, or MPI_UNDEFINED.
func (g *group) rankOf(member int32) int {
	g.indexed.Do(func() {
		g.ranks = make(map[int32]int, len(g.members))
		for rank, m := range g.members {
			g.ranks[m] = rank
		}
	})
	if rank, found := g.ranks[member]; found {
		return rank
	}
	return C.MPI_UNDEFINED
}

func (g *group) has(member int32) bool { return g.rankOf(member) >= 0 }

func (g *group) member(rank int) int32 {
	if uint(rank) >= uint(len(g.members)) {
		fail(C.MPI_ERR_RANK, "rank %d is not in this group of %d", rank, len(g.members))
	}
	return g.members[rank]
}

// where returns the members of g that other has, or those that it lacks.
func (g *group) where(other *group, has bool) *group {
	return &group{me: g.me, members: slices.DeleteFunc(slices.Clone(g.members), func(m int32) bool { return other.has(m) != has })}
}

func (g *group) compare(other *group) int {
	switch {
	case slices.Equal(g.members, other.members):
		return C.MPI_IDENT
	case len(g.members) == len(other.members) && len(g.where(other, false).members) == 0:
		return C.MPI_SIMILAR
	}
	return C.MPI_UNEQUAL
}

//export nempi_Group_rank
func nempi_Group_rank(h handle, rank, size ints) (code C.int) {
	defer catch(&code)
	g := groupOf(h)
	size.put(len(g.members))
	if rank.given() {
		rank.put(g.rankOf(g.me))
	}
	return
}

func length(n int) int {
	if n < 0 {
		fail(C.MPI_ERR_ARG, "the length %d is negative", n)
	}
	return n
}

//export nempi_Group_translate_ranks
func nempi_Group_translate_ranks(from handle, n int, ranks ints, to handle, translated ints) (code C.int) {
	defer catch(&code)
	a, b := groupOf(from), groupOf(to)
	for i := range length(n) {
		rank := ranks.get(i)
		if rank != C.MPI_PROC_NULL {
			rank = b.rankOf(a.member(rank))
		}
		translated.set(i, rank)
	}
	return
}

//export nempi_Group_compare
func nempi_Group_compare(a, b handle, result ints) (code C.int) {
	defer catch(&code)
	result.put(groupOf(a).compare(groupOf(b)))
	return
}

//export nempi_Group_union
func nempi_Group_union(how int, first, second handle, made ints) (code C.int) {
	defer catch(&code)
	a, b := groupOf(first), groupOf(second)
	g := a.where(b, how == C.NEMPI_INTERSECTION)
	if how == C.NEMPI_UNION {
		g = &group{me: max(a.me, b.me), members: slices.Concat(a.members, b.where(a, false).members)} // the empty group's is 0
	}
	made.setHandle(g.newHandle())
	return
}

// choose returns the group of some of g's ranks, or of the others.
func (g *group) choose(ranks []int, include bool) *group {
	chosen := &group{me: g.me}
	for _, rank := range ranks {
		chosen.members = append(chosen.members, g.member(rank))
	}
	for i, member := range chosen.members {
		if chosen.rankOf(member) != i {
			fail(C.MPI_ERR_RANK, "rank %d is named twice", ranks[i])
		}
	}
	if include {
		return chosen
	}
	return g.where(chosen, false)
}

//export nempi_Group_incl
func nempi_Group_incl(include int, h handle, n int, ranks, made ints) (code C.int) {
	defer catch(&code)
	made.setHandle(groupOf(h).choose(ranks.read(length(n)), include != 0).newHandle())
	return
}

//export nempi_Group_range_incl
func nempi_Group_range_incl(include int, h handle, n int, ranges, made ints) (code C.int) {
	defer catch(&code)
	var ranks []int
	g := groupOf(h)
	for r := range slices.Chunk(ranges.read(3*length(n)), 3) {
		first, last, stride := r[0], r[1], r[2]
		if stride == 0 || (last-first)*stride < 0 {
			fail(C.MPI_ERR_ARG, "a stride of %d does not lead from rank %d to rank %d", stride, first, last)
		}
		for rank := first; (last-rank)*stride >= 0; rank += stride {
			g.member(rank)
			ranks = append(ranks, rank)
		}
	}
	made.setHandle(g.choose(ranks, include != 0).newHandle())
	return
}

//export nempi_Group_free
func nempi_Group_free(h ints) (code C.int) {
	defer catch(&code)
	if h.handle() == C.MPI_GROUP_EMPTY {
		h.setHandle(C.MPI_GROUP_NULL)
	} else {
		groups.take(h)
	}
	return
}
