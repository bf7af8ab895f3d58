/* Cartesian topologies, and the neighbourhood collectives on them. */
#include "check.h"
#include "forms.h"

#define DIVIDES(n, given, ...) do { int *dims = given; MPI_Dims_create(n, LENGTH(INTS(__VA_ARGS__)), dims); HOLDS(dims, __VA_ARGS__); } while (0)

TEST(balanced_dimensions) {
	DIVIDES(6, INTS(0, 0), 3, 2);
	DIVIDES(7, INTS(0, 0), 7, 1);
	DIVIDES(6, INTS(0, 3, 0), 2, 3, 1);
	DIVIDES(1, INTS(0, 0, 0), 1, 1, 1);
	DIVIDES(72, INTS(0, 0), 9, 8);
	DIVIDES(60, INTS(0, 0, 0), 5, 4, 3);
	DIVIDES(12, INTS(4, 3), 4, 3);
}

static int topology(MPI_Comm comm) {
	int kind = -1;
	MPI_Topo_test(comm, &kind);
	return kind;
}

/* The grid's rows do not wrap, and its columns do. */
static int rows, columns;

static MPI_Comm grid(void) {
	MPI_Comm comm;
	rows = size == 4 ? 2 : 1, columns = size / rows;
	MPI_Cart_create(WORLD, 2, INTS(rows, columns), INTS(0, 7), 0, &comm);
	return comm;
}

static int moved(int down, int across) {
	int row = rank / columns + down, column = (rank + across + 10 * columns) % columns;
	return row < 0 || row >= rows ? MPI_PROC_NULL : row * columns + column;
}

TEST(coordinates_and_shifts) {
	MPI_Comm original = grid(), comm, split;
	MPI_Comm_dup(original, &comm);
	MPI_Comm_free(&original);
	MPI_Comm_split(comm, 0, 0, &split);
	CHECK(topology(comm) == MPI_CART && topology(split) == MPI_UNDEFINED && topology(WORLD) == MPI_UNDEFINED);
	int n, dims[3] = {0, 0, UNTOUCHED}, periods[3], at[3], from, to;
	MPI_Cartdim_get(comm, &n);
	MPI_Cart_get(comm, 3, dims, periods, at);
	CHECK(n == 2 && !periods[0] && periods[1]);
	HOLDS(dims, rows, columns, UNTOUCHED);
	HOLDS(at, rank / columns, rank % columns);
	FOR(r, size) {
		MPI_Cart_coords(comm, r, 2, at);
		HOLDS(at, r / columns, r % columns);
		MPI_Cart_rank(comm, INTS(at[0], at[1] - 3 * columns), &n);
		EQUAL(n, r);
	}
	for (int by = -5; by <= 5; by++) {
		MPI_Cart_shift(comm, 0, by, &from, &to);
		CHECK(from == moved(-by, 0) && to == moved(by, 0));
		MPI_Cart_shift(comm, 1, by, &from, &to);
		CHECK(from == moved(0, -by) && to == moved(0, by));
	}
	MPI_Comm_free(&split);
	MPI_Comm_free(&comm);
}

TEST(subgrids) {
	MPI_Comm comm = grid(), sub;
	FOR(keep, 2) {
		int length, wraps, at, all[MAX_RANKS];
		MPI_Cart_sub(comm, INTS(keep == 0, keep == 1), &sub);
		MPI_Cart_get(sub, 1, &length, &wraps, &at);
		CHECK(length == (keep ? columns : rows) && !!wraps == keep && at == (keep ? rank % columns : rank / columns));
		MPI_Allgather(&rank, 1, MPI_INT, all, 1, MPI_INT, sub);
		FOR(i, length) EQUAL(all[i], keep ? moved(0, i - at) : moved(i - at, 0));
		MPI_Comm_free(&sub);
	}
	int ndims;
	MPI_Cart_sub(comm, INTS(0, 0), &sub);
	if (sub != MPI_COMM_NULL) { /* the standard does not say whether all ranks get one, or the first alone */
		MPI_Cartdim_get(sub, &ndims);
		CHECK(ndims == 0 && size_of(sub) == 1);
		MPI_Comm_free(&sub);
	} else {
		CHECK(rank != 0);
	}
	MPI_Comm_free(&comm);
}

TEST(grids_smaller_than_the_communicator) {
	int n;
	MPI_Comm comm;
	FOR(ndims, 2) {
		MPI_Cart_create(WORLD, ndims, INTS(1), INTS(0), 0, &comm);
		EQUAL(comm != MPI_COMM_NULL, rank == 0);
		if (comm == MPI_COMM_NULL) continue;
		MPI_Cartdim_get(comm, &n);
		CHECK(n == ndims && size_of(comm) == 1);
		MPI_Cart_rank(comm, INTS(0), &n);
		EQUAL(n, 0);
		MPI_Comm_free(&comm);
	}
	MPI_Cart_map(WORLD, 1, INTS(1), INTS(0), &n);
	EQUAL(n, rank ? MPI_UNDEFINED : 0);
}

/* With one or two columns, the neighbours on both sides are the same rank. Its part for one direction arrives as the other's. */
TEST(neighbours) {
	enum { SIDES = 4, I = sizeof(int) };
	MPI_Comm comm = grid();
	int peers[SIDES] = {moved(-1, 0), moved(1, 0), moved(0, -1), moved(0, 1)}, *out = series(rank, SIDES);
	int ones[] = {1, 1, 1, 1}, forward[] = {0, 1, 2, 3}, backward[] = {3, 2, 1, 0};
	MPI_Datatype ints[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
	EACH_FORM FOR(call, 5) {
		TRYING("call %d, form %d", call, form);
		int *in = blank(SIDES), gathers = call < 2, reversed = call != 0 && call != 2;
		if (call == 0) CALL(Neighbor_allgather, Ineighbor_allgather, out, 1, MPI_INT, in, 1, MPI_INT, comm);
		if (call == 1) CALL(Neighbor_allgatherv, Ineighbor_allgatherv, out, 1, MPI_INT, in, list(ones), list(backward), MPI_INT, comm);
		if (call == 2) CALL(Neighbor_alltoall, Ineighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, comm);
		if (call == 3) CALL(Neighbor_alltoallv, Ineighbor_alltoallv, out, list(ones), list(forward), MPI_INT, in, list(ones), list(backward), MPI_INT, comm);
		if (call == 4) CALL(Neighbor_alltoallw, Ineighbor_alltoallw, out, list(ones), AINTS(0, I, 2 * I, 3 * I), ints, in, list(ones), AINTS(3 * I, 2 * I, I, 0), ints, comm);
		FOR(s, SIDES) EQUAL(in[reversed ? 3 - s : s], peers[s] == MPI_PROC_NULL ? UNTOUCHED : item(peers[s], gathers ? 0 : s ^ 1));
	}
	MPI_Comm_free(&comm);
}

TEST(neighbours_outlive_their_grid) {
	FOR(polling, 2) {
		int *in = blank(4 * MANY), peers[4], done = 0, index;
		MPI_Comm comm = grid();
		MPI_Request request;
		FOR(dim, 2) MPI_Cart_shift(comm, dim, 1, &peers[2 * dim], &peers[2 * dim + 1]);
		MPI_Ineighbor_allgather(series(rank, MANY), MANY, MPI_INT, in, MANY, MPI_INT, comm, &request);
		MPI_Comm_free(&comm);
		if (polling) while (!done) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
		else MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE);
		FOR(s, 4) SAME_INTS(in + s * MANY, peers[s] == MPI_PROC_NULL ? blank(MANY) : series(peers[s], MANY), MANY);
	}
}

TEST(bad_input) {
	int n, at[2];
	MPI_Comm plain = returning(), comm = grid(), c;
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	FAILS(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(plain, &n));
	FAILS(MPI_ERR_TOPOLOGY, MPI_Cart_shift(plain, 0, 1, &n, &n));
	FAILS(MPI_ERR_RANK, MPI_Cart_coords(comm, size, 2, at));
	FAILS(MPI_ERR_DIMS, MPI_Dims_create(7, 2, INTS(2, 0)));
	FAILS(MPI_ERR_DIMS, MPI_Dims_create(4, 2, INTS(-1, 0)));
	/* The standard leaves open which class these have. */
	CHECK(MPI_Cart_create(plain, 1, INTS(size + 1), INTS(0), 0, &c) != MPI_SUCCESS);
	CHECK(MPI_Cart_create(plain, -1, INTS(1), INTS(0), 0, &c) != MPI_SUCCESS);
	CHECK(MPI_Cart_rank(comm, INTS(rows, 0), &n) != MPI_SUCCESS);
	CHECK(MPI_Cart_shift(comm, 2, 1, &n, &n) != MPI_SUCCESS);
	MPI_Comm_free(&plain);
	MPI_Comm_free(&comm);
}
