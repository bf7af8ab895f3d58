//go:build libmpi

// The predefined types, and those predefined operations on them that package mpi lacks.
#include <string.h>
#include <wchar.h>

#include "backend.h"

// A kernel's operands may lie at any address, and pairs have lost their padding.
#define KERNEL(name, Type, cases) \
	static int name(MPI_Op op, void *dst, const void *src, size_t n) { \
		typedef struct __attribute__((packed, may_alias)) { \
			Type v; \
		} Packed; \
		Packed *d = dst; \
		const Packed *s = src; \
		switch (op) { cases } \
		return 0; \
	}
#define CASE(op, result) \
	case op: \
		for (size_t i = 0; i < n; i++) { \
			__auto_type a = d[i].v; \
			__auto_type b = s[i].v; \
			d[i].v = result; \
		} \
		return 1;

#define LOGICAL CASE(MPI_LAND, a && b) CASE(MPI_LOR, a || b) CASE(MPI_LXOR, !a != !b)
#define BITWISE CASE(MPI_BAND, a & b) CASE(MPI_BOR, a | b) CASE(MPI_BXOR, a ^ b)
#define ARITHMETIC CASE(MPI_SUM, a + b) CASE(MPI_PROD, a * b)
#define ORDERED CASE(MPI_MIN, b < a ? b : a) CASE(MPI_MAX, b > a ? b : a)
#define LOCATED \
	CASE(MPI_MINLOC, b.value < a.value || (b.value == a.value && b.index < a.index) ? b : a) \
	CASE(MPI_MAXLOC, b.value > a.value || (b.value == a.value && b.index < a.index) ? b : a)
#define PAIR_OF(Value, Index) \
	struct __attribute__((packed)) { \
		Value value; \
		Index index; \
	}

KERNEL(logical1, int8_t, LOGICAL)
KERNEL(logical2, int16_t, LOGICAL)
KERNEL(logical4, int32_t, LOGICAL)
KERNEL(logical8, int64_t, LOGICAL)
KERNEL(integer16, __int128, LOGICAL BITWISE ARITHMETIC ORDERED)
KERNEL(real2, _Float16, ARITHMETIC ORDERED)
KERNEL(real16, _Float128, ARITHMETIC ORDERED)
KERNEL(long_double, long double, ARITHMETIC ORDERED)
KERNEL(complex32, _Complex _Float128, ARITHMETIC)
KERNEL(long_double_complex, _Complex long double, ARITHMETIC)
KERNEL(short_int, PAIR_OF(short, int), LOCATED)
KERNEL(int_int, PAIR_OF(int, int), LOCATED)
KERNEL(long_int, PAIR_OF(long, int), LOCATED)
KERNEL(float_int, PAIR_OF(float, int), LOCATED)
KERNEL(double_int, PAIR_OF(double, int), LOCATED)
KERNEL(long_double_int, PAIR_OF(long double, int), LOCATED)
KERNEL(float_float, PAIR_OF(float, float), LOCATED)
KERNEL(double_double, PAIR_OF(double, double), LOCATED)

#define LOGICAL_OF(size) ((size) == 1 ? logical1 : (size) == 2 ? logical2 : (size) == 4 ? logical4 : logical8)

// The names are spelt out here, before the preprocessor turns them into numbers.
#define BASIC(name, text, holds, Number, numbers, external, kernel) \
	{name, text, holds, numbers * sizeof(Number), _Alignof(Number), numbers, external, kernel, 0, 0}
#define INTEGER(name, Type) BASIC(name, #name, (Type)-1 > 0 ? NEMPI_UNSIGNED : NEMPI_SIGNED, Type, 1, sizeof(Type), LOGICAL_OF(sizeof(Type)))
#define REAL(name, Type) BASIC(name, #name, NEMPI_REAL, Type, 1, sizeof(Type), NULL)
#define COMPLEX(name, Type) BASIC(name, #name, NEMPI_COMPLEX, Type, 2, sizeof(Type), NULL)
#define TRUTH(name, Type) BASIC(name, #name, NEMPI_OTHER, Type, 1, sizeof(Type), LOGICAL_OF(sizeof(Type)))
#define OTHER(name, Type, numbers, kernel) BASIC(name, #name, NEMPI_OTHER, Type, numbers, sizeof(Type), kernel)
#define EXTENDED(name, numbers, kernel) BASIC(name, #name, NEMPI_LONG_DOUBLE, long double, numbers, 16, kernel)
#define PAIR(name, value, index, kernel) {name, #name, NEMPI_PAIR, 0, 0, 0, 0, kernel, value, index}

// A pair comes after its members.
const nempi_basic nempi_basics[] = {
	INTEGER(MPI_CHAR, char), INTEGER(MPI_SIGNED_CHAR, signed char), INTEGER(MPI_UNSIGNED_CHAR, unsigned char),
	INTEGER(MPI_SHORT, short), INTEGER(MPI_UNSIGNED_SHORT, unsigned short), INTEGER(MPI_INT, int), INTEGER(MPI_UNSIGNED, unsigned),
	BASIC(MPI_LONG, "MPI_LONG", NEMPI_SIGNED, long, 1, 4, logical8),
	BASIC(MPI_UNSIGNED_LONG, "MPI_UNSIGNED_LONG", NEMPI_UNSIGNED, unsigned long, 1, 4, logical8),
	INTEGER(MPI_LONG_LONG_INT, long long), INTEGER(MPI_UNSIGNED_LONG_LONG, unsigned long long),
	INTEGER(MPI_INT8_T, int8_t), INTEGER(MPI_INT16_T, int16_t), INTEGER(MPI_INT32_T, int32_t), INTEGER(MPI_INT64_T, int64_t),
	INTEGER(MPI_UINT8_T, uint8_t), INTEGER(MPI_UINT16_T, uint16_t), INTEGER(MPI_UINT32_T, uint32_t), INTEGER(MPI_UINT64_T, uint64_t),
	INTEGER(MPI_AINT, MPI_Aint), INTEGER(MPI_OFFSET, MPI_Offset), INTEGER(MPI_COUNT, MPI_Count),
	BASIC(MPI_WCHAR, "MPI_WCHAR", NEMPI_OTHER, wchar_t, 1, 2, NULL),
	BASIC(MPI_BYTE, "MPI_BYTE", NEMPI_BITS, char, 1, 1, NULL), OTHER(MPI_PACKED, char, 1, NULL),
	TRUTH(MPI_C_BOOL, _Bool), TRUTH(MPI_CXX_BOOL, _Bool),
	REAL(MPI_FLOAT, float), REAL(MPI_DOUBLE, double), EXTENDED(MPI_LONG_DOUBLE, 1, long_double), OTHER(MPIX_C_FLOAT16, _Float16, 1, real2),
	COMPLEX(MPI_C_FLOAT_COMPLEX, float), COMPLEX(MPI_C_DOUBLE_COMPLEX, double), EXTENDED(MPI_C_LONG_DOUBLE_COMPLEX, 2, long_double_complex),
	COMPLEX(MPI_CXX_FLOAT_COMPLEX, float), COMPLEX(MPI_CXX_DOUBLE_COMPLEX, double), EXTENDED(MPI_CXX_LONG_DOUBLE_COMPLEX, 2, long_double_complex),

	INTEGER(MPI_CHARACTER, char), TRUTH(MPI_LOGICAL, MPI_Fint), INTEGER(MPI_INTEGER, MPI_Fint),
	INTEGER(MPI_INTEGER1, int8_t), INTEGER(MPI_INTEGER2, int16_t), INTEGER(MPI_INTEGER4, int32_t), INTEGER(MPI_INTEGER8, int64_t),
	REAL(MPI_REAL, float), REAL(MPI_DOUBLE_PRECISION, double), REAL(MPI_REAL4, float), REAL(MPI_REAL8, double), OTHER(MPI_REAL16, _Float128, 1, real16),
	COMPLEX(MPI_COMPLEX, float), COMPLEX(MPI_DOUBLE_COMPLEX, double), COMPLEX(MPI_COMPLEX8, float), COMPLEX(MPI_COMPLEX16, double),
	OTHER(MPI_COMPLEX32, _Float128, 2, complex32),

	// A header may lack these, or define them as MPI_DATATYPE_NULL.
	OTHER(MPI_INTEGER16, __int128, 1, integer16),
#ifdef MPI_LOGICAL1
	TRUTH(MPI_LOGICAL1, int8_t), TRUTH(MPI_LOGICAL2, int16_t), TRUTH(MPI_LOGICAL4, int32_t), TRUTH(MPI_LOGICAL8, int64_t),
	OTHER(MPI_LOGICAL16, __int128, 1, integer16),
#endif
#ifdef MPI_REAL2
	OTHER(MPI_REAL2, _Float16, 1, real2), OTHER(MPI_COMPLEX4, _Float16, 2, NULL),
#endif
#ifdef MPIX_BFLOAT16
	OTHER(MPIX_BFLOAT16, uint16_t, 1, NULL),
#endif

	PAIR(MPI_SHORT_INT, MPI_SHORT, MPI_INT, short_int), PAIR(MPI_2INT, MPI_INT, MPI_INT, int_int), PAIR(MPI_LONG_INT, MPI_LONG, MPI_INT, long_int),
	PAIR(MPI_FLOAT_INT, MPI_FLOAT, MPI_INT, float_int), PAIR(MPI_DOUBLE_INT, MPI_DOUBLE, MPI_INT, double_int),
	PAIR(MPI_LONG_DOUBLE_INT, MPI_LONG_DOUBLE, MPI_INT, long_double_int), PAIR(MPI_2INTEGER, MPI_INTEGER, MPI_INTEGER, int_int),
	PAIR(MPI_2REAL, MPI_REAL, MPI_REAL, float_float), PAIR(MPI_2DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION, double_double),

	{MPI_LB, "MPI_LB", NEMPI_OTHER, 0, 1, 0, 0, NULL, 0, 0},
	{MPI_UB, "MPI_UB", NEMPI_OTHER, 0, 1, 0, 0, NULL, 0, 0},
	{0},
};

int nempi_combine(const nempi_basic *type, MPI_Op op, uintptr_t dst, uintptr_t src, size_t n) {
	return type->kernel && type->kernel(op, (void *)dst, (const void *)src, n);
}

// In external32 a long double is IEEE's binary128.
void nempi_convert_long_double(void *to, const void *from, int to_binary128) {
	union {
		long double native;
		_Float128 binary128;
	} in, out = {.binary128 = 0};
	memcpy(&in, from, sizeof in);
	if (to_binary128) {
		out.binary128 = in.native;
	} else {
		out.native = (long double)in.binary128;
	}
	memcpy(to, &out, sizeof out);
}
