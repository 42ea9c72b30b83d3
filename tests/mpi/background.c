/* Sends, collectives and file writes that are still on their way when the call returns must go on
 * while the caller is away from MPI. Here it waits for a signal, which the other rank sends once it
 * has the data. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { buffered, freed, started, forms, count = 500000 };
static int values[count];
static char attached[sizeof values + MPI_BSEND_OVERHEAD];

static void send_and_stay_away(int form, const sigset_t* awaited) {
  MPI_Request request = MPI_REQUEST_NULL;
  int received_signal = 0;
  values[count - 1] = form;
  if (form == buffered) {
    MPI_Bsend(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Isend(values, count, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
  }
  if (form == freed) MPI_Request_free(&request);
  if (form == buffered) values[count - 1] = -1;
  MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
  CHECK_EQ(sigwait(awaited, &received_signal), 0);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void finish_while_rank_0_is_away(MPI_Request* request, int pid, const sigset_t* awaited) {
  int received_signal = 0;
  if (world_rank == 0) CHECK_EQ(sigwait(awaited, &received_signal), 0);
  MPI_Wait(request, MPI_STATUS_IGNORE);
  if (world_rank == 1) kill(pid, SIGUSR1);
}

/* Rank 1 joins only once rank 0 has left the call, so all of rank 0's combining is still to do. */
static void reduce_in_background(int pid, const sigset_t* awaited) {
  MPI_Request request;
  values[0] = values[count - 1] = world_rank + 1;
  if (world_rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  if (world_rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
  finish_while_rank_0_is_away(&request, pid, awaited);
  CHECK(values[0] == 3 && values[count - 1] == 3);
}

static void write_in_background(int pid, const sigset_t* awaited) {
  char name[64];
  MPI_File file;
  MPI_Request request = MPI_REQUEST_NULL;
  snprintf(name, sizeof name, "background-%d.data", pid);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  values[count - 1] = pid;
  if (world_rank == 0) MPI_File_iwrite_at(file, 0, values, count, MPI_INT, &request);
  for (int last = 0; world_rank == 1 && last != pid; usleep(1000)) {
    MPI_File_read_at(file, sizeof values - sizeof last, &last, 1, MPI_INT, MPI_STATUS_IGNORE);
  }
  finish_while_rank_0_is_away(&request, pid, awaited);
  MPI_File_close(&file);
}

int main(void) {
  int sender = getpid();
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, SIGUSR1);
  sigprocmask(SIG_BLOCK, &awaited, NULL);
  test_begin();
  MPI_Bcast(&sender, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Buffer_attach(attached, sizeof attached);
  for (int form = 0; form < forms; ++form) {
    if (world_rank == 0) send_and_stay_away(form, &awaited);
    if (world_rank == 1) {
      MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Recv(values, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK_EQ(values[count - 1], form);
      kill(sender, SIGUSR1);
    }
  }
  reduce_in_background(sender, &awaited);
  write_in_background(sender, &awaited);
  return test_end();
}
