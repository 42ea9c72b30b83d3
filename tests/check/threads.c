#include <pthread.h>

#define THREAD_LEVEL (strcmp(argv[1], "wrong") == 0 ? MPI_THREAD_FUNNELED : MPI_THREAD_MULTIPLE)
#include "twins.h"

static void* ask(void* unused) {
  int answer;
  MPI_Is_thread_main(&answer);
  MPI_Comm_size(WORLD, &answer); /* <a> */
  return unused;
}

/* Two threads share one tag, so the order of their messages is anybody's guess. And neither needs
 * buffering, though a rank sends before it receives. */
static void* send_some(void* type) {
  static const double values[2];
  for (int i = 0; i < 100; ++i) MPI_Send(values, 1, *(MPI_Datatype*)type, next, 0, WORLD);
  return NULL;
}

static void run_cases(void) {
  pthread_t threads[2];
  pthread_create(&threads[0], NULL, ask, NULL);
  pthread_join(threads[0], NULL);
  if (wrong) return;

  MPI_Datatype types[2] = {MPI_INT, MPI_DOUBLE};
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, send_some, &types[i]);
  for (int i = 0; i < 200; ++i) {
    MPI_Status status;
    double value;
    int bytes;
    MPI_Probe(previous, 0, WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &bytes);
    MPI_Recv(&value, 1, types[bytes == sizeof value], previous, 0, WORLD, IGNORE);
  }
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}
