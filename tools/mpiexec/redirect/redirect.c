// An LD_AUDIT module that makes the loader open Onward's libraries in place of any other MPI's.
// It sits in lib/onward, beside the directory of each ABI. See rtld-audit(7).
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <link.h>
#include <stdint.h>

#include "freestanding.h"

// Fortran's bindings reach into their own MPI's internals, so Onward's libraries hold them. Those
// of C++ are classes over the C functions, and stay. A program that only names them may run where
// they are not installed.
static const struct abi {
  const char* stems;  // Each between spaces.
  size_t oldest_version;
  size_t newest_version;
  const char* library;  // Null for an ABI that Onward lacks.
  bool only_if_missing;
} abis[] = {
    {" libmpi libmpich libmpi_mt libmpifort libmpichfort ", 12, 12, "mpich/libmpi.so.12", false},
    {" libmpicxx libmpichcxx ", 12, 12, "mpich/libmpi.so.12", true},
    {" libmpi libmpi_mpifh libmpi_usempi libmpi_usempif08 libmpi_usempi_ignore_tkr"
     " libmpi_mpifh-gfortran libmpi_usempif08-gfortran libmpi_usempi_ignore_tkr-gfortran ",
     40, 40, "openmpi/libmpi.so.40", false},
    {" libmpi_cxx ", 40, 40, "openmpi/libmpi.so.40", true},
    {" libmpi_abi ", 0, 1, "abi/libmpi_abi.so.1", false},
    {" libmpi libmpich libmpi_abi ", 0, SIZE_MAX, NULL, false},
};

static const struct abi* abi_of(const char* name) {
  for (const char* slash; (slash = find(name, "/")) != NULL;) name = slash + 1;
  const char* suffix = find(name, ".so.");
  if (suffix == NULL) return NULL;

  struct buffer stem;
  clear(&stem);
  append(&stem, " ");
  append_range(&stem, name, suffix);
  append(&stem, " ");
  const size_t version = leading_number(after_prefix(suffix, ".so."));
  for (const struct abi* abi = abis; abi != abis + sizeof abis / sizeof *abis; ++abi) {
    if (version >= abi->oldest_version && version <= abi->newest_version &&
        find(abi->stems, stem.text) != NULL) {
      return abi;
    }
  }
  return NULL;
}

// The loader holds its lock until it has finished with a name, so one buffer will do.
static struct buffer path;
static struct buffer own_directory;
static bool origin_is_wrong;

static char* beside_this_module(const char* directory, const char* name) {
  clear(&path);
  append(&path, own_directory.text);
  append(&path, directory);
  append(&path, name);
  return path.text;
}

#pragma GCC visibility push(default)

unsigned int la_version(unsigned int version) {
  const char* modules = variable("LD_AUDIT");
  const char* end = find(modules, "/onward/redirect.so");
  if (end == NULL) {
    complain((const char*[]){"onward: LD_AUDIT must name PREFIX/lib/onward/redirect.so\n", NULL});
    return 0;
  }
  const char* first = end;
  while (first != modules && first[-1] != ':') --first;
  append_range(&own_directory, first, after_prefix(end, "/onward/"));
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  // A library that was redirected in the middle of a search keeps the other MPI's $ORIGIN.
  if (origin_is_wrong && after_prefix(name, "libonward.so.") != NULL) {
    return beside_this_module("../", name);
  }
  if (find(name, "libmpi") == NULL) return (char*)name;

  // A name without a version, as dlopen("libmpi.so") gives, shows its ABI once the search has
  // found a link.
  const struct abi* abi = abi_of(name);
  if (abi == NULL && find(name, "/") != NULL && resolve(name, &path)) abi = abi_of(path.text);
  if (abi == NULL) return (char*)name;
  // The default directories come last in a search.
  if (abi->only_if_missing && (flag != LA_SER_DEFAULT || is_readable(name))) return (char*)name;
  if (abi->library == NULL) {
    complain((const char*[]){"onward: ", name,
                             " has a binary interface that Onward lacks; rebuild the program with "
                             "Onward's mpicc\n",
                             NULL});
    return NULL;
  }

  origin_is_wrong = origin_is_wrong || flag != LA_SER_ORIG;
  if (!is_readable(beside_this_module("", abi->library))) {
    complain((const char*[]){"onward: ", path.text, " is needed in place of ", name,
                             ", but this build lacks it\n", NULL});
  }
  return path.text;
}

#pragma GCC visibility pop
