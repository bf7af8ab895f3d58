/* A collective has four forms: blocking or not, with ints for counts or with the _c form's wide ones. */
enum { NONBLOCKING = 1, WIDE = 2, FORMS = 4 };

static int form;

#define EACH_FORM for (form = 0; form < FORMS; form++)

/* CALL makes the current form of a collective, and completes it. */
#define CALL(blocking, nonblocking, ...) \
	do { \
		MPI_Request request = MPI_REQUEST_NULL; \
		if (form == 0) MPI_##blocking(__VA_ARGS__); \
		if (form == WIDE) MPI_##blocking##_c(__VA_ARGS__); \
		if (form == NONBLOCKING) MPI_##nonblocking(__VA_ARGS__, &request); \
		if (form == (NONBLOCKING | WIDE)) MPI_##nonblocking##_c(__VA_ARGS__, &request); \
		MPI_Wait(&request, MPI_STATUS_IGNORE); \
	} while (0)

/* list gives a count or a displacement for each rank, in the width of the current form. */
static const void *list(const int *values) {
	if (!(form & WIDE)) return values;
	MPI_Count *wide = scratch(MAX_RANKS * sizeof *wide);
	FOR(i, MAX_RANKS) wide[i] = values[i];
	return wide;
}
