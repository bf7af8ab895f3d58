/* What the C programs share. A program is a list of TESTs, which every rank runs in order:
 * all of them, or those named on the command line. Rank 0 prints "passed" if it met no failure,
 * and a rank that met one exits with 1.
 *
 * Calls are not checked one by one, because the default error handler ends the job. */
#include <mpi.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define FOR(i, n) for (int i = 0; i < (n); i++)
#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((MPI_Count[]){__VA_ARGS__})
#define TYPES(...) ((MPI_Datatype[]){__VA_ARGS__})

enum {
	MAX_RANKS = 4,
	MANY = 70001,     /* ints: too many for one piece of a message, and no multiple of anything */
	UNTOUCHED = -7,   /* fills memory that no call may write */
	MAX_REPORTS = 20, /* failures printed by a rank */
};

static int rank, size;
static int left, right; /* the neighbours in a ring, which on one rank are the rank itself */
static atomic_int failures;
static char trying[200]; /* printed with a failure, to tell the rounds of a loop apart */

#define TRYING(...) snprintf(trying, sizeof trying, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, "not true: %s", #condition))
#define EQUAL(got, want) equal(__FILE__, __LINE__, #got, (long long)(got), (long long)(want))
#define FAILS(class, call) equal(__FILE__, __LINE__, "the class of " #call, class_of(call), class)
#define SAME_INTS(got, want, n) same_ints(__FILE__, __LINE__, #got, got, want, n)
#define HOLDS(got, ...) SAME_INTS(got, INTS(__VA_ARGS__), LENGTH(INTS(__VA_ARGS__)))

static void fail(const char *file, int line, const char *format, ...) {
	if (failures++ >= MAX_REPORTS) return;
	char text[500];
	va_list args;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	fprintf(stderr, "%s:%d: rank %d of %d, in %s: %s\n", file, line, rank, size, trying, text);
}

static void equal(const char *file, int line, const char *name, long long got, long long want) {
	if (got != want) fail(file, line, "%s is %lld, want %lld", name, got, want);
}

static void same_ints(const char *file, int line, const char *name, const int *got, const int *want, int n) {
	FOR(i, n) if (got[i] != want[i]) {
		fail(file, line, "%s[%d] is %d, want %d", name, i, got[i], want[i]);
		return;
	}
}

static int class_of(int code) {
	int class = -1;
	MPI_Error_class(code, &class);
	return class;
}

static int count_of(const MPI_Status *status, MPI_Datatype type) {
	int count = -1;
	MPI_Get_count(status, type, &count);
	return count;
}

static int rank_in(MPI_Comm comm) {
	int r = -1;
	MPI_Comm_rank(comm, &r);
	return r;
}

static int size_of(MPI_Comm comm) {
	int n = -1;
	MPI_Comm_size(comm, &n);
	return n;
}

static int compared(MPI_Comm a, MPI_Comm b) {
	int result = -1;
	MPI_Comm_compare(a, b, &result);
	return result;
}

static MPI_Datatype committed(MPI_Datatype type) {
	MPI_Type_commit(&type);
	return type;
}

/* returning gives a copy of the world whose errors are returned. */
static MPI_Comm returning(void) {
	MPI_Comm comm;
	MPI_Comm_dup(WORLD, &comm);
	MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
	return comm;
}

/* scratch gives memory that lasts until the end of the test. Only the main thread may call it. */
static void *blocks[1 << 14];
static int block_count;

static void *scratch(size_t bytes) {
	if (block_count == LENGTH(blocks)) abort();
	return blocks[block_count++] = calloc(bytes + 1, 1);
}

/* blank gives n ints, and one beyond them, that are UNTOUCHED. */
static int *blank(int n) {
	int *v = scratch((n + 1) * sizeof *v);
	FOR(i, n + 1) v[i] = UNTOUCHED;
	return v;
}

static int item(int seed, int i) { return seed * 1000000 + i; }

/* series gives item(seed, 0) up to item(seed, n - 1), and then one UNTOUCHED. */
static int *series(int seed, int n) {
	int *v = blank(n);
	FOR(i, n) v[i] = item(seed, i);
	return v;
}

static struct { const char *name; void (*run)(void); } tests[64];
static int test_count;

#define TEST(test) \
	static void test(void); \
	__attribute__((constructor)) static void add_##test(void) { \
		tests[test_count].name = #test; \
		tests[test_count++].run = test; \
	} \
	static void test(void)

static void take_place(void) {
	rank = rank_in(WORLD), size = size_of(WORLD);
	left = (rank + size - 1) % size, right = (rank + 1) % size;
	if (size > MAX_RANKS) abort();
}

/* run_tests comes between MPI_Init and MPI_Finalize. */
static void run_tests(int argc, char **argv) {
	take_place();
	int ran = 0;
	FOR(i, test_count) {
		int wanted = argc == 1;
		FOR(j, argc - 1) wanted |= !strcmp(argv[j + 1], tests[i].name);
		if (!wanted) continue;
		TRYING("%s", tests[i].name);
		tests[i].run();
		ran++;
		MPI_Barrier(WORLD); /* so that no wildcard matches the next test's messages */
		while (block_count) free(blocks[--block_count]);
	}
	TRYING("main");
	EQUAL(ran, argc == 1 ? test_count : argc - 1);
}

/* verdict is what main returns. */
static int verdict(void) {
	if (rank == 0 && !failures) puts("passed");
	return failures != 0;
}

#ifndef OWN_MAIN
int main(int argc, char **argv) {
	MPI_Init(&argc, &argv);
	run_tests(argc, argv);
	MPI_Finalize();
	return verdict();
}
#endif
