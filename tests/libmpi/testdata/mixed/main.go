// Command mixed is the Go rank of a job of three languages. mixed.c and mixed.py make the same calls, in the same order.
package main

import (
	"fmt"
	"slices"

	"github.com/nempi/nempi/mpi"
	_ "github.com/nempi/nempi/mpi/mpitls"
)

// A round is one pass over the calls.
type round struct {
	*mpi.Comm
	n           int
	nonblocking bool
}

func main() {
	mpi.Run(func(world *mpi.Comm) error {
		for _, n := range []int{3, 20001} {
			for _, nonblocking := range []bool{false, true} {
				r := round{world, n, nonblocking}
				r.messages()
				r.evenParts()
				r.unevenParts()
				r.reductions()
				r.gives("Barrier", nil, func([]int32) error { return world.Barrier() }, func([]int32) mpi.Request { return world.Ibarrier() })
			}
		}
		dup := ok(world.Dup())
		reversed := ok(dup.Split(0, -world.Rank()))
		same("Split", []int32{ok(mpi.BcastValue(reversed, int32(world.Rank()), 0))}, []int32{int32(world.Size() - 1)})
		ok(0, reversed.Free())
		ok(0, dup.Free())
		ok(0, world.Barrier())
		if world.Rank() == 0 {
			fmt.Println("passed")
		}
		return nil
	})
}

func (r round) messages() {
	left, right := (r.Rank()+r.Size()-1)%r.Size(), (r.Rank()+1)%r.Size()
	got, x := make([]int32, r.n), []float64{float64(r.Rank()) + 0.5}
	send := mpi.Issend(r.Comm, series(r.Rank(), r.n), left, r.Rank())
	status := ok(mpi.Recv(r.Comm, got, mpi.AnySource, right))
	same("Recv", got[:status.Count], series(right, r.n))
	ok(send.Wait())
	ok(mpi.Sendrecv(r.Comm, x, left, 9, x, right, 9))
	same("Sendrecv", x, []float64{float64(left) + 0.5})
}

func (r round) evenParts() {
	c, counts := r.Comm, slices.Repeat([]int{r.n}, r.Size())
	mine, all, out, operand := series(c.Rank(), r.n), parts(counts, 0, 1), parts(counts, c.Rank()*c.Size(), 1), series(c.Rank(), c.Size()*r.n)
	for root := range c.Size() {
		r.gives("Gather", r.at(root, all),
			func(dst []int32) error { return mpi.Gather(c, dst, mine, root) },
			func(dst []int32) mpi.Request { return mpi.Igather(c, dst, mine, root) })
		r.gives("Scatter", mine,
			func(dst []int32) error { return mpi.Scatter(c, dst, all, root) },
			func(dst []int32) mpi.Request { return mpi.Iscatter(c, dst, all, root) })
	}
	r.gives("Allgather", all,
		func(dst []int32) error { return mpi.Allgather(c, dst, mine) },
		func(dst []int32) mpi.Request { return mpi.Iallgather(c, dst, mine) })
	r.gives("Alltoall", parts(counts, c.Rank(), c.Size()),
		func(dst []int32) error { return mpi.Alltoall(c, dst, out) },
		func(dst []int32) mpi.Request { return mpi.Ialltoall(c, dst, out) })
	r.gives("ReduceScatterBlock", sums(c.Size(), c.Rank()*r.n, r.n),
		func(dst []int32) error { return mpi.ReduceScatterBlock(c, dst, operand, mpi.Sum) },
		func(dst []int32) mpi.Request { return mpi.IreduceScatterBlock(c, dst, operand, mpi.Sum) })
}

func (r round) unevenParts() {
	c, counts, pairs := r.Comm, make([]int, r.Size()), make([]int, r.Size())
	for i := range counts {
		counts[i], pairs[i] = (i+1)%3*r.n, (i+c.Rank())%3*r.n
	}
	mine, all, out := series(c.Rank(), counts[c.Rank()]), parts(counts, 0, 1), parts(pairs, c.Rank()*c.Size(), 1)
	for root := range c.Size() {
		r.gives("Gatherv", r.at(root, all),
			func(dst []int32) error { return mpi.Gatherv(c, dst, counts, mine, root) },
			func(dst []int32) mpi.Request { return mpi.Igatherv(c, dst, counts, mine, root) })
		r.gives("Scatterv", mine,
			func(dst []int32) error { return mpi.Scatterv(c, dst, all, counts, root) },
			func(dst []int32) mpi.Request { return mpi.Iscatterv(c, dst, all, counts, root) })
	}
	r.gives("Allgatherv", all,
		func(dst []int32) error { return mpi.Allgatherv(c, dst, counts, mine) },
		func(dst []int32) mpi.Request { return mpi.Iallgatherv(c, dst, counts, mine) })
	r.gives("Alltoallv", parts(pairs, c.Rank(), c.Size()),
		func(dst []int32) error { return mpi.Alltoallv(c, dst, pairs, out, pairs) },
		func(dst []int32) mpi.Request { return mpi.Ialltoallv(c, dst, pairs, out, pairs) })
	operand, first := series(c.Rank(), len(all)), len(parts(counts[:c.Rank()], 0, 0))
	r.gives("ReduceScatter", sums(c.Size(), first, len(mine)),
		func(dst []int32) error { return mpi.ReduceScatter(c, dst, operand, counts, mpi.Sum) },
		func(dst []int32) mpi.Request { return mpi.IreduceScatter(c, dst, operand, counts, mpi.Sum) })
}

func (r round) reductions() {
	c, mine := r.Comm, series(r.Rank(), r.n)
	for root := range c.Size() {
		r.gives("Bcast", series(root, r.n),
			func(dst []int32) error { return mpi.Bcast(c, append(dst[:0], mine...), root) },
			func(dst []int32) mpi.Request { return mpi.Ibcast(c, append(dst[:0], mine...), root) })
		r.gives("Reduce", r.at(root, sums(c.Size(), 0, r.n)),
			func(dst []int32) error { return mpi.Reduce(c, dst, mine, mpi.Sum, root) },
			func(dst []int32) mpi.Request { return mpi.Ireduce(c, dst, mine, mpi.Sum, root) })
	}
	allreduce(r, mine, mpi.Max, series(c.Size()-1, r.n))
	allreduce(r, mine, func(first, second []int32) {}, series(0, r.n)) // it keeps its first operand
	allreduce(r, []float64{float64(c.Rank()) + 0.5}, mpi.Sum, []float64{float64(c.Size()*c.Size()) / 2})
	r.gives("Scan", sums(c.Rank()+1, 0, r.n),
		func(dst []int32) error { return mpi.Scan(c, dst, mine, mpi.Sum) },
		func(dst []int32) mpi.Request { return mpi.Iscan(c, dst, mine, mpi.Sum) })
	r.gives("Exscan", sums(c.Rank(), 0, r.n),
		func(dst []int32) error { return mpi.Exscan(c, dst, mine, mpi.Sum) },
		func(dst []int32) mpi.Request { return mpi.Iexscan(c, dst, mine, mpi.Sum) })
}

func allreduce[T comparable](r round, mine []T, op mpi.Op[T], want []T) {
	got := make([]T, len(want))
	if r.nonblocking {
		ok(mpi.Iallreduce(r.Comm, got, mine, op).Wait())
	} else {
		ok(0, mpi.Allreduce(r.Comm, got, mine, op))
	}
	same("Allreduce", got, want)
}

// gives makes the round's form of a collective, whose result must be want.
func (r round) gives(name string, want []int32, blocking func(dst []int32) error, nonblocking func(dst []int32) mpi.Request) {
	got := make([]int32, len(want))
	if r.nonblocking {
		ok(nonblocking(got).Wait())
	} else {
		ok(0, blocking(got))
	}
	same(name, got, want)
}

// at returns v on the root, and nothing elsewhere.
func (r round) at(root int, v []int32) []int32 {
	if r.Rank() != root {
		return nil
	}
	return v
}

func series(seed, n int) []int32 { return parts([]int{n}, seed, 0) }

// parts returns, for each rank r in turn, counts[r] items of the series of seed + r*stride.
func parts(counts []int, seed, stride int) (v []int32) {
	for r, count := range counts {
		for i := range count {
			v = append(v, int32((seed+r*stride)*1000000+i))
		}
	}
	return v
}

// sums returns n items, from the one called first, of the sum of the series of the ranks below end.
func sums(end, first, n int) (v []int32) {
	for i := range n {
		v = append(v, int32(end*(end-1)/2*1000000+end*(first+i)))
	}
	return v
}

func same[T comparable](name string, got, want []T) {
	if !slices.Equal(got, want) {
		panic(fmt.Sprintf("%s gave the wrong %d items", name, len(got)))
	}
}

func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
