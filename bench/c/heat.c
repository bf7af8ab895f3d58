/* The twin of ../heat, which describes the arguments and output: change both or neither. */
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const double cold = 20;
static const struct { int x, y, radius; double degrees; } heaters[] = {{30, 30, 9, 100}, {72, 45, 6, 85}, {42, 74, 7, 70}};
enum { HEATERS = sizeof heaters / sizeof *heaters };

struct area { int top, left, rows, cols; };

static MPI_Comm grid;
static int n, rank, size, dims[2], width, heated_count;
static struct area mine;
static double *now, *before;
static struct { int at; double degrees; } *heated;

static double clock_ns(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1e9 + t.tv_nsec;
}

static void *allocate(size_t count, size_t each) {
  void *p = calloc(count, each);
  if (p) return p;
  fprintf(stderr, "heat: out of memory\n");
  MPI_Abort(MPI_COMM_WORLD, 2);
  return NULL;
}

/* Where part i of n starts, as in mpi.Block: the longer parts come first. */
static int first_of(int parts, int i) { return i * (n / parts) + (i < n % parts ? i : n % parts); }

static struct area area_of(int who) {
  int at[2];
  MPI_Cart_coords(grid, who, 2, at);
  int top = first_of(dims[0], at[0]), left = first_of(dims[1], at[1]);
  return (struct area){top, left, first_of(dims[0], at[0] + 1) - top, first_of(dims[1], at[1] + 1) - left};
}

static MPI_Datatype strided(int count, int block, int stride) {
  MPI_Datatype type;
  MPI_Type_vector(count, block, stride, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  return type;
}

static void new_tile(void) {
  mine = area_of(rank);
  width = mine.cols + 2;
  int cells = (mine.rows + 2) * width;
  now = allocate(cells, sizeof *now);
  before = allocate(cells, sizeof *before);
  heated = allocate(HEATERS * cells, sizeof *heated);
  for (int i = 0; i < cells; i++) now[i] = before[i] = cold;
  for (int h = 0; h < HEATERS; h++)
    for (int y = 0; y < mine.rows; y++)
      for (int x = 0; x < mine.cols; x++) {
        int dx = mine.left + x - heaters[h].x * n / 100, dy = mine.top + y - heaters[h].y * n / 100;
        int r = heaters[h].radius * n / 100;
        if (dx * dx + dy * dy > r * r) continue;
        heated[heated_count].at = (y + 1) * width + x + 1;
        heated[heated_count++].degrees = heaters[h].degrees;
      }
}

static void step(void) {
  double *old = now;
  now = before, before = old;
  for (int y = 1; y <= mine.rows; y++) {
    const double *row = before + y * width, *above = row - width, *below = row + width;
    double *next = now + y * width;
    for (int x = 1; x <= mine.cols; x++) next[x] = 0.2 * (above[x] + row[x - 1] + row[x] + row[x + 1] + below[x]);
  }
  for (int i = 0; i < heated_count; i++) now[heated[i].at] = heated[i].degrees;
}

static double change(void) {
  double most = 0;
  for (int y = 1; y <= mine.rows; y++)
    for (int at = y * width + 1; at <= y * width + mine.cols; at++) {
      double moved = now[at] > before[at] ? now[at] - before[at] : before[at] - now[at];
      if (moved > most) most = moved;
    }
  return most;
}

/* Persistent requests stand for a Halo, since MPI_Neighbor_alltoallw_init needs MPI 4. */
struct halo { int count; MPI_Request requests[8]; };

static void trade(struct halo *h, int with, double *border, double *nearest, int count, MPI_Datatype type) {
  if (with == MPI_PROC_NULL) return;
  MPI_Recv_init(border, count, type, with, 0, grid, &h->requests[h->count++]);
  MPI_Send_init(nearest, count, type, with, 0, grid, &h->requests[h->count++]);
}

static struct halo halo_of(double *cells, MPI_Datatype column) {
  struct halo h = {0};
  int up, down, left, right;
  MPI_Cart_shift(grid, 0, 1, &up, &down);
  MPI_Cart_shift(grid, 1, 1, &left, &right);
  double *first = cells + width + 1, *last_row = first + (mine.rows - 1) * width, *last_column = first + mine.cols - 1;
  trade(&h, up, first - width, first, mine.cols, MPI_DOUBLE);
  trade(&h, down, last_row + width, last_row, mine.cols, MPI_DOUBLE);
  trade(&h, left, first - 1, first, 1, column);
  trade(&h, right, last_column + 1, last_column, 1, column);
  return h;
}

static void solve(int steps) {
  MPI_Datatype column = strided(mine.rows, 1, width);
  struct halo halos[2] = {halo_of(before, column), halo_of(now, column)};
  MPI_Status statuses[8];
  MPI_Barrier(grid);
  double talking = 0, sum, start = clock_ns();
  for (int i = 1; i <= steps; i++) {
    struct halo *h = &halos[i % 2];
    talking -= clock_ns();
    MPI_Startall(h->count, h->requests);
    MPI_Waitall(h->count, h->requests, statuses);
    talking += clock_ns();
    step();
    if (i % (steps < 10 ? 1 : steps / 10) != 0) continue;
    double most = change(), residual;
    talking -= clock_ns();
    MPI_Allreduce(&most, &residual, 1, MPI_DOUBLE, MPI_MAX, grid);
    talking += clock_ns();
  }
  double total = clock_ns() - start;
  MPI_Allreduce(&talking, &sum, 1, MPI_DOUBLE, MPI_SUM, grid);
  if (rank == 0) printf("ns 0 %.0f 0 0\nns 1 %.0f 0 0\n", total, sum / size);
  for (struct halo *h = halos; h < halos + 2; h++)
    for (int i = 0; i < h->count; i++) MPI_Request_free(&h->requests[i]);
  MPI_Type_free(&column);
}

static void print_digest(void) {
  MPI_Request sent;
  MPI_Datatype inside = strided(mine.rows, mine.cols, width);
  MPI_Isend(now + width + 1, 1, inside, 0, 1, grid, &sent);
  if (rank == 0) {
    double *field = allocate(n * n, sizeof *field);
    for (int from = 0; from < size; from++) {
      struct area a = area_of(from);
      MPI_Datatype place = strided(a.rows, a.cols, n);
      MPI_Recv(field + a.top * n + a.left, 1, place, from, 1, grid, MPI_STATUS_IGNORE);
      MPI_Type_free(&place);
    }
    uint64_t digest = 0xcbf29ce484222325, bits;
    for (int i = 0; i < n * n; i++) {
      memcpy(&bits, &field[i], sizeof bits);
      digest = (digest ^ bits) * 0x100000001b3;
    }
    printf("field %dx%d %016" PRIx64 "\n", dims[0], dims[1], digest);
    free(field);
  }
  MPI_Wait(&sent, MPI_STATUS_IGNORE);
  MPI_Type_free(&inside);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (argc != 3 || (n = atoi(argv[1])) < size) {
    fprintf(stderr, "usage: heat SIZE STEPS, with SIZE at least the number of ranks\n");
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Dims_create(size, 2, dims);
  MPI_Cart_create(MPI_COMM_WORLD, 2, dims, (int[]){0, 0}, 0, &grid);
  MPI_Comm_rank(grid, &rank);
  new_tile();
  solve(atoi(argv[2]));
  print_digest();
  MPI_Comm_free(&grid);
  MPI_Finalize();
  return 0;
}
