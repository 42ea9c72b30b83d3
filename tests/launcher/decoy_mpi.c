// Stands for another MPI library, which must never serve a call under mpiexec.
#include <stdio.h>

int MPI_Init(int* argc, char*** argv) { return 0; }
int MPI_Finalize(void) { return 0; }
int MPI_Get_library_version(char* text, int* length) {
  *length = sprintf(text, "decoy");
  return 0;
}
int MPIX_Only_in_the_decoy(void) { return puts("decoy") < 0; }
