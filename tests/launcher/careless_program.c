// Makes the mistake that its argument names, if any, using calls that are the same in every ABI.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Finalize(void);

static int shared;

static void* count(void* unused) {
  ++shared;
  return unused;
}

int main(int argc, char** argv) {
  MPI_Init(NULL, NULL);
  const char* mistake = argc > 1 ? argv[1] : "";
  volatile char* block = malloc(8);
  block[strcmp(mistake, "overflow") == 0 ? 8 : 7] = 1;
  free((void*)block);
  if (strcmp(mistake, "race") == 0) {
    pthread_t other;
    pthread_create(&other, NULL, count, NULL);
    count(NULL);
    pthread_join(other, NULL);
  }
  return MPI_Finalize();
}
