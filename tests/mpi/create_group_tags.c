/* Two threads make communicators of one group at once, and come in opposite orders on the two
 * ranks. Only the top bits of their tags tell them apart. */
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

#include "check.h"

static MPI_Group everyone;
static MPI_Comm made[2];

static void* create(void* result) {
  const int which = (int)((MPI_Comm*)result - made);
  if (which != world_rank) usleep(200000);
  MPI_Comm_create_group(MPI_COMM_WORLD, everyone, which << 30, result);
  return NULL;
}

int main(void) {
  test_begin_at_level(MPI_THREAD_MULTIPLE);
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  pthread_t threads[2];
  for (int i = 0; i != 2; ++i) pthread_create(&threads[i], NULL, create, &made[i]);
  for (int i = 0; i != 2; ++i) pthread_join(threads[i], NULL);

  int values[2] = {world_rank == 0 ? 10 : 0, world_rank == 0 ? 11 : 0};
  MPI_Request requests[2];
  MPI_Status statuses[2];
  for (int i = 0; i != 2; ++i) MPI_Ibcast(&values[i], 1, MPI_INT, 0, made[i], &requests[i]);
  MPI_Waitall(2, requests, statuses);
  CHECK(values[0] == 10 && values[1] == 11);
  for (int i = 0; i != 2; ++i) MPI_Comm_free(&made[i]);
  MPI_Group_free(&everyone);
  return test_end();
}
