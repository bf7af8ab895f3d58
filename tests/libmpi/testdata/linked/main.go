//go:build libmpi

// Command linked is a Go rank that has the library linked in, and hands a communicator to C.
package main

/*
#include <mpi.h>

static void add(void *in, void *inout, int *n, MPI_Datatype *type) { *(int *)inout += *(int *)in; }

// sum_ranks sums the members' world ranks into Go's memory, and sends the sum to the next member, whose Go code receives it.
static void sum_ranks(MPI_Comm comm, int *sum) {
	int initialized, world_rank, rank, size;
	MPI_Op op;
	MPI_Comm own;
	MPI_Initialized(&initialized);
	if (!initialized) return;
	MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
	MPI_Comm_test_inter(comm, sum); // an integer result may go to Go's memory too
	MPI_Comm_dup(comm, &own);
	MPI_Comm_rank(own, &rank);
	MPI_Comm_size(own, &size);
	MPI_Op_create(add, 0, &op);
	MPI_Allreduce(&world_rank, sum, 1, MPI_INT, op, own);
	MPI_Op_free(&op);
	MPI_Comm_free(&own);
	MPI_Send(sum, 1, MPI_INT, (rank + 1) % size, world_rank, comm);
}
*/
import "C"

import (
	"fmt"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/libmpi"
)

func main() {
	mpi.Run(func(world *mpi.Comm) error {
		half, err := world.Split(world.Rank()%2, -world.Rank())
		if err != nil {
			return err
		}
		var sum C.int
		C.sum_ranks(C.MPI_Comm(libmpi.Handle(half)), &sum)
		sent, status, err := mpi.RecvValue[int32](half, mpi.AnySource, mpi.AnyTag)
		if err != nil {
			return err
		}
		fmt.Printf("rank %d: sum %d, and %d from rank %d\n", world.Rank(), sum, sent, status.Tag)
		return half.Free()
	})
}
