/* What the progress thread does for a rank that computes is what that rank would have done. */
#define _GNU_SOURCE
#include <fenv.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

/* Rank 1 stays away until rank 0 has its result, which needs rank 1's progress thread. */
static void stay_away_until_rank_0_is_done(MPI_Request* request, const volatile int* sign) {
  if (world_rank == 0) {
    const int done = 1;
    MPI_Wait(request, MPI_STATUS_IGNORE);
    MPI_Send(&done, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
  }
  while (world_rank == 1 && *sign == 0) usleep(1000);
}

static double sum_in_mode(int rounding) {
  const double own = world_rank == 0 ? 1.0 : 0x1p-80;
  double sum = 0;
  int sign = 0;
  MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  if (world_rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  fesetround(rounding);
  MPI_Iallreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
  fesetround(FE_TONEAREST);
  if (world_rank == 1) {
    MPI_Irecv(&sign, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  }
  stay_away_until_rank_0_is_done(&requests[0], &sign);
  MPI_Status statuses[2];
  MPI_Waitall(2, requests, statuses);
  CHECK_EQ(fegetround(), FE_TONEAREST);
  return sum;
}

static int* guarded_page;
static volatile sig_atomic_t faults;

/* A write barrier, as in incremental collectors and checkpointers. */
static void unprotect(int signal) {
  (void)signal;
  ++faults;
  mprotect(guarded_page, sizeof(int), PROT_READ | PROT_WRITE); /* NOLINT(bugprone-signal-handler) */
}

static void a_fault_reaches_the_programs_handler(void) {
  const int value = 42;
  if (world_rank == 0) {
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(&value, 1, MPI_INT, 1, 2, MPI_COMM_WORLD);
    return;
  }
  MPI_Request request;
  guarded_page = mmap(NULL, sizeof(int), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, unprotect);
  MPI_Irecv(guarded_page, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, &request);
  MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
  while (faults == 0) usleep(1000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(*guarded_page, value);
}

int main(void) {
  test_begin();
  /* Often enough to go by messages first, and then in shared memory. */
  for (int i = 0; i != 6; ++i) {
    CHECK(sum_in_mode(FE_UPWARD) == 1 + 0x1p-52);
    CHECK(sum_in_mode(FE_TONEAREST) == 1);
  }
  a_fault_reaches_the_programs_handler();
  return test_end();
}
