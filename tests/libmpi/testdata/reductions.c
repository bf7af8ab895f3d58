/* Reductions: every predefined type with each operation that it allows, and users' operations in every collective. */
#include <complex.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "check.h"
#include "forms.h"

enum { N = 19 }; /* items: more than a vector register holds, and odd */

/* operand is small, so that no product overflows. Some are zero, some negative, and some tie. */
static int operand(int r, int i) { return (r * 5 + i * 3 + r * i / 2) % 7 - 3; }

/* REDUCES checks an operation against an expression in a and b, over the ranks and locally. */
#define REDUCES(T, type, op, value, expression) \
	do { \
		TRYING("%s with %s", #type, #op); \
		T out[N], in[N], local[N]; \
		FOR(i, N) out[i] = value(T, rank, i), local[i] = value(T, rank + 1, i); \
		form = (form + 1) % FORMS; \
		CALL(Allreduce, Iallreduce, out, in, N, type, op, WORLD); \
		MPI_Reduce_local(out, local, N, type, op); \
		FOR(i, N) { \
			T a = value(T, 0, i), b; \
			FOR(r, size - 1) b = value(T, r + 1, i), a = (expression); \
			CHECK(SAME(in[i], a)); \
			a = out[i], b = value(T, rank + 1, i), a = (expression); \
			CHECK(SAME(local[i], a)); \
		} \
	} while (0)

#define SAME(x, y) ((x) == (y))
#define REAL(T, r, i) ((T)operand(r, i))
#define GAUSSIAN(T, r, i) ((T)(operand(r, i) + operand(r + 1, i) * I))
#define TRUTH(T, r, i) ((T)(operand(r, i) > 0))

#define SUMS(T, type, value) REDUCES(T, type, MPI_SUM, value, a + b); REDUCES(T, type, MPI_PROD, value, a * b)
#define ORDERED(T, type) SUMS(T, type, REAL); REDUCES(T, type, MPI_MAX, REAL, a > b ? a : b); REDUCES(T, type, MPI_MIN, REAL, a < b ? a : b)
#define BITS(T, type) REDUCES(T, type, MPI_BAND, REAL, a & b); REDUCES(T, type, MPI_BOR, REAL, a | b); REDUCES(T, type, MPI_BXOR, REAL, a ^ b)
#define LOGICAL(T, type, value) REDUCES(T, type, MPI_LAND, value, a && b); REDUCES(T, type, MPI_LOR, value, a || b); REDUCES(T, type, MPI_LXOR, value, !a != !b)
#define INTEGER(T, type) ORDERED(T, type); BITS(T, type)
#define C_INTEGER(T, type) INTEGER(T, type); LOGICAL(T, type, REAL)

TEST(c_integers) {
	C_INTEGER(signed char, MPI_SIGNED_CHAR);
	C_INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
	C_INTEGER(short, MPI_SHORT);
	C_INTEGER(unsigned short, MPI_UNSIGNED_SHORT);
	C_INTEGER(int, MPI_INT);
	C_INTEGER(unsigned, MPI_UNSIGNED);
	C_INTEGER(long, MPI_LONG);
	C_INTEGER(unsigned long, MPI_UNSIGNED_LONG);
	C_INTEGER(long long, MPI_LONG_LONG);
	C_INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
	C_INTEGER(int8_t, MPI_INT8_T);
	C_INTEGER(int16_t, MPI_INT16_T);
	C_INTEGER(int32_t, MPI_INT32_T);
	C_INTEGER(int64_t, MPI_INT64_T);
	C_INTEGER(uint8_t, MPI_UINT8_T);
	C_INTEGER(uint16_t, MPI_UINT16_T);
	C_INTEGER(uint32_t, MPI_UINT32_T);
	C_INTEGER(uint64_t, MPI_UINT64_T);
}

TEST(other_integers) {
	INTEGER(MPI_Aint, MPI_AINT);
	INTEGER(MPI_Offset, MPI_OFFSET);
	INTEGER(MPI_Count, MPI_COUNT);
	INTEGER(MPI_Fint, MPI_INTEGER);
	INTEGER(int8_t, MPI_INTEGER1);
	INTEGER(int16_t, MPI_INTEGER2);
	INTEGER(int32_t, MPI_INTEGER4);
	INTEGER(int64_t, MPI_INTEGER8);
	BITS(unsigned char, MPI_BYTE);
	LOGICAL(bool, MPI_C_BOOL, TRUTH);
	LOGICAL(bool, MPI_CXX_BOOL, TRUTH);
	LOGICAL(MPI_Fint, MPI_LOGICAL, TRUTH);
}

TEST(floating_point) {
	ORDERED(float, MPI_FLOAT);
	ORDERED(double, MPI_DOUBLE);
	ORDERED(long double, MPI_LONG_DOUBLE);
	ORDERED(float, MPI_REAL);
	ORDERED(double, MPI_DOUBLE_PRECISION);
	ORDERED(float, MPI_REAL4);
	ORDERED(double, MPI_REAL8);
	SUMS(float complex, MPI_C_FLOAT_COMPLEX, GAUSSIAN);
	SUMS(double complex, MPI_C_DOUBLE_COMPLEX, GAUSSIAN);
	SUMS(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, GAUSSIAN);
	SUMS(float complex, MPI_CXX_FLOAT_COMPLEX, GAUSSIAN);
	SUMS(double complex, MPI_CXX_DOUBLE_COMPLEX, GAUSSIAN);
	SUMS(long double complex, MPI_CXX_LONG_DOUBLE_COMPLEX, GAUSSIAN);
	SUMS(float complex, MPI_COMPLEX, GAUSSIAN);
	SUMS(double complex, MPI_DOUBLE_COMPLEX, GAUSSIAN);
	SUMS(float complex, MPI_COMPLEX8, GAUSSIAN);
	SUMS(double complex, MPI_COMPLEX16, GAUSSIAN);
}

#undef SAME
#define SAME(x, y) ((x).v == (y).v && (x).at == (y).at)
#define LOCATED(T, r, i) ((T){operand(r, i) / 2, (r + i) % 5 - 2})
#define PAIR(V, Index, type) \
	do { \
		typedef struct { V v; Index at; } pair; \
		REDUCES(pair, type, MPI_MAXLOC, LOCATED, a.v > b.v || (a.v == b.v && a.at < b.at) ? a : b); \
		REDUCES(pair, type, MPI_MINLOC, LOCATED, a.v < b.v || (a.v == b.v && a.at < b.at) ? a : b); \
	} while (0)

TEST(pairs) {
	PAIR(short, int, MPI_SHORT_INT);
	PAIR(int, int, MPI_2INT);
	PAIR(long, int, MPI_LONG_INT);
	PAIR(float, int, MPI_FLOAT_INT);
	PAIR(double, int, MPI_DOUBLE_INT);
	PAIR(long double, int, MPI_LONG_DOUBLE_INT);
	PAIR(MPI_Fint, MPI_Fint, MPI_2INTEGER);
	PAIR(float, float, MPI_2REAL);
	PAIR(double, double, MPI_2DOUBLE_PRECISION);
}

/* An item of the tests below is the map x -> a*x + b. Composing maps is associative, and does not commute.
 * A shape says where a and b lie, in ints from the item's address. */
static const struct shape { const char *name; int a, b, extent; } shapes[] = {
	{"dense", 0, 1, 2},
	{"swapped", 1, 0, 2},
	{"with gaps and a negative lower bound", -3, 1, 6},
	{"shifted", 3, 4, 2},
}, *shape;

enum { MARGIN = 4 }; /* ints on each side of a buffer, which the shapes reach into */

static MPI_Datatype map;
static MPI_Op op;
static int composing; /* or else the operation is MPI_SUM, on the two ints of a dense item */

static void combine(const int *first, int *second) {
	unsigned a = first[shape->a], b = first[shape->b], c = second[shape->a], d = second[shape->b];
	second[shape->a] = composing ? a * c : a + c;
	second[shape->b] = composing ? a * d + b : b + d;
}

static void compose_c(void *in, void *inout, MPI_Count *n, MPI_Datatype *type) {
	EQUAL(*type, map);
	FOR(i, *n) combine((int *)in + i * shape->extent, (int *)inout + i * shape->extent);
}

static void compose(void *in, void *inout, int *n, MPI_Datatype *type) { compose_c(in, inout, &(MPI_Count){*n}, type); }

static int *maps(int n) { return blank(n * shape->extent + 2 * MARGIN) + MARGIN; }

/* reduced gives n items, from the item called first, of the reduction over the ranks from lo up to hi. */
static int *reduced(int lo, int hi, int first, int n) {
	int *v = maps(n), space[2 * MARGIN + 1], *one = space + MARGIN;
	FOR(i, n) for (int r = hi - 1; r >= lo; r--) {
		int *to = r == hi - 1 ? v + i * shape->extent : one;
		to[shape->a] = 2 * (r + first + i) + 3, to[shape->b] = 5 * r + first + i + 7;
		if (to == one) combine(one, v + i * shape->extent);
	}
	return v;
}

#define IS_REDUCED(v, lo, hi, first, n) SAME_INTS(v - MARGIN, reduced(lo, hi, first, n) - MARGIN, (n) * shape->extent + 2 * MARGIN)

static void every_reduction(int n, int in_place) {
	int per_item = composing ? 1 : 2, count = n * per_item, root = (form + in_place) % size, *out, *in;
#define OPERANDS(n, here) out = reduced(rank, rank + 1, 0, n), in = (here) ? out : maps(n), out = (here) ? MPI_IN_PLACE : out
	OPERANDS(n, in_place && rank == root);
	CALL(Reduce, Ireduce, out, rank == root ? in : NULL, count, map, op, root, WORLD);
	if (rank == root) IS_REDUCED(in, 0, size, 0, n);
	if (out != MPI_IN_PLACE) IS_REDUCED(out, rank, rank + 1, 0, n);

	OPERANDS(n, in_place);
	CALL(Allreduce, Iallreduce, out, in, count, map, op, WORLD);
	IS_REDUCED(in, 0, size, 0, n);

	OPERANDS(n, in_place);
	CALL(Scan, Iscan, out, in, count, map, op, WORLD);
	IS_REDUCED(in, 0, rank + 1, 0, n);

	OPERANDS(n, in_place);
	CALL(Exscan, Iexscan, out, in, count, map, op, WORLD);
	if (rank > 0 || in_place) IS_REDUCED(in, 0, rank ? rank : 1, 0, n); /* in place, rank 0's buffer stays as it was */

	FOR(varying, 2) {
		int counts[MAX_RANKS] = {0}, first = 0, total = 0, mine = varying ? (rank + 1) % 3 * n : n;
		FOR(r, size) {
			int items = varying ? (r + 1) % 3 * n : n;
			counts[r] = items * per_item, total += items, first += r < rank ? items : 0;
		}
		OPERANDS(total, in_place);
		if (varying) CALL(Reduce_scatter, Ireduce_scatter, out, in, list(counts), map, op, WORLD);
		else CALL(Reduce_scatter_block, Ireduce_scatter_block, out, in, count, map, op, WORLD);
		if (in_place) { /* what follows the result is undefined */
			int *want = reduced(0, size, first, mine), wrong = 0;
			FOR(i, mine) FOR(j, 2) wrong += in[i * shape->extent + (j ? shape->a : shape->b)] != want[i * shape->extent + (j ? shape->a : shape->b)];
			EQUAL(wrong, 0);
		} else {
			IS_REDUCED(in, 0, size, first, mine);
		}
	}
}

static void every_round(void) {
	EACH_FORM FOR(in_place, 2) FOR(l, 2) {
		int n = l ? MANY / 8 : 3;
		if (l && form & WIDE) continue;
		TRYING("%d items, %s, form %d, in place %d", n, composing ? shape->name : "summed", form, in_place);
		every_reduction(n, in_place);
	}
}

static void make_map(const struct shape *s) {
	MPI_Datatype fields;
	shape = s, composing = 1;
	MPI_Type_create_indexed_block(2, 1, INTS(s->a, s->b), MPI_INT, &fields);
	MPI_Type_create_resized(fields, (s->a < s->b ? s->a : s->b) * (int)sizeof(int), s->extent * sizeof(int), &map);
	MPI_Type_commit(&map);
	MPI_Type_free(&fields);
}

TEST(sums) {
	shape = shapes, composing = 0, map = MPI_INT, op = MPI_SUM;
	every_round();
}

TEST(operations_that_do_not_commute) {
	FOR(s, LENGTH(shapes)) {
		make_map(&shapes[s]);
		if (s % 2) MPI_Op_create_c(compose_c, 0, &op);
		else MPI_Op_create(compose, 0, &op);
		every_round();
		int *second = reduced(1, 2, 0, N);
		MPI_Reduce_local_c(reduced(0, 1, 0, N), second, N, map, op);
		IS_REDUCED(second, 0, 2, 0, N);
		MPI_Op_free(&op);
		EQUAL(op, MPI_OP_NULL);
		MPI_Type_free(&map);
	}
}

TEST(a_reduction_outlives_its_operation_and_type) {
	MPI_Request request;
	MPI_Datatype doomed;
	make_map(&shapes[2]);
	MPI_Op_create(compose, 0, &op);
	int *in = maps(N);
	if (rank == 0) FOR(r, size - 1) MPI_Recv(NULL, 0, MPI_INT, r + 1, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Iallreduce(reduced(rank, rank + 1, 0, N), in, N, map, op, WORLD, &request);
	MPI_Op_free(&op);
	doomed = map;
	MPI_Type_free(&doomed);
	if (rank != 0) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	IS_REDUCED(in, 0, size, 0, N);
}

/* add_ints asks MPI what it has been given, as libraries' operations do. */
static void add_ints(void *in, void *inout, int *n, MPI_Datatype *type) {
	int bytes;
	MPI_Aint lb, extent;
	MPI_Type_size(*type, &bytes);
	MPI_Type_get_true_extent(*type, &lb, &extent);
	FOR(i, *n * bytes / (int)sizeof(int)) ((int *)((char *)inout + lb))[i] += ((int *)((char *)in + lb))[i];
}

static atomic_int operations_running;

static void add_slowly(void *in, void *inout, int *n, MPI_Datatype *type) {
	EQUAL(++operations_running, 1);
	nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL); /* a chance for another to start */
	MPI_Reduce_local(in, inout, *n, *type, MPI_SUM);
	operations_running--;
}

TEST(a_program_without_threads_has_one_operation_running) {
	int sums[4];
	MPI_Op op;
	MPI_Comm comms[LENGTH(sums)];
	MPI_Request requests[LENGTH(sums)];
	MPI_Op_create(add_slowly, 1, &op);
	FOR(i, LENGTH(sums)) MPI_Comm_dup(WORLD, &comms[i]);
	FOR(i, LENGTH(sums)) MPI_Iallreduce(&size, &sums[i], 1, MPI_INT, op, comms[i], &requests[i]);
	MPI_Waitall(LENGTH(sums), requests, MPI_STATUSES_IGNORE);
	FOR(i, LENGTH(sums)) EQUAL(sums[i], size * size), MPI_Comm_free(&comms[i]);
	MPI_Op_free(&op);
}

TEST(one_long_item) {
	MPI_Op_create(add_ints, 1, &op);
	MPI_Type_contiguous(MANY, MPI_INT, &map);
	MPI_Type_commit(&map);
	EACH_FORM {
		int *all = blank(MANY), *prefix = blank(MANY), wrong = 0;
		CALL(Allreduce, Iallreduce, series(rank, MANY), all, 1, map, op, WORLD);
		CALL(Scan, Iscan, series(rank, MANY), prefix, 1, map, op, WORLD);
		FOR(i, MANY) wrong += all[i] != item(size * (size - 1) / 2, size * i) || prefix[i] != item(rank * (rank + 1) / 2, (rank + 1) * i);
		EQUAL(wrong, 0);
	}
	MPI_Type_free(&map);
	MPI_Op_free(&op);
}

static void add_at_addresses(void *in, void *inout, int *n, MPI_Datatype *type) {
	MPI_Aint first, length;
	MPI_Type_get_true_extent(*type, &first, &length);
	FOR(i, *n) ((int *)((MPI_Aint)inout + first))[i] += ((int *)((MPI_Aint)in + first))[i];
}

TEST(bounds_far_from_the_data) {
	int v[] = {1, 2};
	MPI_Op op;
	MPI_Datatype absolute, type;
	MPI_Op_create(add_at_addresses, 0, &op);
	MPI_Type_create_hindexed_block(1, 1, AINTS((MPI_Aint)v), MPI_INT, &absolute);
	MPI_Type_create_resized(absolute, 0, sizeof *v, &type);
	MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 2, committed(type), op, WORLD);
	HOLDS(v, size, 2 * size);
	MPI_Type_free(&absolute), MPI_Type_free(&type), MPI_Op_free(&op);
}

TEST(operands_may_be_read_only) {
	static const int constant[MANY] = {1};
	EACH_FORM FOR(l, 2) {
		int n = l ? MANY / MAX_RANKS : 1, *in = blank(n);
		CALL(Exscan, Iexscan, constant, in, n, MPI_INT, MPI_SUM, WORLD);
		if (rank > 0) EQUAL(*in, rank);
		CALL(Reduce, Ireduce, constant, in, n, MPI_INT, MPI_SUM, 0, WORLD);
		if (rank == 0) EQUAL(*in, size);
		CALL(Reduce_scatter_block, Ireduce_scatter_block, constant, in, n, MPI_INT, MPI_SUM, WORLD);
		EQUAL(*in, rank ? 0 : size);
	}
}

TEST(an_operation_that_commutes) {
	int commutes;
	MPI_Op_create(add_ints, 1, &op);
	MPI_Op_commutative(op, &commutes);
	CHECK(commutes);
	EACH_FORM {
		int v[3] = {1, 2, rank};
		MPI_Datatype absolute;
		MPI_Type_create_hindexed_block(1, 3, AINTS((MPI_Aint)v), MPI_INT, &absolute);
		MPI_Type_commit(&absolute);
		CALL(Allreduce, Iallreduce, MPI_IN_PLACE, v, 2, MPI_INT, op, WORLD);
		HOLDS(v, size, 2 * size, rank);
		CALL(Allreduce, Iallreduce, MPI_IN_PLACE, MPI_BOTTOM, 1, absolute, op, WORLD);
		HOLDS(v, size * size, 2 * size * size, size * (size - 1) / 2);
		MPI_Type_free(&absolute);
	}
	MPI_Op_free(&op);
	MPI_Op_create(add_ints, 0, &op);
	MPI_Op_commutative(op, &commutes);
	CHECK(!commutes);
	MPI_Op_free(&op);
}
