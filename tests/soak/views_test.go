package soak

import (
	"errors"
	"fmt"
	"slices"

	"github.com/nempi/nempi/mpi"
)

// mostPicked bounds a Picked view, whose indices take eight times the room of its bytes.
const mostPicked = 64 << 10

// views stand for parts of slices, each in a layout that the other ranks do not know.
type views struct {
	way   int
	backs []func()
}

func (l *lane) views() *views { return &views{way: l.key + l.c.Rank()} }

// of returns a view of part, or of a copy of it.
func (v *views) of(part []byte) mpi.View {
	v.way++
	switch n := len(part); {
	case v.way%3 == 0:
		buf := spread(part, 1, 2)
		v.backs = append(v.backs, func() {
			for i := range part {
				part[i] = buf[2*i]
			}
			match(spread(part, 1, 2), buf)
		})
		return mpi.Strided(buf, n, 1, 2)
	case v.way%3 == 1 && n <= mostPicked:
		buf, indices := slices.Clone(part), make([]int, n)
		slices.Reverse(buf)
		for i := range indices {
			indices[i] = n - 1 - i
		}
		v.backs = append(v.backs, func() {
			for i, index := range indices {
				part[i] = buf[index]
			}
		})
		return mpi.Picked(buf, indices)
	}
	return mpi.Whole(part)
}

// each returns a view for each count, or none if all is too short, as it is away from the root.
func (v *views) each(all []byte, counts []int) (list []mpi.View) {
	for _, part := range cut(all, counts) {
		list = append(list, v.of(part))
	}
	return list
}

// copyBack puts what the copies hold in the parts.
func (v *views) copyBack() {
	for _, back := range v.backs {
		back()
	}
}

func cut(all []byte, counts []int) (parts [][]byte) {
	for _, n := range counts {
		if n > len(all) {
			return nil
		}
		parts, all = append(parts, all[:n]), all[n:]
	}
	return parts
}

// onViews reports whether this rank calls a View form, which meets the v form on the others.
func (l *lane) onViews() bool { return l.rng.Uint64()>>l.c.Rank()&1 == 1 }

// sparse runs a collective in which only some pairs of ranks meet, or Shuffle or Agree.
func (l *lane) sparse() {
	c, me, size := l.c, l.c.Rank(), l.c.Size()
	src, out, want, in := l.exchange(true)
	meet := func(from, to int) bool { return (l.key+from*from+3*to)%3 != 0 && (l.key>>4+from+to)%4 != 0 }
	switch l.rng.IntN(4) {
	case 0:
		going := map[int][]byte{}
		for to, part := range cut(src, out) {
			if meet(me, to) {
				going[to] = part
			}
		}
		got := ok(mpi.Exchange(c, going))
		for from, part := range cut(want, in) {
			arrived, found := got[from]
			if must.Equal(meet(from, me), found); found {
				match(part, arrived)
			}
		}
	case 1:
		v, dst := l.views(), l.landing(len(want))
		var recv, send []mpi.Edge
		for rank, part := range cut(dst, in) {
			recv = append(recv, mpi.Edge{Rank: rank, Tag: rank, View: v.of(part)})
		}
		for rank, part := range cut(src, out) {
			send = append(send, mpi.Edge{Rank: rank, Tag: me, View: v.of(part)})
		}
		plan := ok(c.Halo(recv, send))
		for range 1 + l.rng.IntN(3) {
			ok(wait(plan.Start(), l.rng.IntN(waitWays)))
			v.copyBack()
			landed(want, dst)
			copy(dst, blanks(len(dst)))
		}
		check(plan.Free())
	case 2:
		counts, owner := l.counts(size, true), func(b byte) int { return mpi.BlockOf(256, size, int(b)) }
		lo, hi := mpi.Block(256, size, me)
		mine := slices.DeleteFunc(join(l.pattern, counts, 0, 1), func(b byte) bool { return int(b) < lo || int(b) >= hi })
		match(append(blanks(5), mine...), ok(mpi.Shuffle(c, blanks(5), l.outgoing(counts[me], me), owner)))
	default:
		var own error
		lowest := l.rng.IntN(size + 1)
		if me >= lowest {
			own = errors.New("a failure")
		}
		if err := c.Agree(own); lowest == size {
			check(err)
		} else {
			must.ErrorContains(err, fmt.Sprintf("rank %d failed: a failure", lowest))
		}
	}
}
