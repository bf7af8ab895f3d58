/* Bad arguments. Each call must report its class once, through the error handler, and leave the library working. */
#define OWN_MAIN
#include <limits.h>

#include "check.h"

static int reports, reported_class;

static void note(MPI_Comm *comm, int *code, ...) { reports++, reported_class = class_of(*code); }

#define REFUSED(class, call) \
	do { \
		reports = 0; \
		FAILS(MPI_ERR_##class, MPI_##call); \
		CHECK(reports == 1 && reported_class == MPI_ERR_##class); \
	} while (0)

static int n, v[2 * MAX_RANKS], w[2 * MAX_RANKS], ones[] = {1, 1, 1, 1}, places[] = {0, 1, 2, 3};
static MPI_Comm comm;
static MPI_Datatype type;
static MPI_Group group;
static MPI_Request request;
static MPI_Status status;

/* EACH_BAD gives bad a kind's null handle, a freed one, one of another kind, and invented ones. */
#define EACH_BAD(null, freed, other) \
	for (int list[] = {null, freed, other, 0, -1, 12345, (freed) + 100000}, i = 0, bad; \
		i < LENGTH(list) && (bad = list[i], TRYING("handle %d, %#x", i, bad)); i++)

TEST(communicators) {
	MPI_Comm freed;
	MPI_Comm_dup(WORLD, &freed);
	MPI_Comm_free(&(MPI_Comm){freed});
	EACH_BAD(MPI_COMM_NULL, freed, MPI_INT) {
		REFUSED(COMM, Comm_rank(bad, &n));
		REFUSED(COMM, Comm_size(bad, &n));
		REFUSED(COMM, Send(v, 1, MPI_INT, 0, 0, bad));
		REFUSED(COMM, Irecv(v, 1, MPI_INT, 0, 0, bad, &request));
		REFUSED(COMM, Iprobe(0, 0, bad, &n, &status));
		REFUSED(COMM, Barrier(bad));
		REFUSED(COMM, Iallreduce(v, w, 1, MPI_INT, MPI_SUM, bad, &request));
		REFUSED(COMM, Comm_split(bad, 0, 0, &comm));
		REFUSED(COMM, Comm_compare(WORLD, bad, &n));
		REFUSED(COMM, Comm_set_errhandler(bad, MPI_ERRORS_RETURN));
		REFUSED(COMM, Comm_free(&bad));
	}
	REFUSED(COMM, Comm_free(&(MPI_Comm){WORLD}));
	REFUSED(COMM, Comm_free(&(MPI_Comm){MPI_COMM_SELF}));
}

TEST(datatypes) {
	MPI_Datatype freed;
	MPI_Type_dup(MPI_INT, &freed);
	MPI_Type_free(&(MPI_Datatype){freed});
	EACH_BAD(MPI_DATATYPE_NULL, freed, WORLD) {
		REFUSED(TYPE, Type_size(bad, &n));
		REFUSED(TYPE, Send(v, 1, bad, 0, 0, WORLD));
		REFUSED(TYPE, Recv_init(v, 1, bad, 0, 0, WORLD, &request));
		REFUSED(TYPE, Bcast(v, 1, bad, 0, WORLD));
		REFUSED(TYPE, Alltoall(v, 1, MPI_INT, w, 1, bad, WORLD));
		REFUSED(TYPE, Get_count(&status, bad, &n));
		REFUSED(TYPE, Type_create_struct(2, ones, AINTS(0, 8), TYPES(MPI_INT, bad), &type));
		REFUSED(TYPE, Type_commit(&bad));
		REFUSED(TYPE, Type_free(&bad));
	}
	REFUSED(TYPE, Type_size(MPI_INT + 0xf0, &n)); /* shaped like a predefined type */
	REFUSED(TYPE, Type_free(&(MPI_Datatype){MPI_INT}));
	MPI_Type_contiguous(2, MPI_INT, &type);
	REFUSED(TYPE, Send(v, 1, type, 0, 0, WORLD)); /* not committed */
	MPI_Type_free(&type);
}

static void keep(void *in, void *inout, int *count, MPI_Datatype *of) {}

TEST(operations) {
	MPI_Op freed;
	MPI_Op_create(keep, 0, &freed);
	MPI_Op_free(&(MPI_Op){freed});
	EACH_BAD(MPI_OP_NULL, freed, MPI_INT) {
		REFUSED(OP, Allreduce(v, w, 1, MPI_INT, bad, WORLD));
		REFUSED(OP, Reduce_local(v, w, 1, MPI_INT, bad));
		REFUSED(OP, Op_free(&bad));
	}
	REFUSED(OP, Op_free(&(MPI_Op){MPI_SUM}));
	REFUSED(OP, Allreduce(v, w, 1, MPI_DOUBLE, MPI_BXOR, WORLD));
	REFUSED(OP, Allreduce(v, w, 1, MPI_C_FLOAT_COMPLEX, MPI_MAX, WORLD));
	REFUSED(OP, Allreduce(v, w, 1, MPI_INT, MPI_MAXLOC, WORLD));
	REFUSED(OP, Allreduce(v, w, 1, MPI_2INT, MPI_SUM, WORLD));
	REFUSED(OP, Allreduce(v, w, 1, MPI_INT, MPI_REPLACE, WORLD));
}

TEST(groups) {
	MPI_Group world, freed;
	MPI_Comm_group(WORLD, &world);
	MPI_Group_incl(world, 1, places, &freed);
	MPI_Group_free(&(MPI_Group){freed});
	EACH_BAD(MPI_GROUP_NULL, freed, WORLD) {
		REFUSED(GROUP, Group_size(bad, &n));
		REFUSED(GROUP, Group_union(world, bad, &group));
		REFUSED(GROUP, Comm_create(WORLD, bad, &comm));
		REFUSED(GROUP, Group_free(&bad));
	}
	REFUSED(RANK, Group_incl(world, 1, &size, &group));
	REFUSED(RANK, Group_excl(world, 1, INTS(-1), &group));
	REFUSED(RANK, Group_translate_ranks(world, 1, &size, world, v));
	if (size > 1) REFUSED(RANK, Group_incl(world, 2, INTS(0, 0), &group));
	REFUSED(ARG, Group_incl(world, -1, places, &group));
	REFUSED(ARG, Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &group));
	MPI_Group_free(&world);
}

TEST(requests) {
	MPI_Request freed;
	MPI_Recv_init(v, 1, MPI_INT, 0, 0, WORLD, &freed);
	MPI_Request_free(&(MPI_Request){freed});
	EACH_BAD(MPI_REQUEST_NULL, freed, WORLD) {
		REFUSED(REQUEST, Start(&bad));
		REFUSED(REQUEST, Cancel(&bad));
		REFUSED(REQUEST, Request_free(&bad));
		if (bad == MPI_REQUEST_NULL) continue;
		REFUSED(REQUEST, Wait(&bad, &status));
		REFUSED(REQUEST, Test(&bad, &n, &status));
		REFUSED(REQUEST, Waitany(1, &bad, &n, &status));
		REFUSED(REQUEST, Testsome(1, &bad, &n, v, &status));
	}
	FOR(persistent, 2) {
		(persistent ? MPI_Recv_init : MPI_Irecv)(v, 1, MPI_INT, 0, 0, WORLD, &request);
		if (persistent) MPI_Start(&request);
		REFUSED(REQUEST, Start(&request));
		MPI_Cancel(&request);
		MPI_Wait(&request, &status);
	}
	MPI_Request_free(&request);
}

TEST(other_handles) {
	int key;
	void *value;
	MPI_Info info;
	MPI_Errhandler handler;
	MPI_Info_create(&info);
	MPI_Info_free(&(MPI_Info){info});
	EACH_BAD(MPI_INFO_NULL, info, WORLD) REFUSED(INFO, Info_set(bad, "k", "v"));
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
	REFUSED(KEYVAL, Type_set_attr(MPI_INT, key, NULL));
	MPI_Comm_free_keyval(&(int){key});
	EACH_BAD(MPI_KEYVAL_INVALID, key, WORLD) REFUSED(KEYVAL, Comm_get_attr(WORLD, bad, &value, &n));
	REFUSED(KEYVAL, Comm_set_attr(WORLD, MPI_TAG_UB, NULL));
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Errhandler_free(&(MPI_Errhandler){handler});
	EACH_BAD(MPI_ERRHANDLER_NULL, handler, WORLD) REFUSED(ARG, Comm_set_errhandler(WORLD, bad));
}

TEST(counts) {
	int negative[] = {-1, -1, -1, -1};
	REFUSED(COUNT, Send(v, -1, MPI_INT, 0, 0, WORLD));
	REFUSED(COUNT, Recv_c(v, -(1LL << 32), MPI_INT, 0, 0, WORLD, &status));
	REFUSED(COUNT, Send_c(v, LONG_MAX / 2, MPI_INT, 0, 0, WORLD)); /* its bytes overflow */
	REFUSED(COUNT, Sendrecv(v, 1, MPI_INT, 0, 0, w, -1, MPI_INT, 0, 0, WORLD, &status));
	REFUSED(COUNT, Send_init(v, -1, MPI_INT, 0, 0, WORLD, &request));
	REFUSED(COUNT, Bcast(v, -1, MPI_INT, 0, WORLD));
	REFUSED(COUNT, Ireduce(v, w, -1, MPI_INT, MPI_SUM, 0, WORLD, &request));
	REFUSED(COUNT, Allgatherv(v, 1, MPI_INT, w, negative, places, MPI_INT, WORLD));
	REFUSED(COUNT, Reduce_scatter(v, w, negative, MPI_INT, MPI_SUM, WORLD));
	REFUSED(COUNT, Waitall(-1, &request, &status));
	REFUSED(COUNT, Type_contiguous(-1, MPI_INT, &type));
	REFUSED(COUNT, Type_indexed(-1, ones, places, MPI_INT, &type));
	REFUSED(COUNT, Pack_size(-1, MPI_INT, WORLD, &n));
}

TEST(ranks_tags_and_roots) {
	FOR(i, 4) {
		int bad = INTS(size, -9, INT_MAX, INT_MIN)[i];
		TRYING("%d", bad);
		REFUSED(RANK, Ssend(v, 1, MPI_INT, bad, 0, WORLD));
		REFUSED(RANK, Irecv(v, 1, MPI_INT, bad, 0, WORLD, &request));
		REFUSED(RANK, Probe(bad, 0, WORLD, &status));
		REFUSED(RANK, Send_init(v, 1, MPI_INT, bad, 0, WORLD, &request));
		REFUSED(RANK, Sendrecv(v, 1, MPI_INT, bad, 0, w, 1, MPI_INT, 0, 0, WORLD, &status));
		REFUSED(ROOT, Bcast(v, 1, MPI_INT, bad, WORLD));
		REFUSED(ROOT, Reduce(v, w, 1, MPI_INT, MPI_SUM, bad, WORLD));
		REFUSED(ROOT, Igather(v, 1, MPI_INT, w, 1, MPI_INT, bad, WORLD, &request));
		REFUSED(ROOT, Scatterv(v, ones, places, MPI_INT, w, 1, MPI_INT, bad, WORLD));
	}
	REFUSED(RANK, Send(v, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD));
	REFUSED(ROOT, Bcast(v, 1, MPI_INT, MPI_PROC_NULL, WORLD));
	REFUSED(TAG, Send(v, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD));
	REFUSED(TAG, Isend(v, 1, MPI_INT, 0, -9, WORLD, &request));
	REFUSED(TAG, Recv(v, 1, MPI_INT, 0, -9, WORLD, &status));
	REFUSED(TAG, Iprobe(0, -9, WORLD, &n, &status));
}

TEST(buffers_and_null_pointers) {
	REFUSED(BUFFER, Send(NULL, 1, MPI_INT, 0, 0, WORLD));
	REFUSED(BUFFER, Recv(NULL, 1, MPI_INT, 0, 0, WORLD, &status));
	REFUSED(BUFFER, Bcast(NULL, 1, MPI_INT, 0, WORLD));
	REFUSED(BUFFER, Allreduce(v, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD));
	REFUSED(ARG, Comm_rank(WORLD, NULL));
	REFUSED(ARG, Comm_dup(WORLD, NULL));
	REFUSED(ARG, Type_size(MPI_INT, NULL));
	REFUSED(ARG, Isend(v, 1, MPI_INT, 0, 0, WORLD, NULL));
	REFUSED(ARG, Wait(NULL, &status));
	REFUSED(ARG, Iprobe(0, 0, WORLD, NULL, &status));
	REFUSED(ARG, Type_indexed(1, NULL, NULL, MPI_INT, &type));
	REFUSED(ARG, Type_create_subarray(1, INTS(4), INTS(3), INTS(2), MPI_ORDER_C, MPI_INT, &type));
	n = 0;
	CHECK(MPI_Pack(v, 2, MPI_INT, w, 7, &n, WORLD) != MPI_SUCCESS);
	CHECK(MPI_Unpack(w, 7, &n, v, 2, MPI_INT, WORLD) != MPI_SUCCESS);
}

int main(int argc, char **argv) {
	MPI_Errhandler handler;
	MPI_Init(&argc, &argv);
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
	run_tests(argc, argv);
	REFUSED(OTHER, Init(NULL, NULL));
	MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &n, &status);
	CHECK(!n); /* no refused call has sent anything */
	MPI_Finalize();
	return verdict();
}
