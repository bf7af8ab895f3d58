/* One function of each family that is left out. */
#include "check.h"

enum { UNSUPPORTED = (int)0xAAAAAAAA };

static int reports;

static void note(MPI_Comm *comm, int *code, ...) { reports += *code == UNSUPPORTED; }

#define LEFT_OUT(call) (reports = 0, EQUAL(call, UNSUPPORTED), EQUAL(reports, 1))

TEST(stubs_report_through_the_handler) {
	char text[MPI_MAX_ERROR_STRING];
	int n;
	MPI_Comm comm;
	MPI_Errhandler handler;
	MPI_Comm_create_errhandler(note, &handler);
	MPI_Comm_set_errhandler(WORLD, handler);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
	LEFT_OUT(MPI_Win_create(&n, sizeof n, 1, MPI_INFO_NULL, WORLD, &(MPI_Win){0}));
	LEFT_OUT(MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &(MPI_File){0}));
	LEFT_OUT(MPI_Dist_graph_create_adjacent(WORLD, 1, &left, &size, 1, &right, &size, MPI_INFO_NULL, 0, &comm));
	LEFT_OUT(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &(MPI_Session){0}));
	LEFT_OUT(MPI_Comm_spawn("absent", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &comm, MPI_ERRCODES_IGNORE));
	LEFT_OUT(MPI_T_cvar_get_num(&n));
	EQUAL(class_of(UNSUPPORTED), MPI_ERR_UNSUPPORTED_OPERATION);
	MPI_Error_string(UNSUPPORTED, text, &n);
	CHECK(strstr(text, "support"));
}
