/* Programs with one reason to be slow: `planted NAME`. Each rank prints how long it was in the call
   that is marked, by its own clock. Work is a sleep, so that the ranks need no cores. */
#define _GNU_SOURCE

#include <signal.h>
#include <unistd.h>

#include "check.h"
#include "scenario.h"

#define WORLD MPI_COMM_WORLD

static int value;
static double in_call;

#define TIMED(call) (in_call -= MPI_Wtime(), (call), in_call += MPI_Wtime())

static void work(int milliseconds) { usleep(1000 * milliseconds); }

static void late_rank(void) {
  for (int step = 0; step < 4; ++step) {
    work(world_rank == 2 ? 200 : 50);
    TIMED(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, WORLD)); /* [late_rank] */
  }
}

/* The others wait for their neighbours, and only those wait for the last rank. */
static void late_in_a_chain(void) {
  const int next = world_rank + 1 < world_size ? world_rank + 1 : MPI_PROC_NULL;
  for (int step = 0; step < 4; ++step) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, next, 0, WORLD, &request);
    work(next == MPI_PROC_NULL ? 200 : 50);
    TIMED(MPI_Wait(&request, MPI_STATUS_IGNORE)); /* [late_in_a_chain] */
    if (world_rank != 0) MPI_Send(&step, 1, MPI_INT, world_rank - 1, 0, WORLD);
  }
}

static void late_for_tests(void) {
  MPI_Request request;
  work(world_rank == 1 ? 600 : 100);
  MPI_Ibarrier(WORLD, &request);
  for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* [late_for_tests] */
}

static void late_for_naps(void) {
  int found = world_rank == 1;
  work(world_rank == 1 ? 600 : 100);
  for (; !found; usleep(1000)) {
    MPI_Iprobe(1, 0, WORLD, &found, MPI_STATUS_IGNORE); /* [late_for_naps] */
  }
  if (world_rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
  if (world_rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

static void serial_section(void) {
  for (int step = 0; step < 2; ++step) {
    work(40);
    MPI_Barrier(WORLD); /* [before serial] */
    if (world_rank == 0) work(400);
    TIMED(MPI_Bcast(&value, 1, MPI_INT, 0, WORLD)); /* [serial_section] */
  }
}

static void each_by_itself(void) {
  static char in[1 << 24], out[sizeof in];
  work(world_rank == 1 ? 100 : 0);
  MPI_Allreduce(in, out, sizeof in, MPI_BYTE, MPI_BOR, MPI_COMM_SELF);
}

static void flood(void) {
  for (int i = 0; i < 200000; ++i) {
    if (world_rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD); /* [flood] */
    if (world_rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
  }
}

static void every_kind(void) {
  static char buffer[3000];
  const int other = 1 - world_rank;
  MPI_Request requests[2];
  MPI_Win window;
  MPI_Send_init(buffer, 100, MPI_BYTE, other, 0, WORLD, &requests[0]);
  MPI_Recv_init(buffer + 100, 100, MPI_BYTE, other, 0, WORLD, &requests[1]);
  for (int i = 0; i < 3; ++i) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
  MPI_Send(buffer, 7, MPI_BYTE, MPI_PROC_NULL, 0, WORLD);
  MPI_Win_create(buffer, 1000, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  if (world_rank == 0) MPI_Put(buffer + 1000, 250, MPI_INT, 1, 0, 250, MPI_INT, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

/* A PMPI tool, whose line is not the program's. */
int MPI_Scan(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  return PMPI_Scan(in, out, count, type, op, comm);
}
static void through_a_tool(void) {
  MPI_Scan(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD); /* [through_a_tool] */
}

static void deadlock(void) {
  MPI_Recv(&value, 1, MPI_INT, 1 - world_rank, 0, WORLD, MPI_STATUS_IGNORE); /* [deadlock] */
}
static void aborts(void) {
  MPI_Barrier(WORLD);
  if (world_rank == 1) MPI_Abort(WORLD, 3);
  MPI_Barrier(WORLD);
}
static void exits(void) {
  MPI_Barrier(WORLD);
  if (world_rank == 1) exit(4);
  MPI_Barrier(WORLD);
}

static void (*earlier_handler)(int);
static void pass_on(int number) {
  if (earlier_handler != SIG_DFL && earlier_handler != SIG_IGN) earlier_handler(number);
}
static void survives_a_signal(void) {
  earlier_handler = signal(SIGTERM, pass_on);
  raise(SIGTERM);
  work(100);
}

static void endless(void) {
  MPI_Barrier(WORLD);
  printf("running %d\n", getpid());
  fflush(stdout);
  for (;;) late_rank();
}

static const struct scenario scenarios[] = {
    SCENARIO(late_rank),         SCENARIO(late_for_naps),   SCENARIO(exits),
    SCENARIO(survives_a_signal), SCENARIO(late_in_a_chain), SCENARIO(late_for_tests),
    SCENARIO(serial_section),    SCENARIO(flood),           SCENARIO(every_kind),
    SCENARIO(through_a_tool),    SCENARIO(deadlock),        SCENARIO(aborts),
    SCENARIO(endless),           SCENARIO(each_by_itself),
};

int main(int argc, char** argv) {
  const struct scenario* chosen =
      chosen_scenario(scenarios, sizeof scenarios / sizeof scenarios[0], argc, argv);
  test_begin();
  chosen->run();
  printf("clock %f\n", in_call);
  fflush(stdout);
  return test_end();
}
