/* Handles and statuses that go to Fortran and back. */
#include "check.h"

#define THERE_AND_BACK(Kind, handle) MPI_##Kind##_f2c(MPI_##Kind##_c2f(handle))

TEST(handles) {
	int in = -1, n;
	MPI_Comm comm;
	MPI_Group group;
	MPI_Datatype type;
	MPI_Info info;
	MPI_Request request;
	MPI_Message message;
	MPI_Comm_dup(THERE_AND_BACK(Comm, WORLD), &comm);
	MPI_Comm_set_errhandler(comm, THERE_AND_BACK(Errhandler, MPI_ERRORS_ARE_FATAL));
	MPI_Comm_group(THERE_AND_BACK(Comm, comm), &group);
	MPI_Group_size(THERE_AND_BACK(Group, group), &n);
	EQUAL(n, size);
	MPI_Type_dup(MPI_INT, &type);
	MPI_Isend(&rank, 1, THERE_AND_BACK(Type, type), right, 0, comm, &request);
	MPI_Mprobe(left, 0, comm, &message, MPI_STATUS_IGNORE);
	message = THERE_AND_BACK(Message, message), request = THERE_AND_BACK(Request, request);
	MPI_Mrecv(&in, 1, type, &message, MPI_STATUS_IGNORE);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	EQUAL(in, left);
	MPI_Allreduce(&rank, &n, 1, MPI_INT, THERE_AND_BACK(Op, MPI_MAX), comm);
	EQUAL(n, size - 1);
	MPI_Info_create(&info);
	info = THERE_AND_BACK(Info, info);
	MPI_Info_free(&info);
	MPI_Type_free(&type);
	MPI_Group_free(&group);
	MPI_Comm_free(&comm);
	CHECK(THERE_AND_BACK(File, MPI_FILE_NULL) == MPI_FILE_NULL); /* the one conversion that is no macro in MPICH's header */
}

TEST(statuses) {
	int in[3], cancelled;
	MPI_Status status, back;
	MPI_Fint fortran[MPI_F_STATUS_SIZE];
	MPI_Sendrecv(INTS(1, 2), 2, MPI_INT, right, 8, in, 3, MPI_INT, left, 8, WORLD, &status);
	status.MPI_ERROR = MPI_ERR_TAG;
	MPI_Status_set_cancelled(&status, 1);
	MPI_Status_c2f(&status, fortran);
	CHECK(fortran[MPI_F_SOURCE] == left && fortran[MPI_F_TAG] == 8 && fortran[MPI_F_ERROR] == MPI_ERR_TAG);
	MPI_Status_f2c(fortran, &back);
	MPI_Test_cancelled(&back, &cancelled);
	CHECK(back.MPI_SOURCE == left && back.MPI_TAG == 8 && count_of(&back, MPI_INT) == 2 && cancelled);
}
