/* The profiling interface: a wrapper sees the program's calls, and none of the library's own. */
#include "check.h"

static int sends, waits;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
	sends++;
	return PMPI_Send(buffer, count, type, to, tag, comm);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
	waits++;
	return PMPI_Wait(request, status);
}

TEST(wrappers_count_calls) {
	int in[2];
	MPI_Request r[2];
	FOR(i, 2) MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &r[i]);
	MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
	PMPI_Send(&size, 1, MPI_INT, right, 1, WORLD);
	MPI_Wait(&r[0], MPI_STATUS_IGNORE);
	MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
	HOLDS(in, left, size);
	MPI_Sendrecv_replace(in, 2, MPI_INT, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Bcast(in, 2, MPI_INT, 0, WORLD);
	CHECK(sends == 1 && waits == 1);
}
