/* Error handlers, classes, codes and strings. */
#include "check.h"

static int calls, last_class;
static MPI_Comm last_comm;

static void note(MPI_Comm *comm, int *code, ...) { calls++, last_comm = *comm, last_class = class_of(*code); }

#define NOTED(comm, class) (EQUAL(calls, 1), EQUAL(last_comm, comm), EQUAL(last_class, class), calls = 0)

static int handled_by(MPI_Comm comm, MPI_Errhandler want) {
	MPI_Errhandler got;
	MPI_Comm_get_errhandler(comm, &got);
	int same = got == want;
	MPI_Errhandler_free(&got);
	return same && got == MPI_ERRHANDLER_NULL;
}

TEST(handlers_are_inherited_and_outlive_their_handles) {
	MPI_Errhandler handler;
	MPI_Comm parent, children[4];
	MPI_Group group;
	CHECK(handled_by(WORLD, MPI_ERRORS_ARE_FATAL) && handled_by(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL));
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_dup(WORLD, &parent);
	MPI_Comm_set_errhandler(parent, handler);
	CHECK(handled_by(parent, handler) && handled_by(parent, handler) && handled_by(WORLD, MPI_ERRORS_ARE_FATAL));
	MPI_Errhandler_free(&handler);
	MPI_Comm_group(parent, &group);
	MPI_Comm_dup(parent, &children[0]);
	MPI_Comm_split(parent, 0, 0, &children[1]);
	MPI_Comm_create(parent, group, &children[2]);
	MPI_Cart_create(parent, 1, &size, INTS(0), 0, &children[3]);
	MPI_Comm_free(&parent);
	MPI_Group_free(&group);
	FOR(i, LENGTH(children)) {
		TRYING("child %d", i);
		FAILS(MPI_ERR_RANK, MPI_Send(NULL, 0, MPI_INT, size, 0, children[i])), NOTED(children[i], MPI_ERR_RANK);
		EQUAL(MPI_Comm_call_errhandler(children[i], MPI_ERR_OTHER), MPI_SUCCESS), NOTED(children[i], MPI_ERR_OTHER);
		MPI_Comm_free(&children[i]);
	}
}

TEST(a_request_fails_through_its_communicator) {
	int in;
	MPI_Errhandler handler;
	MPI_Comm comm;
	MPI_Request request;
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_set_errhandler(comm, handler);
	MPI_Irecv(&in, 1, MPI_INT, left, 0, comm, &request);
	MPI_Send(INTS(1, 2), 2, MPI_INT, right, 0, comm);
	FAILS(MPI_ERR_TRUNCATE, MPI_Wait(&request, MPI_STATUS_IGNORE)), NOTED(comm, MPI_ERR_TRUNCATE);
	MPI_Errhandler_free(&handler);
	MPI_Comm_free(&comm);
}

TEST(a_list_fails_with_the_bare_code_and_its_handler_gets_the_cause) {
	int in;
	MPI_Errhandler handler;
	MPI_Comm comm, other;
	MPI_Request request;
	MPI_Status status;
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_set_errhandler(comm, handler);
	MPI_Comm_dup(comm, &other);
	MPI_Irecv(&in, 1, MPI_INT, left, 0, comm, &request);
	MPI_Send(INTS(1, 2), 2, MPI_INT, right, 0, comm);
	EQUAL(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS), NOTED(comm, MPI_ERR_TRUNCATE);
	MPI_Comm_call_errhandler(other, status.MPI_ERROR), NOTED(other, MPI_ERR_TRUNCATE);
	MPI_Errhandler_free(&handler);
	MPI_Comm_free(&comm);
	MPI_Comm_free(&other);
}

TEST(every_class_has_a_string) {
	char text[MPI_MAX_ERROR_STRING], previous[MPI_MAX_ERROR_STRING] = "";
	int length;
	FOR(class, MPI_ERR_ASSERT + 1) {
		TRYING("class %d", class);
		EQUAL(class_of(class), class);
		MPI_Error_string(class, text, &length);
		CHECK(length > 0 && length == (int)strlen(text) && strcmp(text, previous));
		strcpy(previous, text);
	}
}

TEST(added_classes_and_codes) {
	char text[MPI_MAX_ERROR_STRING];
	int class, codes[2], length, found, *last;
	MPI_Add_error_class(&class);
	MPI_Add_error_code(class, &codes[0]);
	MPI_Add_error_code(MPI_ERR_ARG, &codes[1]);
	CHECK(class > MPI_ERR_LASTCODE && codes[0] != class && codes[0] != codes[1]);
	CHECK(class_of(class) == class && class_of(codes[0]) == class && class_of(codes[1]) == MPI_ERR_ARG);
	MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &found);
	CHECK(found && *last >= class);
	MPI_Error_string(class, text, &length);
	EQUAL(length, 0);
	MPI_Add_error_string(codes[0], "replaced");
	MPI_Add_error_string(codes[0], "the mesh is torn");
	MPI_Error_string(codes[0], text, &length);
	CHECK(!strcmp(text, "the mesh is torn") && length == 16);
}
