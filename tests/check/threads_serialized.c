#include <pthread.h>

#define THREAD_LEVEL MPI_THREAD_SERIALIZED
#include "twins.h"

static void* ask(void* unused) {
  int size;
  MPI_Comm_size(WORLD, &size); /* <a> */
  return unused;
}

static void ask_on_another_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, ask, NULL);
  pthread_join(thread, NULL);
}

/* It keeps the main thread inside an MPI call. A call of its own is no second thread's. */
static void combine(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)in, (void)inout, (void)count;
  int size;
  MPI_Type_size(*type, &size);
  if (wrong) ask_on_another_thread();
}

static void run_cases(void) {
  int in = 0, inout = 0;
  MPI_Op op;
  MPI_Op_create(combine, 1, &op);
  MPI_Reduce_local(&in, &inout, 1, MPI_INT, op); /* <a> */
  MPI_Op_free(&op);
  ask_on_another_thread();
}
