//go:build libmpi && !libmpi_backend

// Point-to-point communication, and the requests of every chapter.
#include <limits.h>

#include "front.h"

#define SEND(Count) const void *buf, Count count, MPI_Datatype type, int rank, int tag, MPI_Comm comm
#define RECV(Count) void *buf, Count count, MPI_Datatype type, int rank, int tag, MPI_Comm comm
// A copy of a struct whose fields were just stored stalls the processor, so these calls pass its address.
#define MESSAGE &BUFFER(buf, count, type), rank, tag, comm

// A ready send is a standard one.
#define SENDS(name, nonblocking, mode, _c, Count) \
	FUNCTION(name##_c, comm, (SEND(Count)), GO(Send)(mode, MESSAGE)) \
	FUNCTION(nonblocking##_c, comm, (SEND(Count), MPI_Request *request), GO(Isend)(mode, MESSAGE, INTS(request))) \
	FUNCTION(name##_init##_c, comm, (SEND(Count), MPI_Request *request), GO(Send_init)(mode, MESSAGE, INTS(request)))

#define SENDRECV(Count) \
	const void *sendbuf, Count sendcount, MPI_Datatype sendtype, int to, int sendtag, void *recvbuf, Count recvcount, \
		MPI_Datatype recvtype, int from, int recvtag, MPI_Comm comm
#define REPLACE(Count) void *buf, Count count, MPI_Datatype type, int to, int sendtag, int from, int recvtag, MPI_Comm comm
#define TWO_BUFFERS BUFFER(sendbuf, sendcount, sendtype), to, sendtag, BUFFER(recvbuf, recvcount, recvtype), from, recvtag, comm
#define ONE_BUFFER BUFFER(buf, count, type), to, sendtag, BUFFER(buf, count, type), from, recvtag, comm

// count_at_once is MPI_Get_count of a predefined type, if the result fits an int. Otherwise it is negative.
static MPI_Count count_at_once(const MPI_Status *status, MPI_Datatype type) {
	const struct nempi_known_type *known = &nempi_front_known->types[(unsigned)type % NEMPI_KNOWN_TYPES];
	if (!status || known->handle != type || known->size == 0) return -1;
	MPI_Count bytes = nempi_bytes_of(status);
	return bytes <= INT_MAX && bytes % known->size == 0 ? bytes / known->size : -1;
}

#define COUNTED(_c, Count, Displacement) \
	SENDS(Send, Isend, NEMPI_STANDARD, _c, Count) \
	SENDS(Rsend, Irsend, NEMPI_STANDARD, _c, Count) \
	SENDS(Ssend, Issend, NEMPI_SYNCHRONOUS, _c, Count) \
	SENDS(Bsend, Ibsend, NEMPI_BUFFERED, _c, Count) \
	FUNCTION(Recv##_c, comm, (RECV(Count), MPI_Status *status), GO(Recv)(MESSAGE, STATUS(status))) \
	FUNCTION(Irecv##_c, comm, (RECV(Count), MPI_Request *request), GO(Isend)(NEMPI_RECEIVE, MESSAGE, INTS(request))) \
	FUNCTION(Recv_init##_c, comm, (RECV(Count), MPI_Request *request), GO(Send_init)(NEMPI_RECEIVE, MESSAGE, INTS(request))) \
	FUNCTION(Sendrecv##_c, comm, (SENDRECV(Count), MPI_Status *status), GO(Sendrecv)(TWO_BUFFERS, STATUS(status))) \
	FUNCTION(Sendrecv_replace##_c, comm, (REPLACE(Count), MPI_Status *status), GO(Sendrecv)(ONE_BUFFER, STATUS(status))) \
	FUNCTION(Isendrecv##_c, comm, (SENDRECV(Count), MPI_Request *request), GO(Isendrecv)(TWO_BUFFERS, INTS(request))) \
	FUNCTION(Isendrecv_replace##_c, comm, (REPLACE(Count), MPI_Request *request), GO(Isendrecv)(ONE_BUFFER, INTS(request))) \
	FUNCTION(Mrecv##_c, NO_COMM, (void *buf, Count count, MPI_Datatype type, MPI_Message *message, MPI_Status *status), \
		GO(Mrecv)(BUFFER(buf, count, type), INTS(message), STATUS(status), NONE)) \
	FUNCTION(Imrecv##_c, NO_COMM, (void *buf, Count count, MPI_Datatype type, MPI_Message *message, MPI_Request *request), \
		GO(Mrecv)(BUFFER(buf, count, type), INTS(message), NULL, INTS(request))) \
	FUNCTION(Get_count##_c, NO_COMM, (const MPI_Status *status, MPI_Datatype type, Count *count), ({ \
		MPI_Count n = count_at_once(STATUS(status), type); \
		n >= 0 ? ANSWER(count, n) : GO(Get_count)(STATUS(status), type, INTS(count)); \
	})) \
	FUNCTION(Buffer_attach##_c, NO_COMM, (void *buf, Count size), GO(Buffer_attach)(NONE, ADDRESS(buf), size)) \
	FUNCTION(Buffer_detach##_c, NO_COMM, (void *buf, Count *size), GO(Buffer_detach)(NONE, INTS((void **)buf), INTS(size))) \
	FUNCTION(Comm_attach_buffer##_c, comm, (MPI_Comm comm, void *buf, Count size), GO(Buffer_attach)(INTS(&comm), ADDRESS(buf), size)) \
	FUNCTION(Comm_detach_buffer##_c, comm, (MPI_Comm comm, void *buf, Count *size), \
		GO(Buffer_detach)(INTS(&comm), INTS((void **)buf), INTS(size)))
BOTH(COUNTED)

FUNCTION(Buffer_flush, NO_COMM, (void), MPI_SUCCESS)
FUNCTION(Buffer_iflush, NO_COMM, (MPI_Request *request), GO(Buffer_flush)(MPI_COMM_SELF, INTS(request)))
FUNCTION(Comm_flush_buffer, comm, (MPI_Comm comm), GO(Buffer_flush)(comm, NONE))
FUNCTION(Comm_iflush_buffer, comm, (MPI_Comm comm, MPI_Request *request), GO(Buffer_flush)(comm, INTS(request)))

#define PROBE int rank, int tag, MPI_Comm comm
FUNCTION(Probe, comm, (PROBE, MPI_Status *status), GO(Probe)(rank, tag, comm, NONE, NONE, STATUS(status)))
FUNCTION(Iprobe, comm, (PROBE, int *flag, MPI_Status *status), GO(Probe)(rank, tag, comm, INTS(flag), NONE, STATUS(status)))
FUNCTION(Mprobe, comm, (PROBE, MPI_Message *message, MPI_Status *status), GO(Probe)(rank, tag, comm, NONE, INTS(message), STATUS(status)))
FUNCTION(Improbe, comm, (PROBE, int *flag, MPI_Message *message, MPI_Status *status),
	GO(Probe)(rank, tag, comm, INTS(flag), INTS(message), STATUS(status)))

FUNCTION(Start, NO_COMM, (MPI_Request *request), GO(Startall)(1, INTS(request)))
FUNCTION(Startall, NO_COMM, (int n, MPI_Request requests[]), GO(Startall)(n, INTS(requests)))
FUNCTION(Cancel, NO_COMM, (MPI_Request *request), GO(Cancel)(INTS(request)))
FUNCTION(Request_free, NO_COMM, (MPI_Request *request), GO(Request_free)(INTS(request)))

FUNCTION(Wait, NO_COMM, (MPI_Request *request, MPI_Status *status), GO(Wait)(NEMPI_WAIT, INTS(request), NONE, STATUS(status)))
FUNCTION(Test, NO_COMM, (MPI_Request *request, int *flag, MPI_Status *status), GO(Wait)(NEMPI_TEST, INTS(request), INTS(flag), STATUS(status)))
FUNCTION(Request_get_status, NO_COMM, (MPI_Request request, int *flag, MPI_Status *status),
	GO(Wait)(NEMPI_PEEK, INTS(&request), INTS(flag), STATUS(status)))

FUNCTION(Waitall, NO_COMM, (int n, MPI_Request requests[], MPI_Status *statuses), GO(Waitall)(NEMPI_WAIT, n, INTS(requests), NONE, STATUS(statuses)))
FUNCTION(Waitany, NO_COMM, (int n, MPI_Request requests[], int *index, MPI_Status *status),
	GO(Waitany)(NEMPI_WAIT, n, INTS(requests), INTS(index), NONE, STATUS(status)))
#define ALL(name, how, Request) \
	FUNCTION(name, NO_COMM, (int n, Request requests[], int *flag, MPI_Status *statuses), \
		GO(Waitall)(how, n, INTS(requests), INTS(flag), STATUS(statuses)))
#define ANY(name, how, Request) \
	FUNCTION(name, NO_COMM, (int n, Request requests[], int *index, int *flag, MPI_Status *status), \
		GO(Waitany)(how, n, INTS(requests), INTS(index), INTS(flag), STATUS(status)))
#define SOME(name, how, Request) \
	FUNCTION(name, NO_COMM, (int n, Request requests[], int *done, int indices[], MPI_Status *statuses), \
		GO(Waitsome)(how, n, INTS(requests), INTS(done), INTS(indices), STATUS(statuses)))
ALL(Testall, NEMPI_TEST, MPI_Request)
ANY(Testany, NEMPI_TEST, MPI_Request)
SOME(Testsome, NEMPI_TEST, MPI_Request)
SOME(Waitsome, NEMPI_WAIT, MPI_Request)

#if MPI_VERSION >= 5
#define PEEKED const MPI_Request
#else
#define PEEKED MPI_Request
#endif
ALL(Request_get_status_all, NEMPI_PEEK, PEEKED)
ANY(Request_get_status_any, NEMPI_PEEK, PEEKED)
SOME(Request_get_status_some, NEMPI_PEEK, PEEKED)

FUNCTION(Grequest_start, NO_COMM,
	(MPI_Grequest_query_function *query, MPI_Grequest_free_function *release, MPI_Grequest_cancel_function *cancel, void *state, MPI_Request *request),
	GO(Grequest_start)(ADDRESS(query), ADDRESS(release), ADDRESS(cancel), ADDRESS(state), INTS(request)))
FUNCTION(Grequest_complete, NO_COMM, (MPI_Request request), GO(Grequest_complete)(request))

#if MPI_VERSION >= 5
#define READ_STATUS const MPI_Status
#else
#define READ_STATUS MPI_Status
#endif
#define FIELD(name, field) \
	FUNCTION(Status_get_##name, NO_COMM, (READ_STATUS *status, int *value), STATUS(status) ? ANSWER(value, status->field) : MPI_ERR_ARG) \
	FUNCTION(Status_set_##name, NO_COMM, (MPI_Status *status, int value), STATUS(status) ? (status->field = value, MPI_SUCCESS) : MPI_ERR_ARG)
FIELD(source, MPI_SOURCE)
FIELD(tag, MPI_TAG)
FIELD(error, MPI_ERROR)
FUNCTION(Test_cancelled, NO_COMM, (const MPI_Status *status, int *flag), STATUS(status) ? ANSWER(flag, status->count_hi_and_cancelled & 1) : MPI_ERR_ARG)
FUNCTION(Status_set_cancelled, NO_COMM, (MPI_Status *status, int flag),
	STATUS(status) ? (status->count_hi_and_cancelled = (status->count_hi_and_cancelled & ~1) | !!flag, MPI_SUCCESS) : MPI_ERR_ARG)
