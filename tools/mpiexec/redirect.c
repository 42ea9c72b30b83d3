// An LD_AUDIT module that makes the loader open Onward's libraries in place of any other MPI's.
// It sits in lib/onward, beside the directory of each ABI. See rtld-audit(7).
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Fortran and C++ bindings are redirected too. They reach into their own MPI's internals, so a
// program that calls one is better stopped by the loader, which names the missing function.
static const struct abi {
  const char* stems;  // Each between spaces.
  long oldest_version;
  long newest_version;
  const char* library;  // Null for an ABI that Onward lacks.
} abis[] = {
    {" libmpi libmpich libmpi_mt libmpifort libmpichfort libmpicxx libmpichcxx ", 12, 12,
     "mpich/libmpi.so.12"},
    {" libmpi libmpi_cxx libmpi_mpifh libmpi_usempi libmpi_usempif08 libmpi_usempi_ignore_tkr ", 40,
     40, "openmpi/libmpi.so.40"},
    {" libmpi_abi ", 0, 1, "abi/libmpi_abi.so.1"},
    {" libmpi libmpich libmpi_abi ", 0, LONG_MAX, NULL},
};

static const struct abi* abi_of(const char* file) {
  const char* slash = strrchr(file, '/');
  const char* name = slash != NULL ? slash + 1 : file;
  const char* suffix = strstr(name, ".so.");
  if (suffix == NULL) return NULL;

  char stem[NAME_MAX + 3];
  snprintf(stem, sizeof stem, " %.*s ", (int)(suffix - name), name);
  const long version = strtol(suffix + strlen(".so."), NULL, 10);
  for (const struct abi* abi = abis; abi != abis + sizeof abis / sizeof *abis; ++abi) {
    if (version >= abi->oldest_version && version <= abi->newest_version &&
        strstr(abi->stems, stem) != NULL) {
      return abi;
    }
  }
  return NULL;
}

// The loader holds its lock until it has finished with a name, so one buffer will do.
static char path[PATH_MAX];
static bool origin_is_wrong;

static char* beside_this_module(const char* directory, const char* name) {
  Dl_info self;
  const char* slash = dladdr(path, &self) != 0 ? strrchr(self.dli_fname, '/') : NULL;
  if (slash == NULL) return NULL;
  snprintf(path, sizeof path, "%.*s/%s%s", (int)(slash - self.dli_fname), self.dli_fname, directory,
           name);
  return path;
}

unsigned int la_version(unsigned int version) {
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  // A library that was redirected in the middle of a search keeps the other MPI's $ORIGIN.
  if (origin_is_wrong && strstr(name, "libonward.so.") == name) {
    return beside_this_module("../", name);
  }
  if (strstr(name, "libmpi") == NULL) return (char*)name;

  // A name without a version, as dlopen("libmpi.so") gives, shows its ABI once the search has
  // found a link.
  const struct abi* abi = abi_of(name);
  if (abi == NULL && strchr(name, '/') != NULL && realpath(name, path) != NULL) abi = abi_of(path);
  if (abi == NULL) return (char*)name;
  if (abi->library == NULL) {
    dprintf(STDERR_FILENO,
            "onward: %s has a binary interface that Onward lacks; rebuild the program with "
            "Onward's mpicc\n",
            name);
    return NULL;
  }

  if (beside_this_module("", abi->library) == NULL) return NULL;
  origin_is_wrong = flag != LA_SER_ORIG;
  if (access(path, R_OK) != 0) {
    dprintf(STDERR_FILENO, "onward: %s is needed in place of %s, but this build lacks it\n", path,
            name);
  }
  return path;
}
