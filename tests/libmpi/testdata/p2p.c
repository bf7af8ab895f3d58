/* Point-to-point communication: modes, matching, probes and null processes. */
#include "check.h"

static const int lengths[] = {0, 1, 300, MANY};

TEST(every_mode) {
	enum { MODES = 16 };
	int room = 4 * (MANY * sizeof(int) + MPI_BSEND_OVERHEAD), detached_room;
	void *attached = scratch(room), *detached;
	MPI_Buffer_attach(attached, room);
	FOR(l, LENGTH(lengths)) FOR(mode, MODES) {
		int n = lengths[l], *out = series(rank, n), *in = blank(n + 5);
		TRYING("mode %d of %d ints", mode, n);
		MPI_Request send = MPI_REQUEST_NULL, receive;
		MPI_Status status;
		if (mode % 2) MPI_Irecv(in, n + 5, MPI_INT, left, mode, WORLD, &receive);
		else MPI_Irecv_c(in, n + 5, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive);
		MPI_Barrier(WORLD); /* a ready send needs its receive posted */
#define MESSAGE out, n, MPI_INT, right, mode, WORLD
		switch (mode) {
		case 0: MPI_Send(MESSAGE); break;
		case 1: MPI_Ssend(MESSAGE); break;
		case 2: MPI_Bsend(MESSAGE); break;
		case 3: MPI_Rsend(MESSAGE); break;
		case 4: MPI_Isend(MESSAGE, &send); break;
		case 5: MPI_Issend(MESSAGE, &send); break;
		case 6: MPI_Ibsend(MESSAGE, &send); break;
		case 7: MPI_Irsend(MESSAGE, &send); break;
		case 8: MPI_Send_c(MESSAGE); break;
		case 9: MPI_Ssend_c(MESSAGE); break;
		case 10: MPI_Bsend_c(MESSAGE); break;
		case 11: MPI_Rsend_c(MESSAGE); break;
		case 12: MPI_Isend_c(MESSAGE, &send); break;
		case 13: MPI_Issend_c(MESSAGE, &send); break;
		case 14: MPI_Ibsend_c(MESSAGE, &send); break;
		case 15: MPI_Irsend_c(MESSAGE, &send); break;
		}
		MPI_Wait(&receive, &status);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
		CHECK(send == MPI_REQUEST_NULL && receive == MPI_REQUEST_NULL);
		EQUAL(status.MPI_SOURCE, left);
		EQUAL(status.MPI_TAG, mode);
		EQUAL(count_of(&status, MPI_INT), n);
		SAME_INTS(in, series(left, n), n + 1);
	}
	MPI_Buffer_detach(&detached, &detached_room);
	CHECK(detached == attached);
	EQUAL(detached_room, room);
}

TEST(buffered_sends_are_local) {
	MPI_Count room = 2 * (MANY * sizeof(int) + MPI_BSEND_OVERHEAD), detached_room;
	void *detached;
	int *out = series(rank, MANY), *in = blank(MANY);
	MPI_Request request;
	MPI_Buffer_attach_c(scratch(room), room);
	MPI_Bsend(out, MANY, MPI_INT, right, 0, WORLD);
	MPI_Ibsend(out, MANY, MPI_INT, right, 1, WORLD, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	memset(out, 0, MANY * sizeof *out);
	MPI_Barrier(WORLD);
	FOR(i, 2) {
		MPI_Recv_c(in, MANY, MPI_INT, left, 1 - i, WORLD, MPI_STATUS_IGNORE);
		SAME_INTS(in, series(left, MANY), MANY + 1);
	}
	MPI_Buffer_detach_c(&detached, &detached_room);
	EQUAL(detached_room, room);
}

TEST(synchronous_send_waits_for_its_receive) {
	int in, done;
	MPI_Request request;
	MPI_Issend(&rank, 1, MPI_INT, right, 0, WORLD, &request);
	MPI_Probe(left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Barrier(WORLD);
	MPI_Test(&request, &done, MPI_STATUS_IGNORE);
	CHECK(!done);
	MPI_Barrier(WORLD);
	MPI_Recv(&in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	EQUAL(in, left);
}

TEST(messages_do_not_overtake) {
	MPI_Request sends[8];
	MPI_Status status;
	FOR(i, 8) MPI_Isend(series(i, MANY), i % 2 ? 1 : MANY, MPI_INT, right, 8 - i, WORLD, &sends[i]);
	FOR(i, 8) {
		int *in = blank(MANY), n = i % 2 ? 1 : MANY;
		MPI_Recv(in, MANY, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
		EQUAL(status.MPI_TAG, 8 - i);
		SAME_INTS(in, series(i, n), n + 1);
	}
	MPI_Waitall(8, sends, MPI_STATUSES_IGNORE);
}

TEST(sendrecv) {
	FOR(l, LENGTH(lengths)) FOR(wide, 2) {
		int n = lengths[l], *in = blank(n), *both = series(rank, n);
		MPI_Status status;
		if (wide) MPI_Sendrecv_c(both, n, MPI_INT, right, rank, in, n, MPI_INT, left, left, WORLD, &status);
		else MPI_Sendrecv(both, n, MPI_INT, right, rank, in, n, MPI_INT, left, left, WORLD, &status);
		SAME_INTS(in, series(left, n), n + 1);
		EQUAL(status.MPI_TAG, left);
		if (wide) MPI_Sendrecv_replace_c(both, n, MPI_INT, left, 1, right, 1, WORLD, &status);
		else MPI_Sendrecv_replace(both, n, MPI_INT, left, 1, right, 1, WORLD, &status);
		SAME_INTS(both, series(right, n), n + 1);
		EQUAL(status.MPI_SOURCE, right);
		EQUAL(count_of(&status, MPI_INT), n);
	}
}

TEST(sendrecv_replace_leaves_gaps) {
	MPI_Datatype evens;
	MPI_Type_vector(2, 1, 2, MPI_INT, &evens);
	int v[] = {rank, 10 + rank, 20 + rank};
	MPI_Sendrecv_replace(v, 1, evens = committed(evens), right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
	HOLDS(v, left, 10 + rank, 20 + left);
	MPI_Type_free(&evens);
}

TEST(signed_meets_unsigned) {
	long out = 5;
	unsigned long in = 0;
	MPI_Sendrecv(&out, 1, MPI_LONG, right, 0, &in, 1, MPI_UNSIGNED_LONG, left, 0, WORLD, MPI_STATUS_IGNORE);
	EQUAL(in, 5);
}

TEST(nothing_from_null_buffers) {
	MPI_Status status;
	MPI_Sendrecv(NULL, 0, MPI_DOUBLE, right, 3, NULL, 0, MPI_CHAR, left, 3, WORLD, &status);
	EQUAL(status.MPI_SOURCE, left);
	EQUAL(count_of(&status, MPI_DOUBLE), 0);
}

static void from_nobody(const MPI_Status *status) {
	EQUAL(status->MPI_SOURCE, MPI_PROC_NULL);
	EQUAL(status->MPI_TAG, MPI_ANY_TAG);
	EQUAL(count_of(status, MPI_INT), 0);
}

TEST(null_process) {
	int v = UNTOUCHED, flag;
	MPI_Status s[8];
	MPI_Request request;
	MPI_Message message;
	memset(s, 1, sizeof s);
	MPI_Send(&v, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	MPI_Ssend(&v, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	MPI_Bsend(&v, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD); /* needs no buffer */
	MPI_Issend(&v, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
	CHECK(request != MPI_REQUEST_NULL);
	MPI_Wait(&request, MPI_STATUS_IGNORE);

	MPI_Recv(&v, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &s[0]);
	MPI_Sendrecv_replace(&v, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, &s[1]);
	MPI_Irecv(&v, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
	MPI_Test(&request, &flag, &s[2]);
	CHECK(flag);
	MPI_Probe(MPI_PROC_NULL, 0, WORLD, &s[3]);
	MPI_Iprobe(MPI_PROC_NULL, 0, WORLD, &flag, &s[4]);
	CHECK(flag);
	MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &s[5]);
	EQUAL(message, MPI_MESSAGE_NO_PROC);
	MPI_Mrecv(&v, 1, MPI_INT, &message, &s[6]);
	EQUAL(message, MPI_MESSAGE_NULL);
	MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &flag, &message, MPI_STATUS_IGNORE);
	CHECK(flag && message == MPI_MESSAGE_NO_PROC);
	MPI_Imrecv(&v, 1, MPI_INT, &message, &request);
	MPI_Wait(&request, &s[7]);
	FOR(i, LENGTH(s)) {
		TRYING("null_process, status %d", i);
		from_nobody(&s[i]);
	}
	EQUAL(v, UNTOUCHED);
}

TEST(probes) {
	int flag, *in = blank(MANY);
	MPI_Count wide;
	MPI_Request send;
	MPI_Status status;
	MPI_Isend(series(rank, MANY), MANY, MPI_INT, right, 5, WORLD, &send);
	MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
	CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 5);
	EQUAL(count_of(&status, MPI_INT), MANY);
	EQUAL(count_of(&status, MPI_DOUBLE), MPI_UNDEFINED);
	MPI_Iprobe(left, 6, WORLD, &flag, &status);
	CHECK(!flag);
	MPI_Iprobe(left, 5, WORLD, &flag, &status);
	CHECK(flag);
	MPI_Get_count_c(&status, MPI_BYTE, &wide);
	EQUAL(wide, MANY * sizeof(int));
	MPI_Recv(in, MANY, MPI_INT, left, 5, WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&send, MPI_STATUS_IGNORE);
}

TEST(matched_probes) {
	MPI_Datatype evens;
	MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &evens);
	MPI_Type_commit(&evens);
	FOR(l, LENGTH(lengths)) FOR(way, 4) {
		int n = lengths[l], flag = 0, *in = blank(2 * n), *want = blank(2 * n);
		TRYING("way %d of %d ints", way, n);
		MPI_Request send, receive = MPI_REQUEST_NULL;
		MPI_Message message;
		MPI_Status status;
		MPI_Isend(series(rank, n), n, MPI_INT, right, 4 * l + way, WORLD, &send);
		if (way % 2) MPI_Mprobe(left, MPI_ANY_TAG, WORLD, &message, &status);
		else while (!flag) MPI_Improbe(MPI_ANY_SOURCE, 4 * l + way, WORLD, &flag, &message, &status);
		EQUAL(count_of(&status, MPI_INT), n);
		MPI_Iprobe(left, 4 * l + way, WORLD, &flag, MPI_STATUS_IGNORE);
		CHECK(!flag);
		memset(&status, 1, sizeof status);
		if (way == 0) MPI_Mrecv(in, n, evens, &message, &status);
		if (way == 1) MPI_Mrecv_c(in, n, evens, &message, &status);
		if (way == 2) MPI_Imrecv(in, n, evens, &message, &receive);
		if (way == 3) MPI_Imrecv_c(in, n, evens, &message, &receive);
		EQUAL(message, MPI_MESSAGE_NULL);
		if (way >= 2) MPI_Wait(&receive, &status);
		CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 4 * l + way);
		EQUAL(count_of(&status, evens), n);
		FOR(i, n) want[2 * i] = item(left, i);
		SAME_INTS(in, want, 2 * n + 1);
		MPI_Wait(&send, MPI_STATUS_IGNORE);
	}
	MPI_Type_free(&evens);
}

TEST(truncation) {
	MPI_Comm comm = returning();
	FOR(l, 2) {
		int n = l ? MANY : 3, *in = blank(n);
		MPI_Request send;
		MPI_Status status;
		MPI_Isend(series(rank, n), n, MPI_INT, right, 4, comm, &send);
		FAILS(MPI_ERR_TRUNCATE, MPI_Recv(in, n - 1, MPI_INT, left, MPI_ANY_TAG, comm, &status));
		CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 4);
		EQUAL(in[n - 1], UNTOUCHED);
		EQUAL(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
	}
	MPI_Comm_free(&comm);
}
