//go:build libmpi && !libmpi_backend

// Datatypes, and packing.
#include "front.h"

#define OLD_AND_NEW MPI_Datatype old, MPI_Datatype *made
#define LARGE(Count) (sizeof(Count) > sizeof(int))

static int size_at_once(MPI_Datatype type, nempi_ints size) {
	const struct nempi_known_type *known = &nempi_front_known->types[(unsigned)type % NEMPI_KNOWN_TYPES];
	if (known->handle != type || known->size == 0 || !size.at) return GO(Type_size)(type, size);
	return size.width == sizeof(int) ? ANSWER((int *)size.at, known->size) : ANSWER((MPI_Count *)size.at, known->size);
}

// Bytes is the type of a length in bytes.
#define COUNTED(_c, Count, Bytes) \
	FUNCTION(Type_contiguous##_c, NO_COMM, (Count count, OLD_AND_NEW), GO(Type_contiguous)(LARGE(Count), count, old, INTS(made))) \
	FUNCTION(Type_vector##_c, NO_COMM, (Count count, Count block, Count stride, OLD_AND_NEW), \
		GO(Type_vector)(MPI_COMBINER_VECTOR, LARGE(Count), count, block, stride, old, INTS(made))) \
	FUNCTION(Type_create_hvector##_c, NO_COMM, (Count count, Count block, Bytes stride, OLD_AND_NEW), \
		GO(Type_vector)(MPI_COMBINER_HVECTOR, LARGE(Count), count, block, stride, old, INTS(made))) \
	FUNCTION(Type_indexed##_c, NO_COMM, (Count count, const Count blocks[], const Count at[], OLD_AND_NEW), \
		GO(Type_indexed)(MPI_COMBINER_INDEXED, LARGE(Count), count, INTS(blocks), INTS(at), old, INTS(made))) \
	FUNCTION(Type_create_hindexed##_c, NO_COMM, (Count count, const Count blocks[], const Bytes at[], OLD_AND_NEW), \
		GO(Type_indexed)(MPI_COMBINER_HINDEXED, LARGE(Count), count, INTS(blocks), INTS(at), old, INTS(made))) \
	FUNCTION(Type_create_indexed_block##_c, NO_COMM, (Count count, Count block, const Count at[], OLD_AND_NEW), \
		GO(Type_indexed)(MPI_COMBINER_INDEXED_BLOCK, LARGE(Count), count, INTS(&block), INTS(at), old, INTS(made))) \
	FUNCTION(Type_create_hindexed_block##_c, NO_COMM, (Count count, Count block, const Bytes at[], OLD_AND_NEW), \
		GO(Type_indexed)(MPI_COMBINER_HINDEXED_BLOCK, LARGE(Count), count, INTS(&block), INTS(at), old, INTS(made))) \
	FUNCTION(Type_create_struct##_c, NO_COMM, (Count count, const Count blocks[], const Bytes at[], const MPI_Datatype types[], MPI_Datatype *made), \
		GO(Type_create_struct)(LARGE(Count), count, INTS(blocks), INTS(at), INTS(types), INTS(made))) \
	FUNCTION(Type_create_subarray##_c, NO_COMM, (int n, const Count sizes[], const Count subsizes[], const Count starts[], int order, OLD_AND_NEW), \
		GO(Type_create_subarray)(LARGE(Count), n, INTS(sizes), INTS(subsizes), INTS(starts), order, old, INTS(made))) \
	FUNCTION(Type_create_darray##_c, NO_COMM, \
		(int size, int rank, int n, const Count sizes[], const int ways[], const int blocks[], const int grid[], int order, OLD_AND_NEW), \
		GO(Type_create_darray)(LARGE(Count), size, rank, n, INTS(sizes), INTS(ways), INTS(blocks), INTS(grid), order, old, INTS(made))) \
	FUNCTION(Type_create_resized##_c, NO_COMM, (MPI_Datatype old, Bytes lb, Bytes extent, MPI_Datatype *made), \
		GO(Type_create_resized)(LARGE(Count), old, lb, extent, INTS(made))) \
	MEASURES(_c, Count, Bytes) \
	FUNCTION(Pack##_c, comm, (const void *buf, Count count, MPI_Datatype type, void *packed, Count size, Count *position, MPI_Comm comm), \
		GO(Pack)(comm, 1, BUFFER(buf, count, type), ADDRESS(packed), size, INTS(position))) \
	FUNCTION(Unpack##_c, comm, (const void *packed, Count size, Count *position, void *buf, Count count, MPI_Datatype type, MPI_Comm comm), \
		GO(Pack)(comm, 0, BUFFER(buf, count, type), ADDRESS(packed), size, INTS(position))) \
	FUNCTION(Pack_size##_c, comm, (Count count, MPI_Datatype type, MPI_Comm comm, Count *size), GO(Pack_size)(comm, count, type, INTS(size))) \
	FUNCTION(Pack_external##_c, NO_COMM, \
		(const char *format, const void *buf, Count count, MPI_Datatype type, void *packed, Bytes size, Bytes *position), \
		GO(Pack_external)(TEXT(format), 1, BUFFER(buf, count, type), ADDRESS(packed), size, INTS(position))) \
	FUNCTION(Unpack_external##_c, NO_COMM, \
		(const char *format, const void *packed, Bytes size, Bytes *position, void *buf, Count count, MPI_Datatype type), \
		GO(Pack_external)(TEXT(format), 0, BUFFER(buf, count, type), ADDRESS(packed), size, INTS(position))) \
	FUNCTION(Pack_external_size##_c, NO_COMM, (const char *format, Count count, MPI_Datatype type, Bytes *size), \
		GO(Pack_external_size)(TEXT(format), count, type, INTS(size)))

#define MEASURES(suffix, Count, Bytes) \
	FUNCTION(Type_size##suffix, NO_COMM, (MPI_Datatype type, Count *size), size_at_once(type, INTS(size))) \
	FUNCTION(Type_get_extent##suffix, NO_COMM, (MPI_Datatype type, Bytes *lb, Bytes *extent), GO(Type_get_extent)(type, INTS(lb), INTS(extent), NONE)) \
	FUNCTION(Type_get_true_extent##suffix, NO_COMM, (MPI_Datatype type, Bytes *lb, Bytes *extent), \
		GO(Type_get_true_extent)(type, INTS(lb), INTS(extent))) \
	FUNCTION(Get_elements##suffix, NO_COMM, (const MPI_Status *status, MPI_Datatype type, Count *count), \
		GO(Get_elements)(STATUS(status), type, INTS(count))) \
	FUNCTION(Status_set_elements##suffix, NO_COMM, (MPI_Status *status, MPI_Datatype type, Count count), \
		GO(Status_set_elements)(STATUS(status), type, count))
COUNTED(, int, MPI_Aint)
COUNTED(_c, MPI_Count, MPI_Count)
MEASURES(_x, MPI_Count, MPI_Count)

FUNCTION(Type_dup, NO_COMM, (OLD_AND_NEW), GO(Type_dup)(old, INTS(made)))
FUNCTION(Type_commit, NO_COMM, (MPI_Datatype *type), GO(Type_commit)(INTS(type)))
FUNCTION(Type_free, NO_COMM, (MPI_Datatype *type), GO(Type_free)(INTS(type)))
FUNCTION(Type_get_name, NO_COMM, (MPI_Datatype type, char *name, int *length), GO(Type_get_name)(type, name, INTS(length)))
FUNCTION(Type_set_name, NO_COMM, (MPI_Datatype type, const char *name), GO(Type_set_name)(type, TEXT(name)))

FUNCTION(Type_get_envelope, NO_COMM, (MPI_Datatype type, int *integers, int *addresses, int *types, int *combiner),
	GO(Type_get_envelope)(type, INTS(integers), INTS(addresses), NONE, INTS(types), INTS(combiner)))
FUNCTION(Type_get_envelope_c, NO_COMM, (MPI_Datatype type, MPI_Count *integers, MPI_Count *addresses, MPI_Count *counts, MPI_Count *types, int *combiner),
	GO(Type_get_envelope)(type, INTS(integers), INTS(addresses), INTS(counts), INTS(types), INTS(combiner)))
FUNCTION(Type_get_contents, NO_COMM, (MPI_Datatype type, int i, int a, int t, int integers[], MPI_Aint addresses[], MPI_Datatype types[]),
	GO(Type_get_contents)(type, i, a, 0, t, INTS(integers), INTS(addresses), NONE, INTS(types)))
FUNCTION(Type_get_contents_c, NO_COMM,
	(MPI_Datatype type, MPI_Count i, MPI_Count a, MPI_Count c, MPI_Count t, int integers[], MPI_Aint addresses[], MPI_Count counts[], MPI_Datatype types[]),
	GO(Type_get_contents)(type, i, a, c, t, INTS(integers), INTS(addresses), INTS(counts), INTS(types)))

FUNCTION(Type_match_size, NO_COMM, (int class, int size, MPI_Datatype *type), GO(Type_match_size)(class, size, INTS(type)))
FUNCTION(Type_get_value_index, NO_COMM, (MPI_Datatype value, MPI_Datatype index, MPI_Datatype *pair), GO(Type_get_value_index)(value, index, INTS(pair)))
FUNCTION(Type_create_f90_integer, NO_COMM, (int range, MPI_Datatype *type), GO(Type_create_f90)(MPI_COMBINER_F90_INTEGER, MPI_UNDEFINED, range, INTS(type)))
FUNCTION(Type_create_f90_real, NO_COMM, (int digits, int range, MPI_Datatype *type), GO(Type_create_f90)(MPI_COMBINER_F90_REAL, digits, range, INTS(type)))
FUNCTION(Type_create_f90_complex, NO_COMM, (int digits, int range, MPI_Datatype *type),
	GO(Type_create_f90)(MPI_COMBINER_F90_COMPLEX, digits, range, INTS(type)))

FUNCTION(Get_address, NO_COMM, (const void *pointer, MPI_Aint *address), ANSWER(address, (MPI_Aint)pointer))
DEFINE(MPI_Aint, Aint_add, (MPI_Aint base, MPI_Aint by)) { return (MPI_Aint)((uintptr_t)base + (uintptr_t)by); }
DEFINE(MPI_Aint, Aint_diff, (MPI_Aint a, MPI_Aint b)) { return (MPI_Aint)((uintptr_t)a - (uintptr_t)b); }

// MPI 3 has dropped these, and old programs still call them.
FUNCTION(Address, NO_COMM, (void *pointer, MPI_Aint *address), ANSWER(address, (MPI_Aint)pointer))
FUNCTION(Type_lb, NO_COMM, (MPI_Datatype type, MPI_Aint *lb), GO(Type_get_extent)(type, INTS(lb), NONE, NONE))
FUNCTION(Type_extent, NO_COMM, (MPI_Datatype type, MPI_Aint *extent), GO(Type_get_extent)(type, NONE, INTS(extent), NONE))
FUNCTION(Type_ub, NO_COMM, (MPI_Datatype type, MPI_Aint *ub), GO(Type_get_extent)(type, NONE, NONE, INTS(ub)))
FUNCTION(Type_hvector, NO_COMM, (int count, int block, MPI_Aint stride, OLD_AND_NEW),
	GO(Type_vector)(MPI_COMBINER_HVECTOR, 0, count, block, stride, old, INTS(made)))
FUNCTION(Type_hindexed, NO_COMM, (int count, int blocks[], MPI_Aint at[], OLD_AND_NEW),
	GO(Type_indexed)(MPI_COMBINER_HINDEXED, 0, count, INTS(blocks), INTS(at), old, INTS(made)))
FUNCTION(Type_struct, NO_COMM, (int count, int blocks[], MPI_Aint at[], MPI_Datatype types[], MPI_Datatype *made),
	GO(Type_create_struct)(0, count, INTS(blocks), INTS(at), INTS(types), INTS(made)))
