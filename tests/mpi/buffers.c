/* Buffered sends on communicators, flushes, paired nonblocking transfers, and looking at requests.
 */
#include "check.h"

/* Too long to leave before it is received. */
enum { length = 1 << 20 };
static int out[length], in[length];

static void flushes(void) {
  const int size = sizeof out + MPI_BSEND_OVERHEAD;
  void *room = malloc(size), *address = NULL;
  int flag = 0, detached = 0;
  MPI_Comm comm;
  MPI_Request flush[2];
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Comm_attach_buffer(comm, room, size);
  out[length - 1] = 7;
  MPI_Bsend(out, length, MPI_INT, 0, 0, comm);
  out[length - 1] = 8;
  CHECK_ERROR(MPI_Bsend(out, length, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Bsend(out, 1, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);

  MPI_Comm_iflush_buffer(comm, &flush[0]);
  MPI_Comm_iflush_buffer(comm, &flush[1]);
  MPI_Test(&flush[1], &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);
  MPI_Recv(in, length, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  MPI_Waitall(2, flush, MPI_STATUSES_IGNORE);
  CHECK_EQ(in[length - 1], 7);
  MPI_Comm_flush_buffer(comm);
  MPI_Comm_detach_buffer(comm, &address, &detached);
  CHECK(address == room && detached == size);
  MPI_Comm_free(&comm);
  free(room);
}

static void a_message_outlives_its_communicator(void) {
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (world_rank == 0) {
    MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0);
    out[5] = 55;
    MPI_Bsend(out, length, MPI_INT, 1, 0, comm);
    MPI_Comm_free(&comm);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank == 1) {
    MPI_Recv(in, length, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    CHECK_EQ(in[5], 55);
  }
  if (world_rank != 0) MPI_Comm_free(&comm);
}

static void paired_transfers(void) {
  const int next = (world_rank + 1) % world_size,
            before = (world_rank + world_size - 1) % world_size;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  int small = world_rank, source = -1, tag = -1, count = 0;
  out[length - 1] = world_rank;
  MPI_Isendrecv(out, length, MPI_INT, next, 3, in, length, MPI_INT, MPI_ANY_SOURCE, 3,
                MPI_COMM_WORLD, &requests[0]);
  MPI_Isendrecv_replace(&small, 1, MPI_INT, before, 4, next, 4, MPI_COMM_WORLD, &requests[1]);
  MPI_Waitall(2, requests, statuses);
  CHECK(in[length - 1] == before && small == next);
  MPI_Status_get_source(&statuses[0], &source);
  MPI_Status_get_tag(&statuses[1], &tag);
  MPI_Get_count(&statuses[0], MPI_INT, &count);
  CHECK(source == before && tag == 4 && count == length);

  MPI_Isendrecv(out, 1, MPI_INT, MPI_PROC_NULL, 0, in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                &requests[0]);
  MPI_Wait(&requests[0], &statuses[0]);
  CHECK_EQ(statuses[0].MPI_SOURCE, MPI_PROC_NULL);
}

/* One half might be withdrawn and the other not. Nor can a collective be taken back. */
static void only_single_transfers_are_cancelled(void) {
  MPI_Request request;
  MPI_Isendrecv(out, 1, MPI_INT, 0, 5, in, 1, MPI_INT, 0, 6, MPI_COMM_SELF, &request);
  CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST);
  MPI_Sendrecv(&(int){9}, 1, MPI_INT, 0, 6, &in[1], 1, MPI_INT, 0, 5, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(in[0], 9);
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST);
  CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
}

/* The buffer holds one message, so each cancellation must give its room back. */
static void cancelled_buffered_sends(void) {
  const int next = (world_rank + 1) % world_size;
  int size = sizeof out + MPI_BSEND_OVERHEAD, flag = 0;
  void* room = malloc(size);
  MPI_Request requests[2];
  MPI_Status status;
  MPI_Buffer_attach(room, size);
  MPI_Bsend_init(out, length, MPI_INT, next, 7, MPI_COMM_WORLD, &requests[1]);
  for (int i = 0; i < 3; ++i) {
    CHECK_ERROR(i == 0 ? MPI_Ibsend(out, length, MPI_INT, next, 7, MPI_COMM_WORLD, &requests[0])
                       : MPI_Start(&requests[1]),
                MPI_SUCCESS);
    MPI_Cancel(&requests[i != 0]);
    MPI_Wait(&requests[i != 0], &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
  }
  MPI_Request_free(&requests[1]);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Iprobe(MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
  CHECK(!flag);

  MPI_Ibsend(out, length, MPI_INT, 0, 7, MPI_COMM_SELF, &requests[0]);
  MPI_Recv(in, length, MPI_INT, 0, 7, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], &status);
  MPI_Test_cancelled(&status, &flag);
  CHECK(!flag);
  CHECK_ERROR(MPI_Buffer_detach(&room, &size), MPI_SUCCESS);
  free(room);
}

static void looking_leaves_requests_alone(void) {
  MPI_Request requests[3] = {MPI_REQUEST_NULL};
  MPI_Status statuses[3];
  int flag = 1, index = 0, count = 0, indices[3];
  MPI_Irecv(&in[0], 1, MPI_INT, 0, 1, MPI_COMM_SELF, &requests[1]);
  MPI_Irecv(&in[1], 1, MPI_INT, 0, 2, MPI_COMM_SELF, &requests[2]);
  MPI_Request_get_status_any(3, requests, &index, &flag, statuses);
  CHECK(!flag && index == MPI_UNDEFINED);
  MPI_Send(out, 1, MPI_INT, 0, 2, MPI_COMM_SELF);
  while (!flag) MPI_Request_get_status_any(3, requests, &index, &flag, statuses);
  CHECK(index == 2 && statuses[0].MPI_TAG == 2);
  MPI_Request_get_status_some(3, requests, &count, indices, statuses);
  CHECK(count == 1 && indices[0] == 2);
  MPI_Request_get_status_all(3, requests, &flag, statuses);
  CHECK(!flag);
  MPI_Send(out, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
  while (!flag) MPI_Request_get_status_all(3, requests, &flag, statuses);
  CHECK(statuses[1].MPI_TAG == 1 && requests[1] != MPI_REQUEST_NULL &&
        requests[2] != MPI_REQUEST_NULL);
  CHECK_ERROR(MPI_Waitall(3, requests, statuses), MPI_SUCCESS);
}

int main(void) {
  test_begin();
  test_return_errors();
  flushes();
  a_message_outlives_its_communicator();
  paired_transfers();
  only_single_transfers_are_cancelled();
  cancelled_buffered_sends();
  looking_leaves_requests_alone();
  return test_end();
}
