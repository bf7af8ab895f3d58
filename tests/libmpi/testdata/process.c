/* What a C program may do to its process, although a Go runtime lives there. Each test calls MPI_Init itself, so one runs at a time. */
#define _GNU_SOURCE
#define OWN_MAIN
#include <dirent.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static void init(void) {
	MPI_Init(NULL, NULL);
	take_place();
}

static void pass_around(int n) {
	static int v[MANY];
	FOR(i, n) v[i] = item(rank, i);
	MPI_Sendrecv_replace(v, n, MPI_INT, right, 0, left, 0, WORLD, MPI_STATUS_IGNORE);
	int wrong = 0;
	FOR(i, n) wrong += v[i] != item(left, i);
	EQUAL(wrong, 0);
}

TEST(fork_before_init) {
	int flag, status, threads = 0;
	MPI_Initialized(&flag);
	DIR *tasks = opendir("/proc/self/task");
	for (struct dirent *entry; (entry = readdir(tasks));) threads += entry->d_name[0] != '.';
	closedir(tasks);
	EQUAL(threads, 1);
	if (fork() != 0) {
		wait(&status);
		exit(status != 0);
	}
	init();
	pass_around(MANY);
}

/* A signal for the process goes to any thread that does not block it, so none of Go's may be such a thread. */
TEST(sigwait_gets_its_signals) {
	int signals[] = {SIGUSR1, SIGALRM, SIGHUP, SIGINT, SIGTERM}, got;
	sigset_t set;
	sigemptyset(&set);
	FOR(i, LENGTH(signals)) sigaddset(&set, signals[i]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	init();
	FOR(i, LENGTH(signals)) {
		kill(getpid(), signals[i]);
		pass_around(MANY);
		sigwait(&set, &got);
		EQUAL(got, signals[i]);
	}
}

static atomic_int ticks;

/* tick needs more stack than a new goroutine has. */
static void tick(int signal) {
	volatile char frame[8192];
	FOR(i, LENGTH(frame)) frame[i] = -1;
	ticks++;
}

TEST(handler_without_an_alternate_stack) {
	struct sigaction action;
	class_of(MPI_ERR_ARG); /* this loads Go, which would itself add the flag to any handler that it found */
	signal(SIGALRM, tick);
	init();
	sigaction(SIGALRM, NULL, &action);
	CHECK(action.sa_handler == tick && action.sa_flags & SA_ONSTACK);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
	for (int fewest = 0; fewest < 100;) {
		pass_around(1000);
		MPI_Allreduce(&(int){ticks}, &fewest, 1, MPI_INT, MPI_MIN, WORLD);
	}
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

/* A wait in a Go rank moves its thread off a CPU that it shares with another rank. Here that would kill the process. */
TEST(threads_keep_their_cpus) {
	struct sock_filter no_moves[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_sched_setaffinity, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	cpu_set_t all, one;
	sched_getaffinity(0, sizeof all, &all);
	init();
	int cpu = sched_getcpu();
	MPI_Bcast(&cpu, 1, MPI_INT, 0, WORLD);
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	EQUAL(sched_setaffinity(0, sizeof one, &one), 0);
	MPI_Barrier(WORLD);
	EQUAL(sched_setaffinity(0, sizeof all, &all), 0);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(no_moves), no_moves}), 0);
	FOR(i, 1000) pass_around(1);
}

/* Rank 0 goes on to MPI_Finalize while its messages are still on their way. */
TEST(finalize_delivers_what_was_let_go) {
	static char attached[MAX_RANKS * (MANY * sizeof(int) + MPI_BSEND_OVERHEAD)];
	MPI_Request request;
	init();
	if (rank == 0) MPI_Buffer_attach(attached, sizeof attached);
	if (rank == 0) for (int r = 1; r < size; r++) {
		MPI_Isend(series(0, MANY), MANY, MPI_INT, r, 0, WORLD, &request);
		MPI_Request_free(&request);
		MPI_Bsend(series(1, MANY), MANY, MPI_INT, r, 1, WORLD);
	}
	MPI_Barrier(WORLD);
	if (rank != 0) FOR(tag, 2) {
		int *in = blank(MANY);
		MPI_Recv(in, MANY, MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE);
		SAME_INTS(in, series(tag, MANY), MANY);
	}
}

/* PETSc does this, which undoes Go's handler. A neighbour that has finalized first has closed its sockets. */
TEST(sigpipe_has_its_default_action) {
	init();
	signal(SIGPIPE, SIG_DFL);
	pass_around(1);
}

/* The rest end the job, and are judged by what it prints. */

TEST(setenv_before_init) {
	setenv("NEMPI_TRANSPORT", "pigeons", 1);
	init();
}

TEST(output_before_abort) {
	init();
	if (rank == 0) printf("last words"), MPI_Abort(WORLD, 7);
	MPI_Barrier(WORLD);
}

TEST(output_before_a_fatal_error) {
	init();
	if (rank == 0) printf("last words"), MPI_Send(NULL, 0, MPI_INT, 99, 0, WORLD);
	MPI_Barrier(WORLD);
}

TEST(added_error_class) {
	int class;
	init();
	MPI_Add_error_class(&class);
	MPI_Add_error_string(class, "the mesh is torn");
	MPI_Comm_call_errhandler(WORLD, class);
}

TEST(rank_before_init) { MPI_Comm_rank(WORLD, &rank); }
TEST(send_before_init) { MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD); }
TEST(finalize_before_init) {}
TEST(rank_after_finalize) { init(), MPI_Finalize(), MPI_Comm_rank(WORLD, &rank); }
TEST(barrier_after_finalize) { init(), MPI_Finalize(), MPI_Barrier(WORLD); }
TEST(init_after_finalize) { init(), MPI_Finalize(), init(); }
TEST(window) { init(), MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &(MPI_Win){0}); }
TEST(graph) { init(), PMPI_Graph_create(WORLD, 1, INTS(0), INTS(0), 0, &(MPI_Comm){0}); }

int main(int argc, char **argv) {
	FOR(i, test_count) if (argc == 2 && !strcmp(argv[1], tests[i].name)) {
		TRYING("%s", argv[1]);
		tests[i].run();
		MPI_Finalize();
		return verdict();
	}
	fputs("name one test\n", stderr);
	return 2;
}
