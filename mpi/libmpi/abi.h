//go:build libmpi

// What the C front and the Go back end have in common. Every constant comes from mpi.h.
#ifndef NEMPI_ABI_H
#define NEMPI_ABI_H

#include <stddef.h>
#include <stdint.h>

#include <mpi.h>

#if !defined(MPICH_NUMVERSION) || MPI_VERSION < 4
#error "libmpi needs the mpi.h of MPICH 4.0 or later"
#endif

// Addresses cross as integers: MPI_IN_PLACE and its like would be fatal in a Go pointer.

// One or more integers or handles of the program's, each width bytes long. A
// width of 0 means that the call has no such argument.
typedef struct {
	uintptr_t at;
	int width;
} nempi_ints;

typedef struct {
	uintptr_t at;
	MPI_Count count;
	MPI_Datatype datatype;
} nempi_buffer;

// A buffer with a part for each rank. With datatypes, the displacements are in
// bytes. Without counts, the parts follow one another, and each has count items.
typedef struct {
	nempi_buffer whole;
	nempi_ints counts, displacements, datatypes;
} nempi_parts;

enum { NEMPI_UNSTARTED, NEMPI_RUNNING, NEMPI_FINALIZED };
enum { NEMPI_STANDARD, NEMPI_SYNCHRONOUS, NEMPI_BUFFERED, NEMPI_RECEIVE }; // what a message's call does
enum { NEMPI_WAIT, NEMPI_TEST, NEMPI_PEEK };                               // how a request is asked about
enum { NEMPI_UNION, NEMPI_INTERSECTION, NEMPI_DIFFERENCE };
enum { NEMPI_ON_COMM, NEMPI_ON_TYPE };

// The language of an attribute, as MPICH's Fortran library numbers it. Its others are integers.
enum { NEMPI_C_POINTER };

// NEMPI_UNSUPPORTED is the error code that mpi4py turns into NotImplementedError.
#define NEMPI_UNSUPPORTED ((int)0xAAAAAAAA)

enum { NEMPI_KNOWN_COMMS = 1024, NEMPI_KNOWN_TYPES = 256 };

// What the front answers from, as a call into Go costs about as much as a short
// message. Go writes it. Each entry is at its handle's low bits, and is valid if it has that handle.
typedef struct {
	int phase; // atomic; its store publishes the types and the first communicators
	struct nempi_known_comm {
		MPI_Comm handle; // atomic; its store publishes the entry
		int rank, size;
	} comms[NEMPI_KNOWN_COMMS];
	struct nempi_known_type {
		MPI_Datatype handle;
		int size;
	} types[NEMPI_KNOWN_TYPES];
} nempi_known;

// A status has 63 bits of length, around one that says whether the operation was cancelled.
static inline MPI_Count nempi_bytes_of(const MPI_Status *s) {
	return (MPI_Count)((unsigned)s->count_hi_and_cancelled >> 1) << 32 | (unsigned)s->count_lo;
}

#endif
