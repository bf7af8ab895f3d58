/* Requests: every Wait and Test, persistent and generalized requests, cancelling and freeing. */
#include "check.h"

enum { WAIT, TEST_ONE, WAITANY, TESTANY, WAITALL, TESTALL, WAITSOME, TESTSOME, WAYS };
enum { N = 4 };

/* complete completes the active ones of N requests in one of the ways, and puts their statuses in order. */
static void complete(int way, MPI_Request *r, MPI_Status *statuses) {
	int flag = 0, index = 0, count = 0, indices[N];
	MPI_Status some[N];
	switch (way) {
	case WAIT: FOR(i, N) MPI_Wait(&r[i], &statuses[i]); break;
	case TEST_ONE: FOR(i, N) do MPI_Test(&r[i], &flag, &statuses[i]); while (!flag); break;
	case WAITALL: MPI_Waitall(N, r, statuses); break;
	case TESTALL: while (!flag) MPI_Testall(N, r, &flag, statuses); break;
	case WAITANY:
	case TESTANY:
		do {
			flag = 1;
			if (way == WAITANY) MPI_Waitany(N, r, &index, some);
			else MPI_Testany(N, r, &index, &flag, some);
			if (index != MPI_UNDEFINED) statuses[index] = *some;
		} while (!flag || index != MPI_UNDEFINED);
		break;
	default:
		while (count != MPI_UNDEFINED) {
			(way == WAITSOME ? MPI_Waitsome : MPI_Testsome)(N, r, &count, indices, some);
			CHECK(count != 0 || way == TESTSOME);
			FOR(i, count) statuses[indices[i]] = some[i];
		}
	}
}

static int cancelled(const MPI_Status *status) {
	int flag = -1;
	MPI_Test_cancelled(status, &flag);
	return flag;
}

static int empty(const MPI_Status *s) {
	return s->MPI_SOURCE == MPI_ANY_SOURCE && s->MPI_TAG == MPI_ANY_TAG && count_of(s, MPI_INT) == 0 && !cancelled(s);
}

TEST(mixed_requests_in_every_way) {
	FOR(way, WAYS) {
		TRYING("way %d", way);
		int *in = blank(MANY), sum = 0;
		MPI_Request r[N] = {MPI_REQUEST_NULL};
		MPI_Status s[N] = {0};
		MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &r[1]);
		MPI_Isend(series(rank, MANY), MANY, MPI_INT, right, way, WORLD, &r[2]);
		MPI_Irecv(in, MANY, MPI_INT, left, MPI_ANY_TAG, WORLD, &r[3]);
		complete(way, r, s);
		FOR(i, N) EQUAL(r[i], MPI_REQUEST_NULL);
		CHECK(s[3].MPI_SOURCE == left && s[3].MPI_TAG == way && !cancelled(&s[3]) && !cancelled(&s[2]));
		SAME_INTS(in, series(left, MANY), MANY + 1);
		EQUAL(sum, size * (size - 1) / 2);
	}
}

TEST(persistent_requests_in_every_way) {
	int out[3], in[3], detached_room, room = 4 * (sizeof out + MPI_BSEND_OVERHEAD);
	void *detached;
	MPI_Buffer_attach(scratch(room), room);
	FOR(mode, 8) {
		MPI_Request r[N] = {MPI_REQUEST_NULL}, before[N];
		MPI_Datatype evens;
		MPI_Type_vector(2, 1, 2, MPI_INT, &evens);
		MPI_Type_commit(&evens);
		MPI_Recv_init(in, 1, MPI_INT, left, 99, WORLD, &r[1]); /* never started */
		if (mode < 4) MPI_Recv_init(in, 1, evens, MPI_ANY_SOURCE, mode, WORLD, &r[2]);
		else MPI_Recv_init_c(in, 1, evens, left, MPI_ANY_TAG, WORLD, &r[2]);
#define MESSAGE out, 1, evens, right, mode, WORLD, &r[3]
		switch (mode) {
		case 0: MPI_Send_init(MESSAGE); break;
		case 1: MPI_Ssend_init(MESSAGE); break;
		case 2: MPI_Bsend_init(MESSAGE); break;
		case 3: MPI_Rsend_init(MESSAGE); break;
		case 4: MPI_Send_init_c(MESSAGE); break;
		case 5: MPI_Ssend_init_c(MESSAGE); break;
		case 6: MPI_Bsend_init_c(MESSAGE); break;
		case 7: MPI_Rsend_init_c(MESSAGE); break;
		}
		MPI_Type_free(&evens);
		memcpy(before, r, sizeof r);
		FOR(way, WAYS) {
			TRYING("mode %d, way %d", mode, way);
			MPI_Status s[N] = {0};
			FOR(i, 3) out[i] = item(rank, way + i), in[i] = UNTOUCHED;
			if (mode % 4 == 3) {
				MPI_Start(&r[2]);
				MPI_Barrier(WORLD);
				MPI_Start(&r[3]);
			} else {
				MPI_Startall(2, &r[2]);
			}
			complete(way, r, s);
			SAME_INTS(r, before, N);
			HOLDS(in, item(left, way), UNTOUCHED, item(left, way + 2));
			CHECK(s[2].MPI_SOURCE == left && s[2].MPI_TAG == mode);
		}
		FOR(i, 3) MPI_Request_free(&r[i + 1]);
		FOR(i, N) EQUAL(r[i], MPI_REQUEST_NULL);
	}
	MPI_Buffer_detach(&detached, &detached_room);
}

TEST(inactive_requests) {
	int v, flag, index, count, indices[N];
	MPI_Request r[N] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
	MPI_Status s[N];
	MPI_Recv_init(&v, 1, MPI_INT, left, 0, WORLD, &r[2]);
	MPI_Send_init(&v, 1, MPI_INT, right, 0, WORLD, &r[3]);
	FOR(i, 4) {
		int way = INTS(WAIT, TEST_ONE, WAITALL, TESTALL)[i];
		TRYING("way %d", way);
		memset(s, 1, sizeof s);
		complete(way, r, s);
		FOR(j, N) CHECK(empty(&s[j]));
	}
	FOR(j, N) {
		memset(s, 1, sizeof s);
		MPI_Request_get_status(r[j], &flag, s);
		CHECK(flag && empty(s));
	}
	for (int n = 0; n <= N; n += N) {
		TRYING("%d inactive requests", n);
		MPI_Request *given = n ? r : NULL;
		memset(s, 1, sizeof s);
		MPI_Waitany(n, given, &index, &s[0]);
		CHECK(index == MPI_UNDEFINED && empty(&s[0]));
		MPI_Testany(n, given, &index, &flag, &s[1]);
		CHECK(flag && index == MPI_UNDEFINED && empty(&s[1]));
		MPI_Waitsome(n, given, &count, indices, MPI_STATUSES_IGNORE);
		EQUAL(count, MPI_UNDEFINED);
		MPI_Testsome(n, given, &count, indices, MPI_STATUSES_IGNORE);
		EQUAL(count, MPI_UNDEFINED);
		MPI_Testall(n, given, &flag, MPI_STATUSES_IGNORE);
		CHECK(flag);
	}
	FOR(i, 2) MPI_Request_free(&r[i + 2]);
}

TEST(tests_leave_unfinished_requests) {
	int in[2], flag = 0, index, count, indices[2];
	MPI_Request r[2];
	MPI_Status status;
	FOR(i, 2) MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &r[i]);
	MPI_Testany(2, r, &index, &flag, MPI_STATUS_IGNORE);
	CHECK(!flag && index == MPI_UNDEFINED);
	MPI_Testsome(2, r, &count, indices, MPI_STATUSES_IGNORE);
	EQUAL(count, 0);
	MPI_Barrier(WORLD);

	MPI_Send(&rank, 1, MPI_INT, right, 1, WORLD);
	while (!flag) MPI_Request_get_status(r[1], &flag, &status);
	CHECK(status.MPI_TAG == 1 && in[1] == left);
	MPI_Testall(2, r, &flag, MPI_STATUSES_IGNORE);
	CHECK(!flag && r[0] != MPI_REQUEST_NULL && r[1] != MPI_REQUEST_NULL);
	MPI_Waitsome(2, r, &count, indices, &status);
	CHECK(count == 1 && indices[0] == 1 && status.MPI_TAG == 1);
	MPI_Barrier(WORLD);

	MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
	MPI_Waitany(2, r, &index, MPI_STATUS_IGNORE);
	EQUAL(index, 0);
}

TEST(errors_in_statuses) {
	MPI_Comm comm = returning();
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN); /* which handler hears of a list's error is left open */
	FOR(way, WAYS) {
		TRYING("way %d", way);
		int in[2], flag = 0, index = -1, count = 2, indices[2] = {0, 1}, code;
		MPI_Request r[2], sends[2];
		MPI_Status s[2] = {{.MPI_ERROR = UNTOUCHED}, {.MPI_ERROR = UNTOUCHED}};
		FOR(i, 2) MPI_Irecv(&in[i], 1, MPI_INT, left, i, comm, &r[i]);
		FOR(i, 2) MPI_Isend(series(0, 2), i + 1, MPI_INT, right, i, comm, &sends[i]); /* the second is too long */
		MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
		FOR(i, 2) do MPI_Request_get_status(r[i], &flag, MPI_STATUS_IGNORE); while (!flag);
		if (way < WAITALL) {
			MPI_Wait(&r[0], &s[0]);
			EQUAL(s[0].MPI_ERROR, UNTOUCHED); /* only the calls that give several statuses write it */
		}
		switch (way) {
		case WAIT: code = MPI_Wait(&r[1], s); break;
		case TEST_ONE: code = MPI_Test(&r[1], &flag, s); break;
		case WAITANY: code = MPI_Waitany(2, r, &index, s); break;
		case TESTANY: code = MPI_Testany(2, r, &index, &flag, s); break;
		case WAITALL: code = MPI_Waitall(2, r, s); break;
		case TESTALL: code = MPI_Testall(2, r, &flag, s); break;
		case WAITSOME: code = MPI_Waitsome(2, r, &count, indices, s); break;
		default: code = MPI_Testsome(2, r, &count, indices, s);
		}
		FAILS(way < WAITALL ? MPI_ERR_TRUNCATE : MPI_ERR_IN_STATUS, code);
		if (way == WAITANY || way == TESTANY) EQUAL(index, 1);
		EQUAL(count, 2);
		if (way >= WAITALL) FOR(i, 2) FAILS(indices[i] ? MPI_ERR_TRUNCATE : MPI_SUCCESS, s[i].MPI_ERROR);
		HOLDS(r, MPI_REQUEST_NULL, MPI_REQUEST_NULL);
	}
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
	MPI_Comm_free(&comm);
}

TEST(cancelled_receives) {
	int v = UNTOUCHED;
	MPI_Request plain, persistent;
	MPI_Status status;
	MPI_Irecv(&v, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &plain);
	MPI_Cancel(&plain);
	MPI_Wait(&plain, &status);
	CHECK(cancelled(&status));
	MPI_Recv_init(&v, 1, MPI_INT, left, 0, WORLD, &persistent);
	MPI_Start(&persistent);
	MPI_Cancel(&persistent);
	MPI_Wait(&persistent, &status);
	CHECK(cancelled(&status) && v == UNTOUCHED);
	MPI_Start(&persistent);
	MPI_Barrier(WORLD);

	MPI_Ssend(&rank, 1, MPI_INT, right, 0, WORLD);
	MPI_Barrier(WORLD);
	MPI_Cancel(&persistent); /* too late */
	MPI_Wait(&persistent, &status);
	CHECK(!cancelled(&status) && v == left);
	MPI_Request_free(&persistent);
}

TEST(a_send_is_cancelled_or_delivered) {
	int v = UNTOUCHED, gone, never_comes, flag;
	MPI_Request request;
	MPI_Status status;
	MPI_Isend(&rank, 1, MPI_INT, right, 0, WORLD, &request);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	gone = cancelled(&status);
	MPI_Sendrecv(&gone, 1, MPI_INT, right, 1, &never_comes, 1, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
	if (!never_comes) MPI_Recv(&v, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	EQUAL(v, never_comes ? UNTOUCHED : left);
	MPI_Iprobe(left, 0, WORLD, &flag, MPI_STATUS_IGNORE);
	CHECK(!flag);
}

TEST(a_send_that_nobody_receives_is_cancelled) {
	int *out = series(rank, MANY), flag;
	MPI_Request r[3];
	MPI_Status s[3];
	MPI_Issend(out, 1, MPI_INT, right, 0, WORLD, &r[0]);
	MPI_Issend(out, MANY, MPI_INT, right, 0, WORLD, &r[1]);
	MPI_Ssend_init(out, MANY / 2, MPI_INT, right, 0, WORLD, &r[2]);
	MPI_Start(&r[2]);
	MPI_Barrier(WORLD);
	FOR(i, 3) MPI_Cancel(&r[i]);
	MPI_Waitall(3, r, s);
	FOR(i, 3) CHECK(cancelled(&s[i]));
	MPI_Request_free(&r[2]);
	MPI_Barrier(WORLD);
	MPI_Iprobe(left, 0, WORLD, &flag, MPI_STATUS_IGNORE);
	CHECK(!flag);
}

TEST(an_exchange_that_nobody_answers_is_cancelled) {
	int *in = blank(MANY), flag;
	MPI_Request request;
	MPI_Status status;
	MPI_Isendrecv(series(rank, MANY), MANY, MPI_INT, right, 0, in, MANY, MPI_INT, left, 1, WORLD, &request);
	MPI_Barrier(WORLD);
	MPI_Cancel(&request);
	MPI_Wait(&request, &status);
	CHECK(cancelled(&status) && in[0] == UNTOUCHED);
	MPI_Barrier(WORLD);
	MPI_Iprobe(left, 0, WORLD, &flag, MPI_STATUS_IGNORE);
	CHECK(!flag);
}

TEST(an_exchange_that_has_received_is_not_cancelled) {
	int *in = blank(MANY), v = UNTOUCHED;
	MPI_Request request;
	MPI_Status status;
	MPI_Isendrecv(series(rank, MANY), MANY, MPI_INT, right, 0, &v, 1, MPI_INT, left, 1, WORLD, &request);
	MPI_Ssend(&rank, 1, MPI_INT, right, 1, WORLD);
	MPI_Barrier(WORLD);
	MPI_Cancel(&request);
	MPI_Barrier(WORLD);
	MPI_Recv(in, MANY, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, &status);
	CHECK(!cancelled(&status) && v == left);
	SAME_INTS(in, series(left, MANY), MANY + 1);
}

TEST(freed_requests_go_on) {
	int *in = blank(MANY), *out = series(rank, MANY), small[3] = {UNTOUCHED, UNTOUCHED, UNTOUCHED};
	MPI_Request request;
	MPI_Datatype evens;
	MPI_Type_vector(2, 1, 2, MPI_INT, &evens);
	MPI_Irecv(small, 1, evens = committed(evens), left, 1, WORLD, &request);
	MPI_Request_free(&request);
	MPI_Type_free(&evens);
	MPI_Isend(out, MANY, MPI_INT, right, 0, WORLD, &request);
	MPI_Request_free(&request);
	MPI_Send_init(out, MANY, MPI_INT, right, 0, WORLD, &request);
	MPI_Start(&request);
	MPI_Request_free(&request);
	EQUAL(request, MPI_REQUEST_NULL);
	MPI_Barrier(WORLD);

	MPI_Ssend(out, 2, MPI_INT, right, 1, WORLD);
	FOR(i, 2) {
		MPI_Recv(in, MANY, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
		SAME_INTS(in, series(left, MANY), MANY + 1);
	}
	MPI_Barrier(WORLD);
	HOLDS(small, item(left, 0), UNTOUCHED, item(left, 1));
}

TEST(requests_outlive_their_type_and_communicator) {
	int *in = blank(2 * MANY), *want = blank(2 * MANY), sum = 0;
	MPI_Comm comm, next;
	MPI_Datatype evens, other;
	MPI_Request r[3];
	MPI_Status s[3];
	MPI_Comm_split(WORLD, 0, -rank, &comm);
	MPI_Type_vector(MANY, 1, 2, MPI_INT, &evens);
	MPI_Type_commit(&evens);
	MPI_Irecv(in, 1, evens, MPI_ANY_SOURCE, 0, comm, &r[0]);
	MPI_Send_init(series(rank, 2 * MANY), 1, evens, size - 1 - right, 0, comm, &r[1]);
	MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm, &r[2]);
	MPI_Type_free(&evens);
	MPI_Comm_free(&comm);
	MPI_Type_contiguous(3, MPI_CHAR, &other); /* these may take the freed handles */
	MPI_Comm_dup(WORLD, &next);

	MPI_Start(&r[1]);
	MPI_Waitall(3, r, s);
	FOR(i, MANY) want[2 * i] = item(left, 2 * i);
	SAME_INTS(in, want, 2 * MANY);
	EQUAL(s[0].MPI_SOURCE, size - 1 - left);
	EQUAL(sum, size * (size - 1) / 2);
	MPI_Request_free(&r[1]);
	MPI_Type_free(&other);
	MPI_Comm_free(&next);
}

/* A freed communicator's context may be used again, but not while a request or a message still has it. */
TEST(later_communicators_do_not_meet_a_freed_one) {
	int late = UNTOUCHED, claimed = UNTOUCHED, v;
	MPI_Comm comm;
	MPI_Request r[2];
	MPI_Message message;
	MPI_Comm_dup(WORLD, &comm);
	MPI_Recv_init(&late, 1, MPI_INT, left, 0, comm, &r[0]);
	MPI_Send_init(&rank, 1, MPI_INT, right, 0, comm, &r[1]);
	MPI_Send(&rank, 1, MPI_INT, right, 1, comm);
	MPI_Mprobe(left, 1, comm, &message, MPI_STATUS_IGNORE);
	MPI_Comm_free(&comm);
	MPI_Start(&r[0]);
	FOR(i, 40) {
		MPI_Comm_dup(WORLD, &comm);
		MPI_Sendrecv(&(int){100 + i}, 1, MPI_INT, right, 0, &v, 1, MPI_INT, left, 0, comm, MPI_STATUS_IGNORE);
		EQUAL(v, 100 + i);
		MPI_Comm_free(&comm);
	}
	MPI_Start(&r[1]);
	MPI_Waitall(2, r, MPI_STATUSES_IGNORE);
	MPI_Mrecv(&claimed, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
	CHECK(late == left && claimed == left);
	FOR(i, 2) MPI_Request_free(&r[i]);
}

TEST(a_finished_request_leaves_the_next_alone) {
	int first, second, flag = 0;
	MPI_Request finished, next;
	MPI_Status status;
	MPI_Irecv(&first, 1, MPI_INT, left, 0, WORLD, &finished);
	MPI_Send(&rank, 1, MPI_INT, right, 0, WORLD);
	while (!flag) MPI_Request_get_status(finished, &flag, MPI_STATUS_IGNORE);
	MPI_Irecv(&second, 1, MPI_INT, left, 1, WORLD, &next);
	MPI_Cancel(&finished);
	MPI_Request_free(&finished);
	MPI_Barrier(WORLD);
	MPI_Send(&rank, 1, MPI_INT, right, 1, WORLD);
	MPI_Wait(&next, &status);
	CHECK(!cancelled(&status) && first == left && second == left);
}

TEST(thousands_pending) {
	enum { PENDING = 3000 };
	int *in = blank(PENDING), *out = series(rank, PENDING);
	MPI_Request *r = scratch(2 * PENDING * sizeof *r);
	FOR(i, PENDING) MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &r[i]);
	FOR(i, PENDING) MPI_Isend(&out[i], 1, MPI_INT, right, i, WORLD, &r[PENDING + i]);
	MPI_Waitall(2 * PENDING, r, MPI_STATUSES_IGNORE);
	SAME_INTS(in, series(left, PENDING), PENDING);
}

struct calls { int queries, frees, cancels, complete_when_cancelled; };

static int query(void *state, MPI_Status *status) {
	struct calls *calls = state;
	calls->queries++;
	status->MPI_SOURCE = 11, status->MPI_TAG = 12;
	MPI_Status_set_cancelled(status, calls->cancels);
	return MPI_Status_set_elements(status, MPI_INT, 13);
}

static int release(void *state) { return ((struct calls *)state)->frees++, MPI_SUCCESS; }

static int cancel(void *state, int complete) {
	struct calls *calls = state;
	calls->cancels++, calls->complete_when_cancelled = complete;
	return MPI_SUCCESS;
}

TEST(generalized_requests) {
	FOR(way, WAYS) {
		TRYING("way %d", way);
		int flag;
		struct calls calls = {0};
		MPI_Request r[N] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
		MPI_Status s[N] = {0};
		MPI_Grequest_start(query, release, cancel, &calls, &r[3]);
		MPI_Test(&r[3], &flag, s);
		CHECK(!flag && calls.queries == 0);
		if (way % 2) MPI_Cancel(&r[3]);
		MPI_Grequest_complete(r[3]);
		complete(way, r, s);
		CHECK(calls.queries >= 1 && calls.frees == 1 && calls.cancels == way % 2 && !calls.complete_when_cancelled);
		CHECK(s[3].MPI_SOURCE == 11 && s[3].MPI_TAG == 12 && count_of(&s[3], MPI_INT) == 13);
		EQUAL(cancelled(&s[3]), way % 2);
	}
}
