/* No early completion: one side stops dead the moment its call says that a message is complete,
 * and is continued only when the other side has finished too. */
#include "freeze.h"

enum { forms = 5, longest = 500000 };
static int values[longest];

static void poll_until_done(MPI_Request* request) {
  for (int done = 0; !done;) MPI_Test(request, &done, MPI_STATUS_IGNORE);
}

static void send_as(int form, int count) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (form == 0) MPI_Send(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (form == 1) MPI_Ssend(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (form == 2) MPI_Isend(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  if (form == 3) MPI_Issend(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  if (form == 4) {
    MPI_Send_init(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
  }
  if (form == 2) poll_until_done(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (form == 4) MPI_Request_free(&request);
}

static void receive_as(int form, int count) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Message message = MPI_MESSAGE_NULL;
  if (form == 0) MPI_Recv(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (form == 1) MPI_Irecv(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  if (form == 2 || form == 3) MPI_Mprobe(0, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  if (form == 2) MPI_Mrecv(values, count, MPI_INT, &message, MPI_STATUS_IGNORE);
  if (form == 3) MPI_Imrecv(values, count, MPI_INT, &message, &request);
  if (form == 4) {
    MPI_Recv_init(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
  }
  if (form == 1) poll_until_done(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (form == 4) MPI_Request_free(&request);
}

int main(void) {
  const int pid = getpid();
  int pids[2];
  test_begin();
  CHECK_EQ(world_size, 2);
  MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
  for (int round = 0; round < 4 * forms * forms; ++round) {
    const int count = round & 2 ? longest : 1;
    values[count - 1] = world_rank == 0 ? round : -1;
    if (world_rank == 0) send_as(round / 4 % forms, count);
    if (world_rank == 1) receive_as(round / 4 / forms, count);
    freeze_or_thaw(round & 1, pids);
    CHECK_EQ(values[count - 1], round);
  }
  return test_end();
}
