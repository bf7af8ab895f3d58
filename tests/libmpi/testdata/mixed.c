/* The C rank of a job of three languages. mixed/main.go and mixed.py make the same calls, in the same order. */
#include "check.h"
#include "forms.h"

static int n;

/* parts gives, for each rank r in turn, counts[r] items of the series of seed + r * stride. */
static int *parts(const int *counts, int seed, int stride) {
	int *v = blank(size * 2 * n), at = 0;
	FOR(r, size) FOR(i, counts[r]) v[at++] = item(seed + r * stride, i);
	return v;
}

/* sums gives count items, from the one called first, of the sum of the series of the ranks below end. */
static int *sums(int end, int first, int count) {
	int *v = blank(count);
	FOR(i, count) v[i] = item(end * (end - 1) / 2, end * (first + i));
	return v;
}

static void messages(void) {
	MPI_Datatype evens;
	MPI_Request send;
	int *in = blank(n), *spread = blank(2 * n);
	MPI_Type_vector(n, 1, 2, MPI_INT, &evens);
	FOR(i, n) spread[2 * i] = item(rank, i);
	MPI_Issend(spread, 1, evens = committed(evens), left, rank, WORLD, &send);
	MPI_Recv(in, n, MPI_INT, MPI_ANY_SOURCE, right, WORLD, MPI_STATUS_IGNORE);
	SAME_INTS(in, series(right, n), n);
	MPI_Wait(&send, MPI_STATUS_IGNORE);
	MPI_Type_free(&evens);
	double x = rank + 0.5;
	MPI_Sendrecv_replace(&x, 1, MPI_DOUBLE, right, 9, left, 9, WORLD, MPI_STATUS_IGNORE);
	CHECK(x == left + 0.5);
}

static void collectives(int varying) {
	int counts[MAX_RANKS], pairs[MAX_RANKS], at[MAX_RANKS], pairs_at[MAX_RANKS], total = 0, pairs_total = 0, *in;
	FOR(r, size) {
		counts[r] = varying ? (r + 1) % 3 * n : n, at[r] = total, total += counts[r];
		pairs[r] = varying ? (r + rank) % 3 * n : n, pairs_at[r] = pairs_total, pairs_total += pairs[r];
	}
	int own = counts[rank], *mine = series(rank, own), *all = parts(counts, 0, 1);
	FOR(root, size) {
		if (varying) CALL(Gatherv, Igatherv, mine, own, MPI_INT, in = blank(total), list(counts), list(at), MPI_INT, root, WORLD);
		else CALL(Gather, Igather, mine, n, MPI_INT, in = blank(total), n, MPI_INT, root, WORLD);
		if (rank == root) SAME_INTS(in, all, total);
		if (varying) CALL(Scatterv, Iscatterv, all, list(counts), list(at), MPI_INT, in = blank(own), own, MPI_INT, root, WORLD);
		else CALL(Scatter, Iscatter, all, n, MPI_INT, in = blank(own), n, MPI_INT, root, WORLD);
		SAME_INTS(in, mine, own);
	}
	if (varying) CALL(Allgatherv, Iallgatherv, mine, own, MPI_INT, in = blank(total), list(counts), list(at), MPI_INT, WORLD);
	else CALL(Allgather, Iallgather, mine, n, MPI_INT, in = blank(total), n, MPI_INT, WORLD);
	SAME_INTS(in, all, total);
	int *out = parts(pairs, rank * size, 1);
	if (varying) CALL(Alltoallv, Ialltoallv, out, list(pairs), list(pairs_at), MPI_INT, in = blank(pairs_total), list(pairs), list(pairs_at), MPI_INT, WORLD);
	else CALL(Alltoall, Ialltoall, out, n, MPI_INT, in = blank(pairs_total), n, MPI_INT, WORLD);
	SAME_INTS(in, parts(pairs, rank, size), pairs_total);
	if (varying) CALL(Reduce_scatter, Ireduce_scatter, series(rank, total), in = blank(own), list(counts), MPI_INT, MPI_SUM, WORLD);
	else CALL(Reduce_scatter_block, Ireduce_scatter_block, series(rank, total), in = blank(own), n, MPI_INT, MPI_SUM, WORLD);
	SAME_INTS(in, sums(size, at[rank], own), own);
}

/* keep_first does not commute: its result is rank 0's operand. */
static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type) { memcpy(inout, in, *count * sizeof(int)); }

static void reductions(void) {
	int *mine = series(rank, n), *in;
	FOR(root, size) {
		CALL(Bcast, Ibcast, in = series(rank, n), n, MPI_INT, root, WORLD);
		SAME_INTS(in, series(root, n), n);
		CALL(Reduce, Ireduce, mine, in = blank(n), n, MPI_INT, MPI_SUM, root, WORLD);
		if (rank == root) SAME_INTS(in, sums(size, 0, n), n);
	}
	CALL(Allreduce, Iallreduce, mine, in = blank(n), n, MPI_INT, MPI_MAX, WORLD);
	SAME_INTS(in, series(size - 1, n), n);
	MPI_Op first;
	MPI_Op_create(keep_first, 0, &first);
	CALL(Allreduce, Iallreduce, mine, in = blank(n), n, MPI_INT, first, WORLD);
	SAME_INTS(in, series(0, n), n);
	MPI_Op_free(&first);
	double x = rank + 0.5;
	CALL(Allreduce, Iallreduce, MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, WORLD);
	CHECK(x == size * size / 2.0);
	CALL(Scan, Iscan, mine, in = blank(n), n, MPI_INT, MPI_SUM, WORLD);
	SAME_INTS(in, sums(rank + 1, 0, n), n);
	CALL(Exscan, Iexscan, mine, in = blank(n), n, MPI_INT, MPI_SUM, WORLD);
	if (rank > 0) SAME_INTS(in, sums(rank, 0, n), n);
}

TEST(meets_other_languages) {
	FOR(l, 2) FOR(nonblocking, 2) {
		n = l ? 20001 : 3, form = nonblocking;
		TRYING("%d items, form %d", n, form);
		messages(), collectives(0), collectives(1), reductions();
		MPI_Request request;
		if (nonblocking) MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
		else MPI_Barrier(WORLD);
	}
	MPI_Comm copy, reversed;
	MPI_Comm_dup(WORLD, &copy);
	MPI_Comm_split(copy, 0, -rank, &reversed);
	int last = rank;
	MPI_Bcast(&last, 1, MPI_INT, 0, reversed);
	EQUAL(last, size - 1);
	MPI_Comm_free(&reversed);
	MPI_Comm_free(&copy);
}
