/* Sends that are still on their way when the call returns must arrive while the sender is away
 * from MPI. Here it waits for a signal, which the receiver sends once it has the message. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

enum { buffered, cancelled, freed, started, forms, count = 500000 };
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
  if (form == cancelled) {
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (form == buffered || form == cancelled) values[count - 1] = -1;
  MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
  CHECK_EQ(sigwait(awaited, &received_signal), 0);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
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
  return test_end();
}
