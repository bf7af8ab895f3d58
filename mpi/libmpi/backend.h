//go:build libmpi

// The C that the Go side calls: the predefined types, and the program's callbacks.
#ifndef NEMPI_BACKEND_H
#define NEMPI_BACKEND_H

#include <stdlib.h>

#include "abi.h"

// What a predefined type holds. Go has the arithmetic of the first four, up to 8 bytes a number.
enum { NEMPI_SIGNED, NEMPI_UNSIGNED, NEMPI_REAL, NEMPI_COMPLEX, NEMPI_BITS, NEMPI_LONG_DOUBLE, NEMPI_PAIR, NEMPI_OTHER };

// A kernel sets dst[i] = dst[i] op src[i] for n packed elements. It returns 0 if it lacks op.
typedef int nempi_kernel(MPI_Op op, void *dst, const void *src, size_t n);

typedef struct {
	MPI_Datatype handle;
	const char *name;
	int holds, size, align;
	int numbers, external; // how many numbers it is made of, and the length of each in external32
	nempi_kernel *kernel;
	MPI_Datatype value, index; // of a pair
} nempi_basic;

// These lists end with an entry that has no name.
extern const nempi_basic nempi_basics[];
extern const struct nempi_class {
	int class;
	const char *name;
} nempi_classes[];

extern nempi_known nempi_backend_known;

int nempi_combine(const nempi_basic *type, MPI_Op op, uintptr_t dst, uintptr_t src, size_t n);
void nempi_convert_long_double(void *to, const void *from, int to_binary128);
void nempi_use_signal_stacks(void);
char *nempi_environment(int i);
uintptr_t nempi_in_place(void);

void nempi_call_op(uintptr_t function, int large, int alone, uintptr_t in, uintptr_t inout, MPI_Count count, MPI_Datatype type);
int nempi_call_copy(uintptr_t function, uintptr_t proxy, int handle, int key, uintptr_t state, int language, uintptr_t *value, int *flag);
int nempi_call_delete(uintptr_t function, uintptr_t proxy, int handle, int key, uintptr_t state, int language, uintptr_t value);
int nempi_call_query(uintptr_t function, uintptr_t state, MPI_Status *status);
int nempi_call_cancel(uintptr_t function, uintptr_t state, int complete);
int nempi_call_free(uintptr_t function, uintptr_t state);

#endif
