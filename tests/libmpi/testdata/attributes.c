/* Attributes and their callbacks, up to those that MPI_Finalize makes. */
#define OWN_MAIN
#include <stdint.h>

#include "check.h"

#define VALUE(n) ((void *)(intptr_t)(n))

/* Values are small integers, which are no valid pointers. The callbacks log those that they delete. */
static int deleted[16], deletions;

static int increment(int object, int key, void *extra, void *in, void *out, int *flag) {
	*(intptr_t *)out = (intptr_t)in + (intptr_t)extra;
	*flag = extra != NULL;
	return MPI_SUCCESS;
}

static int log_deletion(int object, int key, void *value, void *extra) {
	deleted[deletions++] = (intptr_t)value;
	return MPI_SUCCESS;
}

#define DELETED(...) (EQUAL(deletions, LENGTH(INTS(__VA_ARGS__))), HOLDS(deleted, __VA_ARGS__), deletions = 0)

enum { ABSENT = -1 };

/* MPICH's handles are all ints, so one test serves communicators and types. */
struct kind {
	int original;
	int (*create_key)(MPI_Comm_copy_attr_function *, MPI_Comm_delete_attr_function *, int *, void *);
	int (*free_key)(int *), (*set)(int, int, void *), (*get)(int, int, void *, int *), (*delete)(int, int);
	int (*dup)(int, int *), (*free)(int *);
};

static const struct kind kinds[] = {
	{WORLD, MPI_Comm_create_keyval, MPI_Comm_free_keyval, MPI_Comm_set_attr, MPI_Comm_get_attr, MPI_Comm_delete_attr, MPI_Comm_dup, MPI_Comm_free},
	{WORLD, MPI_Keyval_create, MPI_Keyval_free, MPI_Attr_put, MPI_Attr_get, MPI_Attr_delete, MPI_Comm_dup, MPI_Comm_free},
	{MPI_INT, MPI_Type_create_keyval, MPI_Type_free_keyval, MPI_Type_set_attr, MPI_Type_get_attr, MPI_Type_delete_attr, MPI_Type_dup, MPI_Type_free},
};

static intptr_t value(const struct kind *k, int object, int key) {
	void *v;
	int found;
	k->get(object, key, &v, &found);
	return found ? (intptr_t)v : ABSENT;
}

TEST(copies_and_deletions) {
	FOR(i, LENGTH(kinds)) {
		TRYING("kind %d", i);
		const struct kind *k = &kinds[i];
		int adding, declining, same, never, object, copy;
		k->create_key(increment, log_deletion, &adding, VALUE(10));
		k->create_key(increment, log_deletion, &declining, NULL);
		k->create_key(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &same, NULL);
		k->create_key(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &never, NULL);
		k->set(k->original, adding, VALUE(1));
		k->dup(k->original, &object);
		k->delete(k->original, adding), DELETED(1);
		EQUAL(value(k, k->original, adding), ABSENT);
		k->set(object, adding, VALUE(2)), DELETED(11);
		k->set(object, declining, VALUE(3));
		k->set(object, same, NULL);
		k->set(object, never, VALUE(5));

		k->dup(object, &copy);
		int got[] = {value(k, copy, adding), value(k, copy, declining), value(k, copy, same), value(k, copy, never)};
		HOLDS(got, 12, ABSENT, 0, ABSENT);
		k->delete(object, declining), DELETED(3);
		k->free_key(&adding), k->free_key(&declining), k->free_key(&same), k->free_key(&never);
		EQUAL(adding, MPI_KEYVAL_INVALID);
		k->free(&copy), DELETED(12); /* a freed key's callbacks last as long as its attributes */
		k->dup(object, &copy);
		k->free(&copy), DELETED(12);
		k->free(&object), DELETED(2);
	}
}

TEST(only_dups_copy) {
	int key;
	MPI_Comm split, copy;
	MPI_Request request;
	MPI_Comm_create_keyval(increment, log_deletion, &key, VALUE(10));
	MPI_Comm_set_attr(WORLD, key, VALUE(1));
	MPI_Comm_split(WORLD, 0, 0, &split);
	EQUAL(value(kinds, split, key), ABSENT);
	MPI_Comm_idup(WORLD, &copy, &request);
	MPI_Comm_delete_attr(WORLD, key), DELETED(1); /* the copy is of the time of the call */
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Comm_free(&split);
	MPI_Comm_free(&copy), DELETED(11);
	MPI_Comm_free_keyval(&key);
}

static int refusing;
static int refuse_copy(int object, int key, void *extra, void *in, void *out, int *flag) { return MPI_ERR_OTHER; }
static int refuse_deletion(int object, int key, void *value, void *extra) { return refusing ? MPI_ERR_OTHER : MPI_SUCCESS; }

TEST(callbacks_that_fail) {
	int key;
	MPI_Comm comm = returning(), copy;
	MPI_Comm_create_keyval(refuse_copy, refuse_deletion, &key, NULL);
	MPI_Comm_set_attr(comm, key, VALUE(1));
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN); /* which may be the one to hear of a failed free */
	refusing = 1;
	CHECK(MPI_Comm_dup(comm, &copy) != MPI_SUCCESS);
	MPI_Request request = MPI_REQUEST_NULL;
	CHECK(MPI_Comm_idup(comm, &copy, &request) != MPI_SUCCESS);
	EQUAL(request, MPI_REQUEST_NULL);
	CHECK(MPI_Comm_delete_attr(comm, key) != MPI_SUCCESS);
	CHECK(MPI_Comm_set_attr(comm, key, VALUE(2)) != MPI_SUCCESS);
	CHECK(MPI_Comm_free(&comm) != MPI_SUCCESS);
	refusing = 0;
	EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
	MPI_Comm_free_keyval(&key);
}

/* A library keeps a communicator of its own on the user's, so its callbacks call MPI. */
static int free_inner(MPI_Comm comm, int key, void *value, void *extra) {
	MPI_Comm inner = (intptr_t)value;
	EQUAL(compared(comm, inner), MPI_CONGRUENT);
	MPI_Comm_free_keyval(&key);
	return MPI_Comm_free(&inner);
}

TEST(callbacks_that_call_mpi) {
	int outer_key, inner_key;
	MPI_Comm outer, inner;
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &outer_key, NULL);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, log_deletion, &inner_key, NULL);
	MPI_Comm_dup(WORLD, &outer);
	MPI_Comm_dup(outer, &inner);
	MPI_Comm_set_attr(outer, outer_key, VALUE(inner));
	MPI_Comm_set_attr(inner, inner_key, VALUE(7));
	MPI_Comm_free(&outer), DELETED(7);
	MPI_Comm_free_keyval(&inner_key);
}

TEST(predefined_attributes) {
	int *tag_ub = (int *)value(kinds, WORLD, MPI_TAG_UB), in;
	MPI_Status status;
	CHECK(*tag_ub >= 32767);
	MPI_Sendrecv(&rank, 1, MPI_INT, right, *tag_ub, &in, 1, MPI_INT, left, MPI_ANY_TAG, WORLD, &status);
	EQUAL(status.MPI_TAG, *tag_ub);
	EQUAL(*(int *)value(kinds, WORLD, MPI_HOST), MPI_PROC_NULL);
	EQUAL(*(int *)value(kinds, WORLD, MPI_IO), MPI_ANY_SOURCE);
	EQUAL(*(int *)value(kinds, WORLD, MPI_WTIME_IS_GLOBAL) & ~1, 0);
	CHECK(*(int *)value(kinds, WORLD, MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *extra) {
	int finalized, sum;
	MPI_Finalized(&finalized);
	CHECK(!finalized && comm == MPI_COMM_SELF);
	MPI_Allreduce(&size, &sum, 1, MPI_INT, MPI_SUM, WORLD);
	EQUAL(sum, size * size);
	return log_deletion(comm, key, value, extra);
}

int main(int argc, char **argv) {
	int keys[3];
	MPI_Init(&argc, &argv);
	run_tests(argc, argv);
	FOR(i, 3) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &keys[i], NULL);
	FOR(i, 3) MPI_Comm_set_attr(MPI_COMM_SELF, keys[(i + 1) % 3], VALUE(i));
	MPI_Comm_free_keyval(&keys[0]);
	MPI_Finalize();
	DELETED(2, 1, 0); /* in the reverse order of their setting */
	return verdict();
}
