package main

import (
	"slices"

	"github.com/nempi/nempi/mpi"
)

// nextRoot rotates the root, so that no rank can run ahead of the others.
func nextRoot() int {
	stamp++
	return int(stamp) % size
}

func barrier()   { must(world.Barrier()) }
func bcast()     { must(mpi.Bcast(world, out[:bytes], nextRoot())) }
func gather()    { must(mpi.Gather(world, in[:bytes*size], out[:bytes], nextRoot())) }
func allgather() { must(mpi.Allgather(world, in[:bytes*size], out[:bytes])) }
func alltoall()  { must(mpi.Alltoall(world, in[:bytes*size], out[:bytes*size])) }
func split()     { must(must2(world.Split(0, -rank)).Free()) }

func alltoallv() loop {
	counts := slices.Repeat([]int{bytes}, size)
	return loop{ops: 1, step: func() { must(mpi.Alltoallv(world, in[:bytes*size], counts, out[:bytes*size], counts)) }}
}

func allreduce() {
	must(mpi.Allreduce(world, doubles(in[:bytes]), doubles(out[:bytes]), mpi.Sum))
}

func iallreduce() {
	must2(mpi.Iallreduce(world, doubles(in[:bytes]), doubles(out[:bytes]), mpi.Sum).Wait())
}

func reduce() {
	must(mpi.Reduce(world, doubles(in[:bytes]), doubles(out[:bytes]), mpi.Sum, nextRoot()))
}

func reducescatter() {
	must(mpi.ReduceScatterBlock(world, doubles(in[:bytes]), doubles(out[:bytes*size]), mpi.Sum))
}
