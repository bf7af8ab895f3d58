//go:build libmpi

// The front defines the functions of mpi.h. Nearly each is one line, which widens its
// arguments and calls Go. An error handler runs here, once Go has returned, so it may longjmp.
#ifndef NEMPI_FRONT_H
#define NEMPI_FRONT_H

#include "_cgo_export.h"

#define HIDDEN __attribute__((visibility("hidden")))

#ifdef NEMPI_LOADS_BACKEND
HIDDEN void *nempi_find(const char *symbol);
#define GO(name) \
	({ \
		static void *_Atomic found; \
		void *function = found; \
		if (!function) found = function = nempi_find("nempi_" #name); \
		(__typeof__(&nempi_##name))function; \
	})
#else
#define GO(name) nempi_##name
#endif

HIDDEN extern nempi_known *_Atomic nempi_front_known;

static inline int phase(void) { return __atomic_load_n(&nempi_front_known->phase, __ATOMIC_ACQUIRE); }

// nempi_raise passes a code that is not MPI_SUCCESS to the handler of comm, and returns the call's result.
HIDDEN int nempi_raise(const char *call, MPI_Comm comm, int code);

// nempi_not_running ends a program that has made a call before MPI_Init or after MPI_Finalize.
HIDDEN _Noreturn void nempi_not_running(const char *call);

// DEFINE begins a function. Its MPI_ name is weak, so that a profiler can replace it.
#define DEFINE(type, name, parameters) \
	type(MPI_##name) parameters __attribute__((weak, alias("PMPI_" #name))); \
	type(PMPI_##name) parameters

// ANYTIME defines a function whose result is an error code, which goes to the handler of comm.
#define ANYTIME(name, comm, parameters, result) \
	DEFINE(int, name, parameters) { \
		int code_ = result; \
		return code_ ? nempi_raise("MPI_" #name, comm, code_) : MPI_SUCCESS; \
	}

// FUNCTION is ANYTIME for one that needs MPI_Init.
#define FUNCTION(name, comm, parameters, result) \
	ANYTIME(name, comm, parameters, (phase() == NEMPI_RUNNING ? (void)0 : nempi_not_running("MPI_" #name), result))

// BOTH expands a list of functions twice: with int counts, and in their _c forms.
#define BOTH(list) list(, int, int) list(_c, MPI_Count, MPI_Aint)

// These turn arguments into what Go takes.
#define ADDRESS(pointer) ((uintptr_t)(pointer))
#define INTS(pointer) ((nempi_ints){ADDRESS(pointer), sizeof *(pointer)})
#define NONE ((nempi_ints){0, 0})
#define BUFFER(pointer, count, datatype) ((nempi_buffer){ADDRESS(pointer), count, datatype})
#define STATUS(pointer) ((pointer) == MPI_STATUS_IGNORE ? NULL : (MPI_Status *)(pointer))
#define TEXT(pointer) ((char *)(pointer))

// NO_COMM stands for the communicator of a call that has none.
#define NO_COMM MPI_COMM_NULL

// ANSWER stores a result that the front has worked out.
#define ANSWER(pointer, value) ((pointer) ? (*(pointer) = (value), MPI_SUCCESS) : MPI_ERR_ARG)

#endif
