package main

import "github.com/nempi/nempi/mpi"

func init() {
	kinds["allreduce"] = kind{ops: 1, step: func() {
		must(mpi.Allreduce(world, doubles(in[:bytes]), doubles(out[:bytes]), mpi.Sum))
	}}
	kinds["bcast"] = kind{ops: 1, step: func() {
		must(mpi.Bcast(world, out[:bytes], int(stamp)%size))
		stamp++
	}}
	kinds["alltoall"] = kind{ops: 1, step: func() {
		must(mpi.Alltoall(world, in[:bytes*size], out[:bytes*size]))
	}}
}
