/* Two ranks for mpirun's diagnostics to describe. Run one test at a time. */
#include "check.h"

TEST(traffic) {
	int *v = blank(100);
	if (rank == 0) FOR(i, 5) MPI_Send(v, 100, MPI_INT, 1, 0, WORLD);
	else FOR(i, 5) MPI_Recv(v, 100, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Allreduce(MPI_IN_PLACE, v, 1, MPI_INT, MPI_MAX, WORLD);
}

TEST(wrong_tag) {
	if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 7, WORLD, MPI_STATUS_IGNORE);
	else MPI_Send(NULL, 0, MPI_INT, 0, 8, WORLD);
}

TEST(changed_buffer) {
	int *v = blank(MANY);
	MPI_Request request = MPI_REQUEST_NULL;
	if (rank == 0) MPI_Isend(v, MANY, MPI_INT, 1, 2, WORLD, &request), v[0]++;
	MPI_Barrier(WORLD);
	if (rank == 1) MPI_Recv(v, MANY, MPI_INT, 0, 2, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}
