/* The environment, and several threads at MPI_THREAD_MULTIPLE. */
#define OWN_MAIN
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <time.h>

#include "check.h"

TEST(inquiries) {
	char name[MPI_MAX_PROCESSOR_NAME];
	int length, level, is_main;
	MPI_Get_processor_name(name, &length);
	CHECK(length > 0 && length == (int)strlen(name));
	MPI_Query_thread(&level);
	MPI_Is_thread_main(&is_main);
	CHECK(level == MPI_THREAD_MULTIPLE && is_main);
	EQUAL(MPI_Pcontrol(1), MPI_SUCCESS);
}

TEST(the_clock_counts_seconds) {
	double before = MPI_Wtime();
	nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
	double slept = MPI_Wtime() - before;
	CHECK(slept > 0.009 && slept < 9);
	CHECK(MPI_Wtick() > 0 && MPI_Wtick() < 0.01);
}

TEST(allocated_memory) {
	int *v;
	void *nothing;
	MPI_Alloc_mem(0, MPI_INFO_NULL, &nothing);
	MPI_Alloc_mem(MANY * sizeof *v, MPI_INFO_NULL, &v);
	EQUAL((uintptr_t)v % _Alignof(max_align_t), 0);
	memcpy(v, series(rank, MANY), MANY * sizeof *v);
	MPI_Sendrecv_replace(v, MANY, MPI_INT, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
	SAME_INTS(v, series(left, MANY), MANY);
	MPI_Free_mem(v);
	MPI_Free_mem(nothing);
}

enum { THREADS = 4, ROUNDS = 25 };

static MPI_Comm own[THREADS];

/* in_threads passes each thread its number. */
static void in_threads(void *(*body)(void *)) {
	pthread_t threads[THREADS];
	FOR(t, THREADS) MPI_Comm_dup(WORLD, &own[t]);
	FOR(t, THREADS) EQUAL(pthread_create(&threads[t], NULL, body, (void *)(intptr_t)t), 0);
	FOR(t, THREADS) pthread_join(threads[t], NULL);
	FOR(t, THREADS) MPI_Comm_free(&own[t]);
}

/* Each thread sends to the next thread of the next rank, so a call that kept the other threads out would hang. */
static void *pass_on(void *number) {
	int t = (intptr_t)number, is_main;
	MPI_Is_thread_main(&is_main);
	CHECK(!is_main);
	FOR(round, ROUNDS) FOR(turn, 2) {
		int v = item(rank, round);
		if (turn == t % 2) {
			MPI_Ssend(&v, 1, MPI_INT, right, (t + 1) % THREADS, WORLD);
		} else {
			MPI_Recv(&v, 1, MPI_INT, left, t, WORLD, MPI_STATUS_IGNORE);
			EQUAL(v, item(left, round));
		}
	}
	return NULL;
}

TEST(threads_block_only_themselves) { in_threads(pass_on); }

static atomic_int received[THREADS * ROUNDS];

static void *take_any(void *number) {
	FOR(round, ROUNDS) {
		int out = (intptr_t)number * ROUNDS + round, in;
		MPI_Request send;
		MPI_Message message;
		MPI_Status status;
		MPI_Isend(&out, 1, MPI_INT, right, out, WORLD, &send);
		MPI_Mprobe(left, MPI_ANY_TAG, WORLD, &message, &status);
		MPI_Mrecv(&in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
		EQUAL(in, status.MPI_TAG);
		received[status.MPI_TAG]++;
		MPI_Wait(&send, MPI_STATUS_IGNORE);
	}
	return NULL;
}

TEST(each_message_goes_to_one_thread) {
	in_threads(take_any);
	FOR(i, LENGTH(received)) EQUAL(received[i], 1);
}

static void add(void *in, void *inout, int *n, MPI_Datatype *type) { FOR(i, *n) ((int *)inout)[i] += ((int *)in)[i]; }

static MPI_Datatype shared_type;

/* Handles of every kind come and go, and their tables grow, while the other threads use theirs. */
static void *make_and_free(void *number) {
	enum { BATCH = 300 };
	int t = (intptr_t)number;
	FOR(round, ROUNDS / 5) {
		int key, sum, found, bytes, out[BATCH], in[BATCH];
		void *value;
		MPI_Comm comm;
		MPI_Op op;
		MPI_Datatype types[BATCH];
		MPI_Request r[2 * BATCH];
		MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
		MPI_Comm_set_attr(WORLD, key, &key);
		MPI_Comm_split(own[t], 0, 0, &comm);
		MPI_Op_create(add, t % 2, &op);
		FOR(i, BATCH) {
			out[i] = item(t, i);
			MPI_Type_contiguous(t + i, shared_type, &types[i]);
			MPI_Irecv(&in[i], 1, shared_type, left, i, comm, &r[2 * i]);
			MPI_Isend(&out[i], 1, shared_type, right, i, comm, &r[2 * i + 1]);
		}
		MPI_Allreduce(&t, &sum, 1, MPI_INT, op, comm);
		EQUAL(sum, t * size);
		MPI_Waitall(2 * BATCH, r, MPI_STATUSES_IGNORE);
		SAME_INTS(in, out, BATCH);
		FOR(i, BATCH) {
			MPI_Type_size(types[i], &bytes);
			EQUAL(bytes, (t + i) * sizeof(int));
			MPI_Type_free(&types[i]);
		}
		MPI_Comm_get_attr(WORLD, key, &value, &found);
		CHECK(found && value == &key);
		MPI_Comm_delete_attr(WORLD, key);
		MPI_Comm_free_keyval(&key);
		MPI_Op_free(&op);
		MPI_Comm_free(&comm);
	}
	return NULL;
}

TEST(threads_make_and_free_handles) {
	MPI_Type_contiguous(1, MPI_INT, &shared_type);
	MPI_Type_commit(&shared_type);
	in_threads(make_and_free);
	MPI_Type_free(&shared_type);
}

static int shared_key;
static atomic_int deletions[THREADS * ROUNDS];

static int count_deletion(MPI_Comm comm, int key, void *value, void *extra) {
	sched_yield();
	++*(atomic_int *)value;
	return MPI_SUCCESS;
}

static void *replace_attribute(void *number) {
	FOR(round, ROUNDS) {
		int found;
		void *value;
		MPI_Comm_set_attr(WORLD, shared_key, &deletions[(intptr_t)number * ROUNDS + round]);
		MPI_Comm_get_attr(WORLD, shared_key, &value, &found);
		CHECK(found);
	}
	return NULL;
}

TEST(threads_replace_one_attribute) {
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, count_deletion, &shared_key, NULL);
	in_threads(replace_attribute);
	MPI_Comm_delete_attr(WORLD, shared_key);
	FOR(i, LENGTH(deletions)) EQUAL(deletions[i], 1);
	MPI_Comm_free_keyval(&shared_key);
}

/* A thread is interrupted now and then between a failure and its handler, while the others go on failing. */
static void *truncate_messages(void *number) {
	MPI_Comm comm = own[(intptr_t)number];
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	FOR(round, 200 * ROUNDS) {
		int in;
		MPI_Request request;
		MPI_Irecv(&in, 1, MPI_INT, rank, 0, comm, &request);
		MPI_Sendrecv(INTS(1, 2), 2, MPI_INT, rank, 0, NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);
		FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&request, MPI_STATUS_IGNORE));
	}
	return NULL;
}

TEST(each_failure_finds_its_handler) { in_threads(truncate_messages); }

static MPI_Comm own_self[THREADS];

static void *connect_or_group(void *number) {
	int t = (intptr_t)number, tag = t / 2;
	MPI_Group all;
	MPI_Comm_group(WORLD, &all);
	FOR(round, ROUNDS) {
		MPI_Comm comm;
		if (t % 2) MPI_Comm_create_group(WORLD, all, tag, &comm);
		else if ((rank ^ 1) < size) MPI_Intercomm_create(own_self[t], 0, WORLD, rank ^ 1, tag, &comm);
		else continue;
		MPI_Barrier(comm);
		MPI_Comm_free(&comm);
	}
	MPI_Group_free(&all);
	return NULL;
}

TEST(the_tags_of_two_constructors_do_not_meet) {
	FOR(t, THREADS) MPI_Comm_dup(MPI_COMM_SELF, &own_self[t]);
	in_threads(connect_or_group);
	FOR(t, THREADS) MPI_Comm_free(&own_self[t]);
}

static void *cancel(void *request) { return MPI_Cancel(request), NULL; }
static void *complete(void *request) { return MPI_Grequest_complete(*(MPI_Request *)request), NULL; }
static int query(void *state, MPI_Status *status) { return MPI_Status_set_cancelled(status, 1); }
static int release(void *state) { return MPI_SUCCESS; }
static int ignore(void *state, int complete) { return MPI_SUCCESS; }

TEST(another_thread_ends_a_wait) {
	FOR(round, ROUNDS) {
		int cancelled, index;
		pthread_t thread;
		MPI_Request request, copy;
		MPI_Status status;
		if (round % 2) MPI_Irecv(NULL, 0, MPI_INT, left, 0, WORLD, &request);
		else MPI_Grequest_start(query, release, ignore, NULL, &request);
		copy = request;
		pthread_create(&thread, NULL, round % 2 ? cancel : complete, &copy);
		if (round % 4 < 2) MPI_Wait(&request, &status);
		else MPI_Waitany(1, &request, &index, &status);
		pthread_join(thread, NULL);
		MPI_Test_cancelled(&status, &cancelled);
		CHECK(cancelled);
	}
}

/* at_any_time makes the calls that are allowed before MPI_Init and after MPI_Finalize. */
static void at_any_time(int want_initialized, int want_finalized) {
	char text[MPI_MAX_LIBRARY_VERSION_STRING];
	int answers[4], length;
	MPI_Initialized(&answers[0]);
	MPI_Finalized(&answers[1]);
	MPI_Get_version(&answers[2], &answers[3]);
	HOLDS(answers, want_initialized, want_finalized, MPI_VERSION, MPI_SUBVERSION);
	MPI_Get_library_version(text, &length);
	CHECK(strstr(text, "nempi") && length == (int)strlen(text));
}

int main(int argc, char **argv) {
	int provided;
	at_any_time(0, 0);
	MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
	EQUAL(provided, MPI_THREAD_MULTIPLE);
	at_any_time(1, 0);
	run_tests(argc, argv);
	MPI_Finalize();
	at_any_time(1, 1);
	return verdict();
}
