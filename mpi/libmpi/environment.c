//go:build libmpi && !libmpi_backend

// The environment, errors and their handlers, and info objects.
#include <stdio.h>
#include <time.h>

#include "front.h"

static int unstarted(const char *call) {
	if (phase() == NEMPI_FINALIZED) nempi_not_running(call);
	return MPI_SUCCESS;
}

ANYTIME(Init, NO_COMM, (int *argc, char ***argv), ((void)argc, (void)argv, unstarted("MPI_Init"), GO(Init)(MPI_THREAD_SINGLE, NONE)))
ANYTIME(Init_thread, NO_COMM, (int *argc, char ***argv, int required, int *provided),
	((void)argc, (void)argv, unstarted("MPI_Init_thread"), GO(Init)(required, INTS(provided))))
FUNCTION(Finalize, NO_COMM, (void), GO(Finalize)())
ANYTIME(Abort, comm, (MPI_Comm comm, int status), GO(Abort)(status))
ANYTIME(Initialized, NO_COMM, (int *flag), ANSWER(flag, phase() != NEMPI_UNSTARTED))
ANYTIME(Finalized, NO_COMM, (int *flag), phase() == NEMPI_RUNNING ? GO(Finalized)(INTS(flag)) : ANSWER(flag, phase() == NEMPI_FINALIZED))
FUNCTION(Query_thread, NO_COMM, (int *provided), GO(Query_thread)(INTS(provided), NONE))
FUNCTION(Is_thread_main, NO_COMM, (int *flag), GO(Query_thread)(NONE, INTS(flag)))
FUNCTION(Get_processor_name, NO_COMM, (char *name, int *length), GO(Get_processor_name)(name, INTS(length)))
FUNCTION(Get_hw_resource_info, NO_COMM, (MPI_Info *info), GO(Info_dup)(NONE, INTS(info)))
FUNCTION(Alloc_mem, NO_COMM, (MPI_Aint size, MPI_Info info, void *pointer), GO(Alloc_mem)(size, info, INTS((void **)pointer)))
FUNCTION(Free_mem, NO_COMM, (void *pointer), GO(Free_mem)(ADDRESS(pointer)))
ANYTIME(Pcontrol, NO_COMM, (const int level, ...), ((void)level, MPI_SUCCESS))

// The standard has the version agree with the header's, whatever is left out.
ANYTIME(Get_version, NO_COMM, (int *version, int *subversion), ANSWER(version, MPI_VERSION) ?: ANSWER(subversion, MPI_SUBVERSION))
ANYTIME(Get_library_version, NO_COMM, (char *text, int *length),
	text ? ANSWER(length, sprintf(text, "nempi, with the ABI of MPICH %s", MPICH_VERSION)) : MPI_ERR_ARG)

static double seconds(int (*ask)(clockid_t, struct timespec *)) {
	struct timespec t;
	ask(CLOCK_MONOTONIC, &t);
	return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

DEFINE(double, Wtime, (void)) { return seconds(clock_gettime); }
DEFINE(double, Wtick, (void)) { return seconds(clock_getres); }

// Programs ask these before they pass a GPU's memory.
#define NO_GPU(name) \
	int name(void) { return 0; } \
	int P##name(void) { return 0; }
NO_GPU(MPIX_Query_cuda_support)
NO_GPU(MPIX_Query_hip_support)
NO_GPU(MPIX_Query_ze_support)

#define HANDLERS(create, set, get) \
	FUNCTION(create, NO_COMM, (MPI_Comm_errhandler_function *function, MPI_Errhandler *made), GO(Comm_create_errhandler)(ADDRESS(function), INTS(made))) \
	FUNCTION(set, comm, (MPI_Comm comm, MPI_Errhandler handler), GO(Comm_set_errhandler)(comm, handler)) \
	FUNCTION(get, comm, (MPI_Comm comm, MPI_Errhandler *handler), GO(Comm_get_errhandler)(comm, INTS(handler)))
HANDLERS(Comm_create_errhandler, Comm_set_errhandler, Comm_get_errhandler)
HANDLERS(Errhandler_create, Errhandler_set, Errhandler_get)
ANYTIME(Errhandler_free, NO_COMM, (MPI_Errhandler *handler), GO(Errhandler_free)(INTS(handler)))
FUNCTION(Comm_call_errhandler, comm, (MPI_Comm comm, int code),
	GO(Comm_rank)(comm, NONE, NONE) ?: (code ? nempi_raise("MPI_Comm_call_errhandler", comm, code) : 0, MPI_SUCCESS))
ANYTIME(Error_class, NO_COMM, (int code, int *class), GO(Error_class)(code, INTS(class)))
ANYTIME(Error_string, NO_COMM, (int code, char *text, int *length), GO(Error_string)(code, text, INTS(length)))
ANYTIME(Add_error_class, NO_COMM, (int *class), GO(Add_error_code)(NONE, INTS(class)))
ANYTIME(Add_error_code, NO_COMM, (int class, int *code), GO(Add_error_code)(INTS(&class), INTS(code)))
ANYTIME(Add_error_string, NO_COMM, (int code, const char *text), GO(Add_error_string)(code, TEXT(text)))
ANYTIME(Remove_error_class, NO_COMM, (int class), GO(Remove_error_code)(class, 1))
ANYTIME(Remove_error_code, NO_COMM, (int code), GO(Remove_error_code)(code, 0))
ANYTIME(Remove_error_string, NO_COMM, (int code), GO(Add_error_string)(code, TEXT("")))

ANYTIME(Info_create, NO_COMM, (MPI_Info *made), GO(Info_dup)(NONE, INTS(made)))
ANYTIME(Info_create_env, NO_COMM, (int argc, char *argv[], MPI_Info *made),
	((void)argc, (void)argv, GO(Info_dup)(INTS(&(MPI_Info){MPI_INFO_ENV}), INTS(made))))
ANYTIME(Info_dup, NO_COMM, (MPI_Info info, MPI_Info *made), GO(Info_dup)(INTS(&info), INTS(made)))
ANYTIME(Info_free, NO_COMM, (MPI_Info *info), GO(Info_free)(INTS(info)))
ANYTIME(Info_set, NO_COMM, (MPI_Info info, const char *key, const char *value), GO(Info_set)(info, TEXT(key), TEXT(value)))
ANYTIME(Info_delete, NO_COMM, (MPI_Info info, const char *key), GO(Info_delete)(info, TEXT(key)))
ANYTIME(Info_get, NO_COMM, (MPI_Info info, const char *key, int longest, char *value, int *flag),
	longest < 0 ? MPI_ERR_ARG : GO(Info_get)(info, TEXT(key), longest + 1L, value, NONE, 0, INTS(flag)))
ANYTIME(Info_get_valuelen, NO_COMM, (MPI_Info info, const char *key, int *length, int *flag),
	GO(Info_get)(info, TEXT(key), 0, NULL, INTS(length), 0, INTS(flag)))
ANYTIME(Info_get_string, NO_COMM, (MPI_Info info, const char *key, int *room, char *value, int *flag),
	!room || *room < 0 ? MPI_ERR_ARG : GO(Info_get)(info, TEXT(key), *room, value, INTS(room), 1, INTS(flag)))
ANYTIME(Info_get_nkeys, NO_COMM, (MPI_Info info, int *n), GO(Info_get_nkeys)(info, INTS(n)))
ANYTIME(Info_get_nthkey, NO_COMM, (MPI_Info info, int n, char *key), GO(Info_get_nthkey)(info, n, key))
