//go:build libmpi

// What Go cannot do for itself: call through a pointer, and look after signals.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "backend.h"

nempi_known nempi_backend_known;

uintptr_t nempi_in_place(void) { return (uintptr_t)MPI_IN_PLACE; }

char *nempi_environment(int i) { return environ ? environ[i] : NULL; }

// A handler that ran on a goroutine's small stack would overwrite Go's heap.
void nempi_use_signal_stacks(void) {
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
			action.sa_flags |= SA_ONSTACK;
			sigaction(number, &action, NULL);
		}
	}
}

// The operations of nonblocking reductions may run on Go's threads, several at once. A program
// below MPI_THREAD_MULTIPLE does not expect that. An operation may call MPI_Reduce_local.
static pthread_mutex_t one_op_at_a_time = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void nempi_call_op(uintptr_t function, int large, int alone, uintptr_t in, uintptr_t inout, MPI_Count count, MPI_Datatype type) {
	if (alone) pthread_mutex_lock(&one_op_at_a_time);
	if (large) {
		((MPI_User_function_c *)function)((void *)in, (void *)inout, &count, &type);
	} else {
		((MPI_User_function *)function)((void *)in, (void *)inout, &(int){(int)count}, &type);
	}
	if (alone) pthread_mutex_unlock(&one_op_at_a_time);
}

// A proxy is the Fortran library's, and calls function in that language's way.
int nempi_call_copy(uintptr_t function, uintptr_t proxy, int handle, int key, uintptr_t state, int language, uintptr_t *value, int *flag) {
	void *copy = NULL;
	int code = proxy ? ((int (*)(uintptr_t, int, int, uintptr_t, int, uintptr_t, void **, int *))proxy)(function, handle, key, state, language, *value, &copy, flag)
					 : ((MPI_Comm_copy_attr_function *)function)(handle, key, (void *)state, (void *)*value, &copy, flag);
	*value = (uintptr_t)copy;
	return code;
}

int nempi_call_delete(uintptr_t function, uintptr_t proxy, int handle, int key, uintptr_t state, int language, uintptr_t value) {
	return proxy ? ((int (*)(uintptr_t, int, int, int, uintptr_t, uintptr_t))proxy)(function, handle, key, language, value, state)
				 : ((MPI_Comm_delete_attr_function *)function)(handle, key, (void *)value, (void *)state);
}

int nempi_call_query(uintptr_t function, uintptr_t state, MPI_Status *status) {
	return function ? ((MPI_Grequest_query_function *)function)((void *)state, status) : MPI_SUCCESS;
}

int nempi_call_cancel(uintptr_t function, uintptr_t state, int complete) {
	return function ? ((MPI_Grequest_cancel_function *)function)((void *)state, complete) : MPI_SUCCESS;
}

int nempi_call_free(uintptr_t function, uintptr_t state) {
	return function ? ((MPI_Grequest_free_function *)function)((void *)state) : MPI_SUCCESS;
}

#define CLASS(name) {MPI_ERR_##name, "MPI_ERR_" #name}
const struct nempi_class nempi_classes[] = {
	{MPI_SUCCESS, "MPI_SUCCESS"}, CLASS(ARG), CLASS(BASE), CLASS(BUFFER), CLASS(COMM), CLASS(COUNT), CLASS(DIMS), CLASS(GROUP), CLASS(INFO),
	CLASS(INFO_KEY), CLASS(INFO_NOKEY), CLASS(INFO_VALUE), CLASS(INTERN), CLASS(IN_STATUS), CLASS(KEYVAL), CLASS(NO_MEM), CLASS(OP),
	CLASS(OTHER), CLASS(PENDING), CLASS(PROC_ABORTED), CLASS(RANK), CLASS(REQUEST), CLASS(ROOT), CLASS(TAG), CLASS(TOPOLOGY),
	CLASS(TRUNCATE), CLASS(TYPE), CLASS(UNKNOWN), CLASS(UNSUPPORTED_DATAREP), CLASS(UNSUPPORTED_OPERATION), CLASS(VALUE_TOO_LARGE), {0, NULL},
};
