/* Intercommunicators, between the even ranks and the odd ones. Each side is in descending order. It needs two ranks. */
#include "check.h"

static int side(void) { return rank % 2; }
static int side_size(int s) { return (size + 1 - s) / 2; }
static int world_rank(int s, int r) { return 2 * (side_size(s) - 1 - r) + s; }

static MPI_Comm bridge(void) {
	MPI_Comm half, inter;
	MPI_Comm_split(WORLD, side(), -rank, &half);
	int leader = size_of(half) - 1, leads = rank_in(half) == leader; /* only leaders' peers count */
	MPI_Intercomm_create(half, leader, leads ? WORLD : MPI_COMM_NULL, leads ? 1 - side() : -5, 9, &inter);
	MPI_Comm_free(&half);
	return inter;
}

/* connects has each rank greet every remote one, which must be the wanted world ranks. It frees the communicator. */
static void connects(MPI_Comm inter, const int *want, int n) {
	int flag, remote_size, got[MAX_RANKS];
	MPI_Group remote, world;
	MPI_Request sends[MAX_RANKS];
	MPI_Comm_test_inter(inter, &flag);
	MPI_Comm_remote_size(inter, &remote_size);
	CHECK(flag);
	EQUAL(remote_size, n);
	MPI_Comm_remote_group(inter, &remote);
	MPI_Comm_group(WORLD, &world);
	MPI_Group_translate_ranks(remote, n, INTS(0, 1, 2, 3), world, got);
	SAME_INTS(got, want, n);
	FOR(r, n) MPI_Isend(series(rank, MANY), MANY, MPI_INT, r, rank, inter, &sends[r]);
	FOR(r, n) {
		int *in = blank(MANY);
		MPI_Status probed, status;
		MPI_Message message;
		MPI_Request request;
		MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, inter, &probed);
		EQUAL(probed.MPI_TAG, want[probed.MPI_SOURCE]);
		if (rank % 3 == 0) MPI_Recv(in, MANY, MPI_INT, probed.MPI_SOURCE, MPI_ANY_TAG, inter, &status);
		if (rank % 3 == 1) MPI_Irecv(in, MANY, MPI_INT, MPI_ANY_SOURCE, probed.MPI_TAG, inter, &request), MPI_Wait(&request, &status);
		if (rank % 3 == 2) MPI_Mprobe(probed.MPI_SOURCE, MPI_ANY_TAG, inter, &message, &status), MPI_Mrecv(in, MANY, MPI_INT, &message, &status);
		EQUAL(status.MPI_SOURCE, probed.MPI_SOURCE);
		SAME_INTS(in, series(probed.MPI_TAG, MANY), MANY);
	}
	MPI_Waitall(n, sends, MPI_STATUSES_IGNORE);
	MPI_Barrier(inter);
	MPI_Group_free(&remote);
	MPI_Group_free(&world);
	MPI_Comm_free(&inter);
}

static void connects_the_sides(MPI_Comm inter) {
	int other = 1 - side();
	EQUAL(size_of(inter), side_size(side()));
	EQUAL(world_rank(side(), rank_in(inter)), rank);
	connects(inter, INTS(world_rank(other, 0), world_rank(other, 1)), side_size(other));
}

TEST(messages) {
	MPI_Comm inter = bridge();
	MPI_Status status;
	int v = rank, peer = rank_in(inter) == 0 ? 0 : MPI_PROC_NULL;
	MPI_Sendrecv_replace(&v, 1, MPI_INT, peer, 0, peer, 0, inter, &status);
	EQUAL(status.MPI_SOURCE, peer);
	EQUAL(v, peer == 0 ? world_rank(1 - side(), 0) : rank);
	connects_the_sides(inter);
}

TEST(merges) {
	MPI_Comm inter = bridge(), merged;
	FOR(first, 3) { /* with 2, both sides say the same, and the order is MPI's choice */
		int got[MAX_RANKS], flag;
		MPI_Intercomm_merge(inter, first == 2 || side() != first ? 5 : 0, &merged);
		MPI_Comm_test_inter(merged, &flag);
		CHECK(!flag && size_of(merged) == size);
		MPI_Allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, merged);
		int low = first == 2 ? got[0] % 2 : first, n = side_size(low);
		FOR(r, size) EQUAL(got[r], r < n ? world_rank(low, r) : world_rank(1 - low, r - n));
		MPI_Comm_free(&merged);
	}
	MPI_Comm_free(&inter);
}

TEST(constructors) {
	MPI_Comm inter = bridge(), c;
	MPI_Group local, first;
	MPI_Request request;
	int other = 1 - side();
	MPI_Comm_dup(inter, &c);
	EQUAL(compared(inter, c), MPI_CONGRUENT);
	EQUAL(compared(inter, WORLD), MPI_UNEQUAL);
	connects_the_sides(c);
	MPI_Comm_idup(inter, &c, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	connects_the_sides(c);

	MPI_Comm_split(inter, 0, rank, &c);
	EQUAL(compared(inter, c), size > 2 ? MPI_SIMILAR : MPI_CONGRUENT);
	connects(c, INTS(other, other + 2), side_size(other));
	MPI_Comm_split(inter, rank / 2, 0, &c); /* a colour on one side only gives nothing */
	EQUAL(c != MPI_COMM_NULL, (rank ^ 1) < size);
	if (c != MPI_COMM_NULL) connects(c, INTS(rank ^ 1), 1);

	MPI_Comm_group(inter, &local);
	MPI_Group_incl(local, 1, INTS(0), &first);
	MPI_Comm_create(inter, first, &c);
	EQUAL(c != MPI_COMM_NULL, rank_in(inter) == 0);
	if (c != MPI_COMM_NULL) connects(c, INTS(world_rank(other, 0)), 1);
	MPI_Comm_create(inter, side() ? local : MPI_GROUP_EMPTY, &c);
	EQUAL(c, MPI_COMM_NULL);
	MPI_Group_free(&first);
	MPI_Group_free(&local);
	MPI_Comm_free(&inter);
}

TEST(bad_input) {
	int n;
	MPI_Comm inter = bridge(), intra = returning(), c;
	MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
	FAILS(MPI_ERR_RANK, MPI_Send(NULL, 0, MPI_INT, side_size(1 - side()), 0, inter));
	FAILS(MPI_ERR_COMM, MPI_Scan(&rank, &n, 1, MPI_INT, MPI_SUM, inter));
	FAILS(MPI_ERR_COMM, MPI_Cart_create(inter, 1, INTS(1), INTS(0), 0, &c));
	FAILS(MPI_ERR_COMM, MPI_Comm_remote_size(intra, &n));
	FAILS(MPI_ERR_COMM, MPI_Intercomm_merge(intra, 0, &c));
	MPI_Comm_free(&inter);
	MPI_Comm_free(&intra);
}
