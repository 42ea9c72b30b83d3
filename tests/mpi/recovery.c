/* The job loses its last rank, and goes on with the MPIX_Comm_ functions. */
#include <mpi-ext.h>
#include <signal.h>

#include "check.h"

static void check_only_member(MPI_Group group, int rank) {
  MPI_Group world;
  int size = 0, found = -1;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_size(group, &size);
  MPI_Group_translate_ranks(group, 1, (int[]){0}, world, &found);
  CHECK(size == 1 && found == rank);
  MPI_Group_free(&group);
  MPI_Group_free(&world);
}

int main(int argc, char** argv) {
  test_begin();
  test_return_errors();
  const int victim = world_size - 1, next = (world_rank + 1) % victim;
  MPI_Comm comm, survivors;
  MPI_Request wildcard, requests[2];
  MPI_Status statuses[2];
  MPI_Group failed;
  int value = 0, unused[2], flag = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &wildcard);
  MPIX_Comm_agree(comm, &flag);
  if (world_rank == victim && argc > 1 && strcmp(argv[1], "abort") == 0)
    MPI_Abort(MPI_COMM_SELF, 3);
  if (world_rank == victim) raise(SIGKILL);

  /* The live peer never sends. */
  MPI_Irecv(&unused[0], 1, MPI_INT, next, 2, comm, &requests[0]);
  MPI_Irecv(&unused[1], 1, MPI_INT, victim, 2, comm, &requests[1]);
  CHECK_ERROR(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
  CHECK(statuses[0].MPI_ERROR == MPI_ERR_PENDING && statuses[1].MPI_ERROR == MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(MPI_Barrier(comm), MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
  CHECK(wildcard != MPI_REQUEST_NULL);
  MPI_Irecv(&unused[1], 1, MPI_INT, MPI_ANY_SOURCE, 3, comm, &requests[1]);
  CHECK_ERROR(MPI_Waitany(2, requests, &flag, statuses), MPIX_ERR_PROC_FAILED_PENDING);
  CHECK_EQ(flag, 1);
  CHECK_ERROR(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
  CHECK_EQ(statuses[0].MPI_ERROR, MPI_ERR_PENDING);
  CHECK_EQ(statuses[1].MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING);
  MPI_Cancel(&requests[1]);
  CHECK_ERROR(MPI_Wait(&requests[1], statuses), MPI_SUCCESS);
  MPI_Test_cancelled(statuses, &flag);
  CHECK(flag);

  flag = ~(1 << world_rank);
  CHECK_ERROR(MPIX_Comm_agree(comm, &flag), MPIX_ERR_PROC_FAILED);
  CHECK_EQ(flag, ~((1 << victim) - 1));
  MPIX_Comm_get_failed(comm, &failed);
  check_only_member(failed, victim);
  MPIX_Comm_failure_get_acked(comm, &failed);
  CHECK(failed == MPI_GROUP_EMPTY);
  MPIX_Comm_failure_ack(comm);
  MPIX_Comm_failure_get_acked(comm, &failed);
  check_only_member(failed, victim);
  MPIX_Comm_ack_failed(comm, 0, &flag);
  CHECK_EQ(flag, 1);

  /* The interrupted receive has kept its place before a later one. */
  MPI_Irecv(&unused[1], 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[1]);
  MPI_Send(&(int){42}, 1, MPI_INT, next, 1, comm);
  MPI_Send(&(int){43}, 1, MPI_INT, next, 1, comm);
  CHECK_ERROR(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK_EQ(unused[1], 43);
  CHECK_ERROR(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK_EQ(value, 42);
  flag = 6;
  MPIX_Comm_iagree(comm, &flag, &requests[1]);
  CHECK_ERROR(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK_EQ(flag, 6);

  if (world_rank == 0) MPIX_Comm_revoke(comm);
  CHECK_ERROR(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
  MPIX_Comm_is_revoked(comm, &flag);
  CHECK(flag);
  CHECK_ERROR(MPI_Iprobe(next, 0, comm, &flag, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
  CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm), MPIX_ERR_REVOKED);
  CHECK_ERROR(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm, statuses), MPIX_ERR_REVOKED);
  CHECK_ERROR(MPIX_Comm_shrink(comm, &survivors), MPI_SUCCESS);
  MPI_Comm_free(&survivors);
  MPIX_Comm_ishrink(comm, &survivors, &requests[0]);
  CHECK_ERROR(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK_ERROR(MPI_Allreduce(&(int){1}, &value, 1, MPI_INT, MPI_SUM, survivors), MPI_SUCCESS);
  CHECK_EQ(value, victim);
  MPI_Comm_free(&survivors);
  MPI_Comm_free(&comm);
  return test_end();
}
