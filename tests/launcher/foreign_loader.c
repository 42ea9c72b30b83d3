// Opens a library at run time, as an interpreter does, and calls a function in it. With no
// function, the library is MPI's own, and it prints that library's name.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_LAZY);
  const char* name = argc > 2 ? argv[2] : "MPI_Get_library_version";
  void* function = library != NULL ? dlsym(library, name) : NULL;
  if (function == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  if (argc > 2) return ((int (*)(int, char**))function)(1, argv);
  static char text[16384];
  int length = 0;
  ((int (*)(char*, int*))function)(text, &length);
  return puts(text) < 0;
}
