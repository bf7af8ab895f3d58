//go:build libmpi && !libmpi_backend

// How the front reaches Go, and reports errors.
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "front.h"
#include "unsupported.h"

static _Noreturn void die(const char *what, const char *why) {
	fflush(stdout);
	fprintf(stderr, "nempi: %s: %s\n", what, why);
	_exit(1);
}

#ifdef NEMPI_LOADS_BACKEND
#include <dlfcn.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>

// Go's runtime starts its threads when it is loaded, and does not survive a fork. So
// it is a library of its own, which the first call that needs it loads: mostly MPI_Init.
static void *backend;
static nempi_known nothing_known;
nempi_known *_Atomic nempi_front_known = &nothing_known;

static void *open_beside_front(void) {
	Dl_info self;
	char *front = dladdr(&backend, &self) ? realpath(self.dli_fname, NULL) : NULL, *path;
	if (!front || asprintf(&path, "%s/libnempi.so", dirname(front)) < 0) {
		die("cannot find libnempi.so", "libmpi.so.12 is no longer where it was loaded from; name it by its absolute path");
	}
	// Go's threads inherit this mask, and so take none of the program's signals.
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!library) die("libnempi.so must lie beside libmpi.so.12", dlerror());
	free(front);
	free(path);
	return library;
}

static void load(void) {
	// A Go program that links the library in has the back end already, and a second runtime would hang.
	backend = dlsym(RTLD_DEFAULT, "nempi_backend_known") ? RTLD_DEFAULT : open_beside_front();
	nempi_front_known = dlsym(backend, "nempi_backend_known");
}

void *nempi_find(const char *symbol) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
	void *found = dlsym(backend, symbol);
	if (!found) die("libnempi.so and libmpi.so.12 are from different builds", dlerror());
	return found;
}
#else
extern nempi_known nempi_backend_known;
nempi_known *_Atomic nempi_front_known = &nempi_backend_known;
#endif

int nempi_raise(const char *call, MPI_Comm comm, int code) {
	struct nempi_handler_return handler = GO(handler)(TEXT(call), comm, code);
	if (handler.r0) ((MPI_Comm_errhandler_function *)handler.r0)(&handler.r1, &handler.r2);
	return handler.r3;
}

// At those times the handler is always MPI_ERRORS_ARE_FATAL.
void nempi_not_running(const char *call) {
	if (phase() == NEMPI_FINALIZED) die(call, "MPI_ERR_OTHER: it was called after MPI_Finalize");
	die(call, "MPI_ERR_OTHER: it was called before MPI_Init (or, in a Go program, before libmpi.Handle)");
}

int nempi_unsupported(const char *call, MPI_Comm comm) { return nempi_raise(call, comm, GO(unsupported_code)()); }
