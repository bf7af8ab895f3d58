//go:build libmpi

// A stub reports its own name through an error handler. The stubs are compiled without
// mpi.h, so one need not have its function's parameters.
#ifndef NEMPI_UNSUPPORTED_H
#define NEMPI_UNSUPPORTED_H

__attribute__((visibility("hidden"))) int nempi_unsupported(const char *call, int comm);

// Every parameter in mpi.h is passed like an integer. comm is the one whose handler applies, or 0.
#define UNSUPPORTED(name, comm) \
	int P##name(long a1, long a2, long a3, long a4, long a5, long a6, long a7, long a8, long a9, long a10, long a11, long a12, long a13) { \
		return nempi_unsupported(#name, (int)comm); \
	} \
	__typeof__(P##name) name __attribute__((weak, alias("P" #name)));

#endif
