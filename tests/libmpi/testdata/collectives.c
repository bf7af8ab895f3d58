/* The collectives that move data, in every form: in place and not, from every root, and with
 * different types on the two sides. */
#include "check.h"
#include "forms.h"

/* One round's choices. The side of a call that has a part for each rank uses the type spaced. */
static int n, root, in_place, step;
static MPI_Datatype spaced; /* an int every step ints */

static void rounds(const char *name, int rooted, void (*round)(void)) {
	for (step = 1; step <= 2; step++) {
		spaced = MPI_INT;
		if (step > 1) MPI_Type_create_resized(MPI_INT, -4, step * sizeof(int), &spaced), MPI_Type_commit(&spaced);
		FOR(l, 3) EACH_FORM for (in_place = 0; in_place < 2; in_place++) {
			n = INTS(0, 3, MANY / 4)[l];
			root = rooted ? (form + l + in_place) % size : -1;
			TRYING("%s of %d, form %d, root %d, step %d, in place %d", name, n, form, root, step, in_place);
			round();
		}
		if (step > 1) MPI_Type_free(&spaced);
	}
}

/* A layout says where each rank's part is, in items of spaced. */
struct layout { int counts[MAX_RANKS], at[MAX_RANKS], length; };

static struct layout even(void) {
	struct layout l = {.length = size * n * step};
	FOR(r, size) l.counts[r] = n, l.at[r] = r * n;
	return l;
}

/* uneven has some parts empty, the parts in reverse order, and gaps. Ranks a and b agree on uneven(a)'s part b and uneven(b)'s part a. */
static struct layout uneven(int seed) {
	struct layout l = {0};
	int end = 1;
	for (int r = size - 1; r >= 0; r--) l.counts[r] = (r + seed + 1) % 3 * n, l.at[r] = end, end += l.counts[r] + 1;
	l.length = end * step;
	return l;
}

enum { NOBODY = -1, EVERYBODY = -2 };

/* filled gives a buffer in which part r, if it is among those asked for, is the series of seed + r * stride. */
static int *filled(const struct layout *l, int who, int seed, int stride) {
	int *v = blank(l->length);
	FOR(r, size) if (who == EVERYBODY || who == r) FOR(i, l->counts[r]) v[(l->at[r] + i) * step] = item(seed + r * stride, i);
	return v;
}

/* Arguments that a call must ignore are given values that it could not use. */
#define IGNORED_PART -1, MPI_DATATYPE_NULL
#define OWN(buffer, count) here ? MPI_IN_PLACE : (buffer), here ? -1 : (count), here ? MPI_DATATYPE_NULL : MPI_INT
#define AT_ROOT(value, otherwise) (rank == root ? (value) : (otherwise))

static void bcast(void) {
	struct layout l = even();
	int *all = filled(&l, AT_ROOT(EVERYBODY, NOBODY), 0, 1), *flat = blank(size * n);
	if (rank == root || in_place) {
		CALL(Bcast, Ibcast, all, size * n, spaced, root, WORLD);
		SAME_INTS(all, filled(&l, EVERYBODY, 0, 1), l.length + 1);
	} else {
		CALL(Bcast, Ibcast, flat, size * n, MPI_INT, root, WORLD);
		FOR(r, size) SAME_INTS(flat + r * n, series(r, n), n);
	}
}

static void gather(void) {
	FOR(varying, 2) {
		struct layout l = varying ? uneven(0) : even();
		int here = in_place && rank == root, count = l.counts[rank], *mine = series(rank, count);
		int *all = AT_ROOT(filled(&l, here ? rank : NOBODY, 0, 1), NULL);
		MPI_Datatype type = AT_ROOT(spaced, MPI_DATATYPE_NULL);
		if (varying) CALL(Gatherv, Igatherv, OWN(mine, count), all, AT_ROOT(list(l.counts), NULL), AT_ROOT(list(l.at), NULL), type, root, WORLD);
		else CALL(Gather, Igather, OWN(mine, count), all, AT_ROOT(n, -1), type, root, WORLD);
		if (rank == root) SAME_INTS(all, filled(&l, EVERYBODY, 0, 1), l.length + 1);
	}
}

static void scatter(void) {
	FOR(varying, 2) {
		struct layout l = varying ? uneven(0) : even();
		int here = in_place && rank == root, count = l.counts[rank], *mine = blank(count);
		int *all = AT_ROOT(filled(&l, EVERYBODY, 0, 1), NULL);
		MPI_Datatype type = AT_ROOT(spaced, MPI_DATATYPE_NULL);
		if (varying) CALL(Scatterv, Iscatterv, all, AT_ROOT(list(l.counts), NULL), AT_ROOT(list(l.at), NULL), type, OWN(mine, count), root, WORLD);
		else CALL(Scatter, Iscatter, all, AT_ROOT(n, -1), type, OWN(mine, count), root, WORLD);
		if (!here) SAME_INTS(mine, series(rank, count), count + 1);
		if (rank == root) SAME_INTS(all, filled(&l, EVERYBODY, 0, 1), l.length + 1);
	}
}

static void allgather(void) {
	FOR(varying, 2) {
		struct layout l = varying ? uneven(0) : even();
		int here = in_place, count = l.counts[rank], *mine = series(rank, count), *all = filled(&l, here ? rank : NOBODY, 0, 1);
		if (varying) CALL(Allgatherv, Iallgatherv, OWN(mine, count), all, list(l.counts), list(l.at), spaced, WORLD);
		else CALL(Allgather, Iallgather, OWN(mine, count), all, n, spaced, WORLD);
		SAME_INTS(all, filled(&l, EVERYBODY, 0, 1), l.length + 1);
	}
}

static void alltoall(void) {
	FOR(kind, 3) {
		struct layout l = kind ? uneven(rank) : even();
		int *out = filled(&l, EVERYBODY, rank * size, 1), *in = in_place ? out : blank(l.length), bytes[MAX_RANKS] = {0};
		MPI_Datatype types[MAX_RANKS];
		FOR(r, size) bytes[r] = l.at[r] * step * sizeof(int), types[r] = spaced;
		const void *counts = list(l.counts), *at = list(kind == 2 ? bytes : l.at);
		if (kind == 0 && in_place) CALL(Alltoall, Ialltoall, MPI_IN_PLACE, IGNORED_PART, in, n, spaced, WORLD);
		else if (kind == 0) CALL(Alltoall, Ialltoall, out, n, spaced, in, n, spaced, WORLD);
		else if (kind == 1 && in_place) CALL(Alltoallv, Ialltoallv, MPI_IN_PLACE, NULL, NULL, MPI_DATATYPE_NULL, in, counts, at, spaced, WORLD);
		else if (kind == 1) CALL(Alltoallv, Ialltoallv, out, counts, at, spaced, in, counts, at, spaced, WORLD);
		else if (in_place) CALL(Alltoallw, Ialltoallw, MPI_IN_PLACE, NULL, NULL, NULL, in, counts, at, types, WORLD);
		else CALL(Alltoallw, Ialltoallw, out, counts, at, types, in, counts, at, types, WORLD);
		SAME_INTS(in, filled(&l, EVERYBODY, rank, size), l.length + 1);
	}
}

TEST(bcasts) { rounds("bcast", 1, bcast); }
TEST(gathers) { rounds("gather", 1, gather); }
TEST(scatters) { rounds("scatter", 1, scatter); }
TEST(allgathers) { rounds("allgather", 0, allgather); }
TEST(alltoalls) { rounds("alltoall", 0, alltoall); }

TEST(interleaved_parts) {
	MPI_Datatype strided, column;
	MPI_Type_vector(3, 1, size, MPI_INT, &strided);
	MPI_Type_create_resized(strided, 0, sizeof(int), &column);
	MPI_Type_commit(&column);
	EACH_FORM {
		int *matrix = blank(3 * size), mine[3];
		CALL(Allgather, Iallgather, series(rank, 3), 3, MPI_INT, matrix, 1, column, WORLD);
		FOR(i, 3 * size) EQUAL(matrix[i], item(i % size, i / size));
		CALL(Scatter, Iscatter, matrix, 1, column, mine, 3, MPI_INT, 0, WORLD);
		SAME_INTS(mine, series(rank, 3), 3);
	}
	MPI_Type_free(&strided);
	MPI_Type_free(&column);
}

TEST(a_type_for_each_rank_at_absolute_addresses) {
	EACH_FORM {
		int *in = blank(size), *out = series(rank, size), ones[MAX_RANKS] = {1, 1, 1, 1}, zeros[MAX_RANKS] = {0};
		MPI_Datatype sent[MAX_RANKS], received[MAX_RANKS];
		FOR(r, size) {
			MPI_Type_create_hindexed_block(1, 1, AINTS((MPI_Aint)&out[r]), MPI_INT, &sent[r]);
			MPI_Type_create_hindexed_block(1, 1, AINTS((MPI_Aint)&in[size - 1 - r]), MPI_INT, &received[r]);
			MPI_Type_commit(&sent[r]), MPI_Type_commit(&received[r]);
		}
		CALL(Alltoallw, Ialltoallw, MPI_BOTTOM, list(ones), list(zeros), sent, MPI_BOTTOM, list(ones), list(zeros), received, WORLD);
		FOR(r, size) EQUAL(in[size - 1 - r], item(r, rank));
		FOR(r, size) MPI_Type_free(&sent[r]), MPI_Type_free(&received[r]);
	}
}

TEST(one_part_sent_to_all_and_negative_displacements) {
	int ones[MAX_RANKS] = {1, 1, 1, 1}, zeros[MAX_RANKS] = {0}, back[MAX_RANKS] = {0, -1, -2, -3};
	EACH_FORM {
		int *in = blank(size), one = -1;
		CALL(Alltoallv, Ialltoallv, &rank, list(ones), list(zeros), MPI_INT, in + size - 1, list(ones), list(back), MPI_INT, WORLD);
		FOR(r, size) EQUAL(in[size - 1 - r], r);
		CALL(Scatterv, Iscatterv, &size, list(ones), list(zeros), MPI_INT, &one, 1, MPI_INT, 0, WORLD);
		EQUAL(one, size);
	}
}

TEST(nothing_from_null_buffers) {
	int none[MAX_RANKS] = {0};
	EACH_FORM {
		const void *z = list(none);
		CALL(Bcast, Ibcast, NULL, 0, MPI_INT, 0, WORLD);
		CALL(Gather, Igather, NULL, 0, MPI_INT, NULL, 0, MPI_INT, 0, WORLD);
		CALL(Gatherv, Igatherv, NULL, 0, MPI_INT, NULL, z, z, MPI_INT, 0, WORLD);
		CALL(Scatter, Iscatter, NULL, 0, MPI_INT, NULL, 0, MPI_INT, 0, WORLD);
		CALL(Scatterv, Iscatterv, NULL, z, z, MPI_INT, NULL, 0, MPI_INT, 0, WORLD);
		CALL(Allgather, Iallgather, NULL, 0, MPI_INT, NULL, 0, MPI_INT, WORLD);
		CALL(Allgatherv, Iallgatherv, NULL, 0, MPI_INT, NULL, z, z, MPI_INT, WORLD);
		CALL(Alltoall, Ialltoall, NULL, 0, MPI_INT, NULL, 0, MPI_INT, WORLD);
		CALL(Alltoallv, Ialltoallv, NULL, z, z, MPI_INT, NULL, z, z, MPI_INT, WORLD);
		CALL(Reduce, Ireduce, NULL, NULL, 0, MPI_INT, MPI_SUM, 0, WORLD);
		CALL(Allreduce, Iallreduce, NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
		CALL(Scan, Iscan, NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
		CALL(Exscan, Iexscan, NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
		CALL(Reduce_scatter, Ireduce_scatter, NULL, NULL, z, MPI_INT, MPI_SUM, WORLD);
		CALL(Reduce_scatter_block, Ireduce_scatter_block, NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
		int v = rank; /* the ranks are still in step */
		CALL(Bcast, Ibcast, &v, 1, MPI_INT, size - 1, WORLD);
		EQUAL(v, size - 1);
	}
}

TEST(ibarrier_waits_for_the_last) {
	int done;
	MPI_Request request;
	if (rank == 0) FOR(r, size - 1) MPI_Recv(NULL, 0, MPI_INT, r + 1, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Ibarrier(WORLD, &request);
	if (rank != 0) {
		MPI_Test(&request, &done, MPI_STATUS_IGNORE);
		CHECK(!done);
		MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
	}
	MPI_Wait(&request, MPI_STATUS_IGNORE);
}

TEST(several_at_once) {
	enum { PENDING = 6 };
	int *v[PENDING], sum;
	MPI_Request r[PENDING];
	FOR(i, PENDING) {
		v[i] = rank == i % size ? series(i, MANY) : blank(MANY);
		MPI_Ibcast(v[i], MANY, MPI_INT, i % size, WORLD, &r[i]);
	}
	MPI_Allreduce(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD);
	EQUAL(sum, size * size);
	FOR(i, PENDING) MPI_Wait(&r[(i + rank) % PENDING], MPI_STATUS_IGNORE);
	FOR(i, PENDING) SAME_INTS(v[i], series(i, MANY), MANY + 1);
}
