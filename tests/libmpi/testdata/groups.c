/* Groups, communicators and their names. */
#include "check.h"

static MPI_Group world_group(void) {
	MPI_Group group;
	MPI_Comm_group(WORLD, &group);
	return group;
}

/* members checks a group against a list of world ranks, of which those beyond the job do not count. It frees the group. */
static void members(MPI_Group group, const int *list, int length) {
	int want[MAX_RANKS], got[MAX_RANKS], n = 0, own = MPI_UNDEFINED, answer;
	FOR(i, length) if (list[i] < size) own = list[i] == rank ? n : own, want[n++] = list[i];
	MPI_Group_size(group, &answer);
	EQUAL(answer, n);
	MPI_Group_rank(group, &answer);
	EQUAL(answer, own);
	MPI_Group world = world_group();
	MPI_Group_translate_ranks(group, n, INTS(0, 1, 2, 3), world, got);
	SAME_INTS(got, want, n);
	if (n == 0) EQUAL(group, MPI_GROUP_EMPTY);
	MPI_Group_free(&world);
	MPI_Group_free(&group);
	EQUAL(group, MPI_GROUP_NULL);
}

#define MEMBERS(group, ...) (TRYING("line %d", __LINE__), members(group, INTS(__VA_ARGS__), LENGTH(INTS(__VA_ARGS__))))

TEST(group_algebra) {
	int result, ranks[2];
	MPI_Group world = world_group(), reversed, evens, odds, g;
	MPI_Group_range_incl(world, 1, (int[][3]){{size - 1, 0, -1}}, &reversed);
	MPI_Group_range_incl(world, 1, (int[][3]){{0, size - 1, 2}}, &evens);
	MPI_Group_range_excl(world, 1, (int[][3]){{0, size - 1, 2}}, &odds);
	MPI_Group_union(odds, reversed, &g), MEMBERS(g, 1, 3, 2, 0);
	MPI_Group_intersection(reversed, evens, &g), MEMBERS(g, 2, 0);
	MPI_Group_intersection(odds, evens, &g), MEMBERS(g, MAX_RANKS);
	MPI_Group_difference(reversed, evens, &g), MEMBERS(g, 3, 1);
	MPI_Group_incl(reversed, 1, INTS(size - 1), &g), MEMBERS(g, 0);
	MPI_Group_incl(world, 0, NULL, &g), MEMBERS(g, MAX_RANKS);
	MPI_Group_excl(reversed, 1, INTS(size - 1), &g), MEMBERS(g, 3, 2, 1);
	MPI_Group_excl(world, 0, NULL, &g), MEMBERS(g, 0, 1, 2, 3);

	MPI_Group_compare(world, reversed, &result);
	EQUAL(result, size == 1 ? MPI_IDENT : MPI_SIMILAR);
	MPI_Group_compare(evens, odds, &result);
	EQUAL(result, MPI_UNEQUAL);
	MPI_Group_translate_ranks(world, 2, INTS(0, MPI_PROC_NULL), odds, ranks);
	HOLDS(ranks, MPI_UNDEFINED, MPI_PROC_NULL);
	MEMBERS(reversed, 3, 2, 1, 0), MEMBERS(evens, 0, 2), MEMBERS(odds, 1, 3), MEMBERS(world, 0, 1, 2, 3);
}

/* joins checks who is in a communicator, by its group and by using it. It frees the communicator. */
static void joins(MPI_Comm comm, const int *list, int length) {
	int want[MAX_RANKS], got[MAX_RANKS], n = 0, member = 0, from;
	FOR(i, length) if (list[i] < size) member |= list[i] == rank, want[n++] = list[i];
	EQUAL(comm != MPI_COMM_NULL, member);
	if (comm == MPI_COMM_NULL) return;
	MPI_Group group;
	MPI_Status status;
	MPI_Allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm);
	SAME_INTS(got, want, n);
	MPI_Sendrecv(&rank, 1, MPI_INT, (rank_in(comm) + 1) % n, 0, &from, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &status);
	EQUAL(want[status.MPI_SOURCE], from);
	MPI_Comm_group(comm, &group);
	MPI_Comm_free(&comm);
	EQUAL(comm, MPI_COMM_NULL);
	members(group, list, length);
}

#define JOINS(comm, ...) (TRYING("line %d", __LINE__), joins(comm, INTS(__VA_ARGS__), LENGTH(INTS(__VA_ARGS__))))

TEST(constructors) {
	MPI_Comm c, reversed;
	MPI_Group world = world_group(), g;
	MPI_Comm_dup(WORLD, &c), JOINS(c, 0, 1, 2, 3);
	MPI_Comm_dup(MPI_COMM_SELF, &c), JOINS(c, rank);
	MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &c), JOINS(c, 0, 1, 2, 3);
	MPI_Comm_split(WORLD, rank % 2 * 2000000000, -rank, &c), JOINS(c, 2 + rank % 2, rank % 2);
	MPI_Comm_split(WORLD, rank ? 5 : MPI_UNDEFINED, 0, &c), JOINS(c, 1, 2, 3);
	MPI_Comm_split_type(WORLD, rank == 1 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &c);
	if (getenv("NEMPI_TRANSPORT") && rank != 1) JOINS(c, rank); /* ranks on TCP share no memory */
	else JOINS(c, 3, 2, 0);

	MPI_Comm_split(WORLD, 0, -rank, &reversed);
	MPI_Comm_split(reversed, 0, 0, &c), JOINS(c, 3, 2, 1, 0);
	MPI_Group_excl(world, 1, INTS(0), &g);
	MPI_Comm_create(reversed, g, &c), JOINS(c, 1, 2, 3);
	if (rank != 0) MPI_Comm_create_group(reversed, g, 7, &c), JOINS(c, 1, 2, 3);
	MPI_Group_free(&g);
	MPI_Group_range_incl(world, 1, (int[][3]){{rank % 2, size - 1, 2}}, &g); /* disjoint groups in one call */
	MPI_Comm_create(WORLD, g, &c), JOINS(c, rank % 2, 2 + rank % 2);
	MPI_Group_free(&g);
	MPI_Comm_create(WORLD, MPI_GROUP_EMPTY, &c), JOINS(c, MAX_RANKS);
	MPI_Comm_create_group(WORLD, MPI_GROUP_EMPTY, 0, &c), JOINS(c, MAX_RANKS);
	MPI_Comm_free(&reversed);
	MPI_Group_free(&world);
}

TEST(idup_does_not_wait) {
	int sum;
	MPI_Comm copies[2];
	MPI_Request r[2];
	if (rank == 0) FOR(i, size - 1) MPI_Recv(NULL, 0, MPI_INT, i + 1, 0, WORLD, MPI_STATUS_IGNORE);
	FOR(i, 2) MPI_Comm_idup(WORLD, &copies[i], &r[i]);
	if (rank != 0) MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
	MPI_Allreduce(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD);
	EQUAL(sum, size * size);
	FOR(i, 2) MPI_Wait(&r[(i + rank) % 2], MPI_STATUS_IGNORE);
	MPI_Comm grandchild;
	MPI_Comm_idup(copies[0], &grandchild, r);
	MPI_Comm_set_errhandler(grandchild, MPI_ERRORS_ARE_FATAL); /* as mpi4py does */
	MPI_Comm_free(&copies[0]);
	MPI_Wait(r, MPI_STATUS_IGNORE);
	JOINS(copies[1], 0, 1, 2, 3), JOINS(grandchild, 0, 1, 2, 3);
}

TEST(comparisons) {
	int inter;
	MPI_Comm copy, reversed;
	MPI_Comm_dup(WORLD, &copy);
	MPI_Comm_split(WORLD, 0, -rank, &reversed);
	EQUAL(compared(copy, copy), MPI_IDENT);
	EQUAL(compared(WORLD, copy), MPI_CONGRUENT);
	EQUAL(compared(WORLD, reversed), size == 1 ? MPI_CONGRUENT : MPI_SIMILAR);
	EQUAL(compared(WORLD, MPI_COMM_SELF), size == 1 ? MPI_CONGRUENT : MPI_UNEQUAL);
	MPI_Comm_test_inter(copy, &inter);
	CHECK(!inter);
	MPI_Comm_free(&copy);
	MPI_Comm_free(&reversed);
}

TEST(messages_keep_to_their_communicator) {
	MPI_Comm comms[3] = {WORLD, MPI_COMM_SELF};
	MPI_Request sends[3];
	MPI_Comm_dup(WORLD, &comms[2]);
	int *out = series(0, 3), in;
	FOR(i, 3) MPI_Isend(&out[i], 1, MPI_INT, rank_in(comms[i]), 0, comms[i], &sends[i]);
	FOR(i, 3) {
		MPI_Recv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[2 - i], MPI_STATUS_IGNORE);
		EQUAL(in, 2 - i);
	}
	MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
	MPI_Comm_free(&comms[2]);
}

static int named(MPI_Comm comm, const char *want) {
	char name[MPI_MAX_OBJECT_NAME];
	int length;
	MPI_Comm_get_name(comm, name, &length);
	return !strcmp(name, want) && length == (int)strlen(want);
}

TEST(names) {
	char long_name[2 * MPI_MAX_OBJECT_NAME] = {0};
	MPI_Comm comm, copy;
	CHECK(named(WORLD, "MPI_COMM_WORLD") && named(MPI_COMM_SELF, "MPI_COMM_SELF"));
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_name(comm, " rows");
	MPI_Comm_dup(comm, &copy);
	CHECK(named(comm, " rows") && named(copy, ""));
	MPI_Comm_set_name(comm, memset(long_name, 'x', sizeof long_name - 1));
	long_name[MPI_MAX_OBJECT_NAME - 1] = 0;
	CHECK(named(comm, long_name));
	MPI_Comm_free(&comm);
	MPI_Comm_free(&copy);
}
