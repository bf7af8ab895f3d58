/* Datatypes. Each constructor is judged by the ints that it picks from an array whose items are their own indices. */
#include <stdint.h>

#include "check.h"

enum { I = sizeof(int), REACH = 100 };

/* picks checks that count items of a type are the ints at the wanted indices, when sent, received and packed. It frees the type. */
static void picks(MPI_Datatype type, int count, const int *want, int n) {
	int *source = blank(2 * REACH) + REACH, *flat = blank(n), *target = blank(2 * REACH), *spread = blank(2 * REACH), bytes, at = 0;
	for (int i = -REACH; i < REACH; i++) source[i] = i;
	FOR(i, n) spread[REACH + want[i]] = want[i];
	MPI_Status status;
	MPI_Type_commit(&type);
	MPI_Type_size(type, &bytes);
	EQUAL(count * bytes, n * I);

	MPI_Sendrecv(source, count, type, right, 0, flat, n + 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	SAME_INTS(flat, want, n);
	MPI_Sendrecv(want, n, MPI_INT, right, 0, target + REACH, count, type, left, 0, WORLD, &status);
	SAME_INTS(target, spread, 2 * REACH);
	EQUAL(count_of(&status, type), count);

	MPI_Pack_size(count, type, WORLD, &bytes);
	void *packed = scratch(bytes);
	MPI_Pack(source, count, type, packed, bytes, &at, WORLD);
	bytes = at, at = 0, target = blank(2 * REACH);
	MPI_Unpack(packed, bytes, &at, target + REACH, count, type, WORLD);
	SAME_INTS(target, spread, 2 * REACH);
	EQUAL(at, bytes);
	MPI_Type_free(&type);
	EQUAL(type, MPI_DATATYPE_NULL);
}

static void bounds(MPI_Datatype type, int lb, int extent, int true_lb, int true_extent) {
	MPI_Aint a[4];
	MPI_Count x[4], c[4];
	MPI_Type_get_extent(type, &a[0], &a[1]);
	MPI_Type_get_true_extent(type, &a[2], &a[3]);
	MPI_Type_get_extent_x(type, &x[0], &x[1]);
	MPI_Type_get_true_extent_x(type, &x[2], &x[3]);
	MPI_Type_get_extent_c(type, &c[0], &c[1]);
	MPI_Type_get_true_extent_c(type, &c[2], &c[3]);
	int got[] = {a[0], a[1], a[2], a[3]};
	HOLDS(got, lb, extent, true_lb, true_extent);
	FOR(i, 4) CHECK(x[i] == a[i] && c[i] == a[i]);
}

static MPI_Datatype t; /* the type that the macros below have just made */

#define MAKE(constructor, ...) (TRYING("%s", #constructor "(" #__VA_ARGS__), MPI_Type_##constructor(__VA_ARGS__, &t))
#define PICKS(count, ...) picks(t, count, INTS(__VA_ARGS__), LENGTH(INTS(__VA_ARGS__)))

TEST(constructors) {
	MAKE(contiguous, 3, MPI_INT), PICKS(2, 0, 1, 2, 3, 4, 5);
	MAKE(vector, 2, 2, 3, MPI_INT), PICKS(2, 0, 1, 3, 4, 5, 6, 8, 9);
	MAKE(vector, 3, 1, -2, MPI_INT), bounds(t, -4 * I, 5 * I, -4 * I, 5 * I), PICKS(2, 0, -2, -4, 5, 3, 1);
	MAKE(create_hvector, 2, 1, 4 * I, MPI_INT), PICKS(2, 0, 4, 5, 9);
	MAKE(indexed, 3, INTS(2, 0, 1), INTS(4, 50, -1), MPI_INT), bounds(t, -I, 7 * I, -I, 7 * I), PICKS(2, 4, 5, -1, 11, 12, 6);
	MAKE(create_hindexed, 2, INTS(1, 2), AINTS(3 * I, I), MPI_INT), PICKS(2, 3, 1, 2, 6, 4, 5);
	MAKE(create_indexed_block, 2, 2, INTS(5, 2), MPI_INT), PICKS(1, 5, 6, 2, 3);
	MAKE(create_hindexed_block, 2, 1, AINTS(-2 * I, 2 * I), MPI_INT), PICKS(2, -2, 2, 3, 7);
	MAKE(create_struct, 2, INTS(1, 1), AINTS(4 * I, 0), TYPES(MPI_INT, MPI_2INT)), PICKS(2, 4, 0, 1, 9, 5, 6);
	MAKE(create_resized, MPI_INT, -I, 3 * I), bounds(t, -I, 3 * I, 0, I), PICKS(3, 0, 3, 6);
	MAKE(create_resized, MPI_INT, 0, -I), PICKS(3, 0, -1, -2);
	MAKE(dup, MPI_2INT), PICKS(1, 0, 1);
	MAKE(create_subarray, 2, INTS(3, 4), INTS(2, 2), INTS(1, 1), MPI_ORDER_C, MPI_INT), bounds(t, 0, 12 * I, 5 * I, 6 * I), PICKS(2, 5, 6, 9, 10, 17, 18, 21, 22);
	MAKE(create_subarray, 2, INTS(3, 4), INTS(2, 2), INTS(1, 1), MPI_ORDER_FORTRAN, MPI_INT), PICKS(1, 4, 5, 7, 8);
}

TEST(wide_constructors) {
	MAKE(contiguous_c, 2, MPI_INT), PICKS(1, 0, 1);
	MAKE(vector_c, 2, 1, 3, MPI_INT), PICKS(2, 0, 3, 4, 7);
	MAKE(create_hvector_c, 2, 1, -2 * I, MPI_INT), PICKS(1, 0, -2);
	MAKE(indexed_c, 2, COUNTS(2, 1), COUNTS(4, 1), MPI_INT), PICKS(1, 4, 5, 1);
	MAKE(create_hindexed_c, 2, COUNTS(1, 2), COUNTS(3 * I, I), MPI_INT), PICKS(1, 3, 1, 2);
	MAKE(create_indexed_block_c, 2, 2, COUNTS(5, 2), MPI_INT), PICKS(1, 5, 6, 2, 3);
	MAKE(create_hindexed_block_c, 2, 1, COUNTS(-2 * I, 2 * I), MPI_INT), PICKS(1, -2, 2);
	MAKE(create_struct_c, 2, COUNTS(1, 1), COUNTS(4 * I, 0), TYPES(MPI_INT, MPI_2INT)), PICKS(1, 4, 0, 1);
	MAKE(create_resized_c, MPI_INT, 0, 2 * I), PICKS(2, 0, 2);
	MAKE(create_subarray_c, 2, COUNTS(3, 4), COUNTS(1, 2), COUNTS(2, 1), MPI_ORDER_C, MPI_INT), PICKS(1, 9, 10);
}

TEST(distributed_arrays) {
	enum { BLOCK = MPI_DISTRIBUTE_BLOCK, CYCLIC = MPI_DISTRIBUTE_CYCLIC, NONE = MPI_DISTRIBUTE_NONE, ANY = MPI_DISTRIBUTE_DFLT_DARG };
	MAKE(create_darray, 3, 2, 1, INTS(8), INTS(BLOCK), INTS(ANY), INTS(3), MPI_ORDER_C, MPI_INT), PICKS(2, 6, 7, 14, 15);
	MAKE(create_darray, 2, 1, 1, INTS(7), INTS(CYCLIC), INTS(2), INTS(2), MPI_ORDER_C, MPI_INT), PICKS(1, 2, 3, 6);
	MAKE(create_darray, 4, 1, 2, INTS(3, 4), INTS(BLOCK, CYCLIC), INTS(ANY, ANY), INTS(2, 2), MPI_ORDER_C, MPI_INT), PICKS(1, 1, 3, 5, 7);
	MAKE(create_darray, 4, 1, 2, INTS(3, 4), INTS(BLOCK, CYCLIC), INTS(ANY, ANY), INTS(2, 2), MPI_ORDER_FORTRAN, MPI_INT), PICKS(1, 3, 4, 9, 10);
	MAKE(create_darray, 2, 0, 1, INTS(3), INTS(NONE), INTS(ANY), INTS(2), MPI_ORDER_C, MPI_INT), PICKS(1, 0, 1, 2);
	MAKE(create_darray_c, 2, 1, 2, COUNTS(2, 3), INTS(NONE, BLOCK), INTS(ANY, 2), INTS(1, 2), MPI_ORDER_C, MPI_INT), PICKS(2, 2, 5, 8, 11);
}

TEST(nested_types_outlive_their_parts) {
	MPI_Datatype column, narrow;
	MPI_Type_vector(2, 1, 3, MPI_INT, &column);
	MPI_Type_create_resized(column, 0, I, &narrow);
	MAKE(contiguous, 3, narrow);
	MPI_Type_free(&column);
	MPI_Type_free(&narrow);
	bounds(t, 0, 3 * I, 0, 6 * I), PICKS(1, 0, 3, 1, 4, 2, 5);
}

TEST(padding_and_sticky_bounds) {
	MPI_Datatype marked;
	MAKE(create_struct, 2, INTS(1, 1), AINTS(0, 8), TYPES(MPI_DOUBLE, MPI_CHAR)), bounds(t, 0, 16, 0, 9), MPI_Type_free(&t);
	MPI_Type_create_resized(MPI_INT, -3, 9, &marked);
	MAKE(contiguous, 2, marked), bounds(t, -3, 18, 0, 13), MPI_Type_free(&t);
	MAKE(dup, marked), bounds(t, -3, 9, 0, 4), MPI_Type_free(&t);
	MPI_Type_free(&marked);
	bounds(MPI_DOUBLE_INT, 0, 16, 0, 12);
	bounds(MPI_SHORT_INT, 0, 8, 0, 8);
	bounds(MPI_LONG_DOUBLE_INT, 0, 32, 0, 20);
}

TEST(empty_and_huge_types) {
	int bytes;
	MPI_Count wide;
	MPI_Status status;
	MAKE(contiguous, 0, MPI_INT), bounds(t, 0, 0, 0, 0);
	MPI_Type_commit(&t);
	MPI_Sendrecv(NULL, 5, t, right, 0, NULL, 5, t, left, 0, WORLD, &status);
	EQUAL(count_of(&status, t), 0);
	MPI_Type_free(&t);
	MAKE(create_struct, 0, NULL, NULL, NULL), bounds(t, 0, 0, 0, 0), MPI_Type_free(&t);

	MAKE(contiguous_c, 3LL << 31, MPI_SHORT);
	MPI_Type_size(t, &bytes);
	EQUAL(bytes, MPI_UNDEFINED);
	MPI_Type_size_x(t, &wide);
	EQUAL(wide, 3LL << 32);
	MPI_Type_size_c(t, &wide);
	EQUAL(wide, 3LL << 32);
	MPI_Type_free(&t);
	MPI_Status_set_elements_x(&status, MPI_SHORT, 3LL << 31);
	EQUAL(count_of(&status, MPI_SHORT), MPI_UNDEFINED);
	MPI_Get_count_c(&status, MPI_SHORT, &wide);
	EQUAL(wide, 3LL << 31);
}

TEST(a_sent_type_may_overlap_itself) {
	int in[3];
	MAKE(vector, 3, 1, 0, MPI_INT);
	MPI_Sendrecv(&rank, 1, t = committed(t), right, 0, in, 3, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	HOLDS(in, left, left, left);
	MPI_Type_free(&t);
}

TEST(absolute_addresses) {
	static double global;
	int local = rank, *heap = series(rank, MANY), other = -1;
	global = rank + 0.5;
	MPI_Aint at[3];
	MPI_Get_address(&global, &at[0]);
	MPI_Get_address(&local, &at[1]);
	MPI_Get_address(heap, &at[2]);
	EQUAL(MPI_Aint_diff(MPI_Aint_add(at[2], 12), at[2]), 12);
	MAKE(create_struct, 3, INTS(1, 1, MANY), at, TYPES(MPI_DOUBLE, MPI_INT, MPI_INT));
	MPI_Type_commit(&t);
	MPI_Sendrecv_replace(MPI_BOTTOM, 1, t, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
	CHECK(global == left + 0.5 && local == left);
	SAME_INTS(heap, series(left, MANY), MANY + 1);
	MPI_Bcast(MPI_BOTTOM, 1, t, size - 1, WORLD);
	int origin = (2 * size - 2) % size;
	CHECK(global == origin + 0.5 && local == origin);
	SAME_INTS(heap, series(origin, MANY), MANY + 1);
	MPI_Type_free(&t);

	MAKE(create_hindexed_block, 1, 1, &at[1], MPI_INT);
	MPI_Type_commit(&t);
	MPI_Sendrecv(&rank, 1, MPI_INT, right, 0, MPI_BOTTOM, 1, t, left, 0, WORLD, MPI_STATUS_IGNORE);
	int position = 0;
	MPI_Pack(MPI_BOTTOM, 1, t, &other, I, &position, WORLD);
	EQUAL(other, left);
	MPI_Type_free(&t);
}

TEST(partial_items) {
	struct record { char c[2]; double d; int i; } out[2] = {{{1, 2}, 3, 4}, {{5, 6}, 7, 8}};
	MPI_Aint at[] = {0, 1, offsetof(struct record, d), offsetof(struct record, i)};
	MPI_Datatype fields[] = {MPI_CHAR, MPI_CHAR, MPI_DOUBLE, MPI_INT}, whole, kinds[8];
	MPI_Aint places[8];
	MPI_Type_create_struct(4, INTS(1, 1, 1, 1), at, fields, &whole);
	MPI_Type_commit(&whole);
	FOR(i, 8) kinds[i] = fields[i % 4], places[i] = at[i % 4] + i / 4 * sizeof *out;
	FOR(n, 9) {
		struct record in[2] = {0};
		int elements;
		MPI_Count x, c;
		MPI_Status status;
		MAKE(create_struct, n, INTS(1, 1, 1, 1, 1, 1, 1, 1), places, kinds);
		TRYING("%d elements", n);
		MPI_Sendrecv(out, 1, t = committed(t), right, 0, in, 2, whole, left, 0, WORLD, &status);
		MPI_Get_elements(&status, whole, &elements);
		MPI_Get_elements_x(&status, whole, &x);
		MPI_Get_elements_c(&status, whole, &c);
		EQUAL(elements, n);
		CHECK(x == n && c == n);
		EQUAL(count_of(&status, whole), n % 4 ? MPI_UNDEFINED : n / 4);
		int got[] = {in[0].c[0], in[0].c[1], in[0].d, in[0].i, in[1].c[0], in[1].c[1], in[1].d, in[1].i};
		FOR(i, 8) EQUAL(got[i], i < n ? i + 1 : 0);
		MPI_Type_free(&t);
	}
	MPI_Type_free(&whole);
}

/* contents checks how t was made, and frees it. Each list starts with its length. */
static void contents(int combiner, const int *ints, const MPI_Aint *addresses, const MPI_Datatype *types) {
	int envelope[4], got_ints[20];
	MPI_Aint got_addresses[4];
	MPI_Datatype got_types[4];
	MPI_Type_get_envelope(t, &envelope[0], &envelope[1], &envelope[2], &envelope[3]);
	HOLDS(envelope, *ints, *addresses, *types, combiner);
	MPI_Type_get_contents(t, *ints, *addresses, *types, got_ints, got_addresses, got_types);
	SAME_INTS(got_ints, ints + 1, *ints);
	SAME_INTS(got_types, types + 1, *types);
	FOR(i, *addresses) EQUAL(got_addresses[i], addresses[i + 1]);
	MPI_Type_free(&t);
}

TEST(envelopes_and_contents) {
	MPI_Datatype *of_int = TYPES(1, MPI_INT);
	MAKE(dup, MPI_INT), contents(MPI_COMBINER_DUP, INTS(0), AINTS(0), of_int);
	MAKE(contiguous, 1, MPI_INT), contents(MPI_COMBINER_CONTIGUOUS, INTS(1, 1), AINTS(0), of_int);
	MAKE(vector, 2, 3, 3, MPI_INT), contents(MPI_COMBINER_VECTOR, INTS(3, 2, 3, 3), AINTS(0), of_int);
	MAKE(create_hvector, 2, 3, -40, MPI_INT), contents(MPI_COMBINER_HVECTOR, INTS(2, 2, 3), AINTS(1, -40), of_int);
	MAKE(indexed, 2, INTS(0, 4), INTS(5, 6), MPI_INT), contents(MPI_COMBINER_INDEXED, INTS(5, 2, 0, 4, 5, 6), AINTS(0), of_int);
	MAKE(create_hindexed, 2, INTS(3, 4), AINTS(8, 80), MPI_INT), contents(MPI_COMBINER_HINDEXED, INTS(3, 2, 3, 4), AINTS(2, 8, 80), of_int);
	MAKE(create_indexed_block, 2, 3, INTS(9, 0), MPI_INT), contents(MPI_COMBINER_INDEXED_BLOCK, INTS(4, 2, 3, 9, 0), AINTS(0), of_int);
	MAKE(create_hindexed_block, 2, 3, AINTS(80, 0), MPI_INT), contents(MPI_COMBINER_HINDEXED_BLOCK, INTS(2, 2, 3), AINTS(2, 80, 0), of_int);
	MAKE(create_struct, 2, INTS(3, 1), AINTS(0, 16), TYPES(MPI_CHAR, MPI_DOUBLE_INT));
	contents(MPI_COMBINER_STRUCT, INTS(3, 2, 3, 1), AINTS(2, 0, 16), TYPES(2, MPI_CHAR, MPI_DOUBLE_INT));
	MAKE(create_resized, MPI_INT, -4, 12), contents(MPI_COMBINER_RESIZED, INTS(0), AINTS(2, -4, 12), of_int);
	MAKE(create_subarray, 2, INTS(5, 6), INTS(3, 4), INTS(1, 2), MPI_ORDER_FORTRAN, MPI_INT);
	contents(MPI_COMBINER_SUBARRAY, INTS(8, 2, 5, 6, 3, 4, 1, 2, MPI_ORDER_FORTRAN), AINTS(0), of_int);
	MAKE(create_darray, 3, 2, 1, INTS(8), INTS(MPI_DISTRIBUTE_CYCLIC), INTS(2), INTS(3), MPI_ORDER_C, MPI_INT);
	contents(MPI_COMBINER_DARRAY, INTS(8, 3, 2, 1, 8, MPI_DISTRIBUTE_CYCLIC, 2, 3, MPI_ORDER_C), AINTS(0), of_int);

	int envelope[4];
	MPI_Type_get_envelope(MPI_DOUBLE_INT, &envelope[0], &envelope[1], &envelope[2], &envelope[3]);
	HOLDS(envelope, 0, 0, 0, MPI_COMBINER_NAMED);
}

TEST(contents_give_new_handles) {
	MPI_Datatype inner, outer;
	MPI_Type_vector(2, 1, 3, MPI_INT, &inner);
	MPI_Type_contiguous(2, inner, &outer);
	MPI_Type_free(&inner);
	FOR(i, 2) {
		MPI_Type_get_contents(outer, 1, 0, 1, INTS(0), NULL, &t);
		contents(MPI_COMBINER_VECTOR, INTS(3, 2, 1, 3), AINTS(0), TYPES(1, MPI_INT));
	}
	picks(outer, 1, INTS(0, 3, 4, 7), 4);
}

TEST(wide_contents) {
	MPI_Count n[4], wide[5];
	int combiner, ints[3];
	MPI_Datatype old;
	MAKE(vector_c, 2, 3, 4, MPI_INT);
	MPI_Type_get_envelope_c(t, &n[0], &n[1], &n[2], &n[3], &combiner);
	CHECK(n[0] == 0 && n[1] == 0 && n[2] == 3 && n[3] == 1 && combiner == MPI_COMBINER_VECTOR);
	MPI_Type_get_contents_c(t, 0, 0, 3, 1, NULL, NULL, wide, &old);
	CHECK(wide[0] == 2 && wide[1] == 3 && wide[2] == 4 && old == MPI_INT);
	MPI_Type_free(&t);

	MAKE(create_subarray_c, 1, COUNTS(9), COUNTS(4), COUNTS(2), MPI_ORDER_C, MPI_INT);
	MPI_Type_get_envelope_c(t, &n[0], &n[1], &n[2], &n[3], &combiner);
	CHECK(n[0] == 2 && n[1] == 0 && n[2] == 3 && n[3] == 1);
	MPI_Type_get_contents_c(t, 2, 0, 3, 1, ints, NULL, wide, &old);
	CHECK(ints[0] == 1 && ints[1] == MPI_ORDER_C && wide[0] == 9 && wide[1] == 4 && wide[2] == 2);
	MPI_Type_free(&t);

	MAKE(vector, 2, 3, 4, MPI_INT);
	MPI_Type_get_envelope_c(t, &n[0], &n[1], &n[2], &n[3], &combiner);
	CHECK(n[0] == 3 && n[1] == 0 && n[2] == 0 && n[3] == 1);
	MPI_Type_free(&t);
}

TEST(packed_messages) {
	char out[100], in[100];
	int v[3];
	MPI_Count at = 0, bytes;
	MPI_Status status;
	MPI_Pack_c(&rank, 1, MPI_INT, out, sizeof out, &at, WORLD);
	MPI_Pack_c(INTS(5, 6), 2, MPI_INT, out, sizeof out, &at, WORLD);
	MPI_Pack_size_c(3, MPI_INT, WORLD, &bytes);
	CHECK(at <= bytes);
	MPI_Sendrecv(out, at, MPI_PACKED, right, 0, v, 3, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	HOLDS(v, left, 5, 6);
	MPI_Sendrecv(v, 3, MPI_INT, left, 0, in, sizeof in, MPI_PACKED, right, 0, WORLD, &status);
	at = 0;
	FOR(i, 3) MPI_Unpack_c(in, count_of(&status, MPI_PACKED), &at, &v[2 - i], 1, MPI_INT, WORLD);
	HOLDS(v, 6, 5, rank);
}

TEST(external32_is_big_endian) {
	unsigned char packed[20];
	int in[3] = {0};
	double d = 0;
	MPI_Aint at = 0, bytes;
	MAKE(vector, 2, 1, 2, MPI_INT);
	MPI_Pack_external_size("external32", 1, t = committed(t), &bytes);
	EQUAL(bytes, 8);
	MPI_Pack_external("external32", INTS(0x01020304, 9, -2), 1, t, packed, sizeof packed, &at);
	MPI_Pack_external("external32", &(double){1}, 1, MPI_DOUBLE, packed, sizeof packed, &at);
	MPI_Pack_external("external32", &(int16_t){0x0506}, 1, MPI_INT16_T, packed, sizeof packed, &at);
	EQUAL(at, 18);
	CHECK(!memcmp(packed, "\1\2\3\4\xff\xff\xff\xfe\x3f\xf0\0\0\0\0\0\0\5\6", 18));
	at = 0;
	MPI_Unpack_external("external32", packed, 18, &at, in, 1, t);
	MPI_Unpack_external("external32", packed, 18, &at, &d, 1, MPI_DOUBLE);
	HOLDS(in, 0x01020304, 0, -2);
	CHECK(d == 1 && at == 16);
	MPI_Type_free(&t);
}

TEST(names_and_matching_sizes) {
	char name[MPI_MAX_OBJECT_NAME];
	int length, bytes;
	MPI_Type_get_name(MPI_UNSIGNED_SHORT, name, &length);
	CHECK(!strcmp(name, "MPI_UNSIGNED_SHORT") && length == 18);
	MAKE(dup, MPI_INT);
	MPI_Type_get_name(t, name, &length);
	EQUAL(length, 0);
	MPI_Type_set_name(t, "cell");
	MPI_Type_get_name(t, name, &length);
	CHECK(!strcmp(name, "cell") && length == 4);
	MPI_Type_free(&t);
	FOR(i, 3) {
		MPI_Type_match_size(INTS(MPI_TYPECLASS_INTEGER, MPI_TYPECLASS_REAL, MPI_TYPECLASS_COMPLEX)[i], 8, &t);
		MPI_Type_size(t, &bytes);
		EQUAL(bytes, 8);
	}
}
