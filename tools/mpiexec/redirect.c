// An LD_AUDIT module that makes the loader open Onward's libraries in place of any other MPI's.
// It sits in lib/onward, beside the directory of each ABI. See rtld-audit(7).
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char mpich[] = "mpich/libmpi.so.12";
static const char openmpi[] = "openmpi/libmpi.so.40";
static const char standard[] = "abi/libmpi_abi.so.1";

// Fortran and C++ bindings are redirected too. They reach into their own MPI's internals, so a
// program that calls one is better stopped by the loader, which names the missing function.
static const char* replacement_for(const char* path) {
  const char* slash = strrchr(path, '/');
  const char* name = slash != NULL ? slash + 1 : path;
  const char* suffix = strstr(name, ".so.");
  if (strncmp(name, "libmpi", strlen("libmpi")) != 0 || suffix == NULL) return NULL;

  char stem[NAME_MAX + 3];
  snprintf(stem, sizeof stem, " %.*s ", (int)(suffix - name), name);
  const long version = strtol(suffix + strlen(".so."), NULL, 10);
  if (version == 12 && strstr(" libmpi libmpich libmpi_mt libmpifort libmpichfort libmpicxx"
                              " libmpichcxx ",
                              stem) != NULL) {
    return mpich;
  }
  if (version == 40 && strstr(" libmpi libmpi_cxx libmpi_mpifh libmpi_usempi libmpi_usempif08"
                              " libmpi_usempi_ignore_tkr ",
                              stem) != NULL) {
    return openmpi;
  }
  return version <= 1 && strcmp(stem, " libmpi_abi ") == 0 ? standard : NULL;
}

unsigned int la_version(unsigned int version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  (void)flag;
  static char path[PATH_MAX];  // The loader holds its lock until it has finished with this.
  if (strstr(name, "libmpi") == NULL) return (char*)name;

  // A name without a version, as dlopen("libmpi.so") gives, shows its ABI once the search has
  // found a link.
  const char* replacement = replacement_for(name);
  if (replacement == NULL && strchr(name, '/') != NULL && realpath(name, path) != NULL) {
    replacement = replacement_for(path);
  }
  Dl_info self;
  if (replacement == NULL || dladdr(path, &self) == 0) return (char*)name;
  const char* slash = strrchr(self.dli_fname, '/');
  const int directory_length = slash != NULL ? (int)(slash + 1 - self.dli_fname) : 0;
  snprintf(path, sizeof path, "%.*s%s", directory_length, self.dli_fname, replacement);
  if (access(path, R_OK) != 0) {
    dprintf(STDERR_FILENO, "onward: %s is needed in place of %s, but this build lacks it\n", path,
            name);
  }
  return path;
}
