// Prints the name of its MPI library, using only calls that are the same in every ABI.
#include <stdio.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Finalize(void);
int MPI_Get_library_version(char* text, int* length);
int MPIX_Only_in_the_decoy(void);

int main(int argc, char** argv) {
  static char text[16384];
  int length = 0;
  if (argc > 1) return MPIX_Only_in_the_decoy();
  MPI_Init(NULL, NULL);
  MPI_Get_library_version(text, &length);
  puts(text);
  return MPI_Finalize();
}
