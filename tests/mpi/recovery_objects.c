/* What a death or a revocation does to persistent collectives, buffered sends and windows. */
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"

static void revocation_ends_a_persistent_collective(int early) {
  MPI_Comm comm;
  MPI_Request sum;
  int flag = 0, total = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Allreduce_init(&world_rank, &total, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &sum);
  if (!early) {
    MPI_Start(&sum);
    CHECK_ERROR(MPI_Wait(&sum, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPIX_Comm_agree(comm, &flag);
  }
  if (world_rank == 0) {
    MPIX_Comm_revoke(comm);
  } else {
    MPI_Start(&sum);
    CHECK_ERROR(MPI_Wait(&sum, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
  }
  MPIX_Comm_agree(comm, &flag);
  MPI_Request_free(&sum);
  MPI_Comm_free(&comm);
}

static void revocation_ends_a_nonblocking_collective(void) {
  MPI_Comm comm;
  MPI_Request request;
  int flag = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (world_rank != 0) MPI_Ibarrier(comm, &request);
  MPIX_Comm_agree(comm, &flag);
  if (world_rank == 0) MPIX_Comm_revoke(comm);
  if (world_rank != 0) CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
  MPI_Comm_free(&comm);
}

static void lost_buffered_send_touches_no_other(int victim) {
  MPI_Comm survivors;
  void* buffer = NULL;
  int size = 0, got = -1;
  MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  CHECK_ERROR(MPI_Bsend(&world_rank, 1, MPI_INT, victim, 0, MPI_COMM_WORLD), MPI_SUCCESS);
  CHECK_ERROR(MPI_Bsend(&world_rank, 1, MPI_INT, (world_rank + 1) % victim, 0, survivors),
              MPI_SUCCESS);
  MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, survivors, MPI_STATUS_IGNORE);
  CHECK_EQ(got, (world_rank + victim - 1) % victim);
  CHECK_ERROR(MPI_Buffer_detach(&buffer, &size), MPI_SUCCESS);
  MPI_Comm_free(&survivors);
}

int main(void) {
  test_begin();
  test_return_errors();
  revocation_ends_a_persistent_collective(0);
  revocation_ends_a_persistent_collective(1);
  revocation_ends_a_nonblocking_collective();

  const int victim = world_size - 1;
  MPI_Comm comm;
  MPI_Win window;
  int *memory = NULL, flag = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Win_allocate(sizeof *memory, 1, MPI_INFO_NULL, comm, &memory, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPIX_Comm_agree(comm, &flag);
  if (world_rank == victim) raise(SIGKILL);

  CHECK_ERROR(MPI_Win_free(&window), MPIX_ERR_PROC_FAILED);
  CHECK(window == MPI_WIN_NULL);
  CHECK_ERROR(MPI_Comm_disconnect(&comm), MPIX_ERR_PROC_FAILED);
  CHECK(comm == MPI_COMM_NULL);
  lost_buffered_send_touches_no_other(victim);
  return test_end();
}
