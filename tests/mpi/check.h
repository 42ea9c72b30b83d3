/* What every MPI test shares. Call test_begin() first, and end with `return test_end();`. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Whether the ABI allows what MPICH allows beyond the standard. */
#ifdef ONWARD_MPI_ABI_MPICH
#define LIKE_MPICH 1
#else
#define LIKE_MPICH 0
#endif

/* In MPI_COMM_WORLD. */
static int world_rank = -1;
static int world_size;

static inline void test_fail(const char* file, int line, const char* what) {
  fprintf(stderr, "%s:%d: rank %d: failed: %s\n", file, line, world_rank, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
  abort();
}

static inline void test_equal(const char* file, int line, const char* what, long long actual,
                              long long expected) {
  if (actual == expected) return;
  fprintf(stderr, "rank %d: got %lld, expected %lld\n", world_rank, actual, expected);
  test_fail(file, line, what);
}

static inline int test_class_of(int code) {
  int error_class = -1;
  MPI_Error_class(code, &error_class);
  return error_class;
}

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, #condition))
#define CHECK_EQ(actual, expected)                                              \
  test_equal(__FILE__, __LINE__, #actual " == " #expected, (long long)(actual), \
             (long long)(expected))
/* Needs test_return_errors(), or MPI_ERRORS_RETURN on the call's own window or communicator. */
#define CHECK_ERROR(call, error_class) CHECK_EQ(test_class_of(call), error_class)

static inline int test_library_is(const char* name) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(version, &length);
  return strncmp(version, name, strlen(name)) == 0;
}

/* For the parts of a portable test that check what only Onward promises. */
static inline int on_onward(void) { return test_library_is("Onward"); }

/* Also proves that the library under test serves the calls. */
static inline void test_begin_at_level(int level) {
  const char* expected = getenv("EXPECTED_MPI_LIBRARY");
  int provided = -1;
  MPI_Init_thread(NULL, NULL, level, &provided); /* NOLINT(modernize-use-nullptr): C */
  MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world_size);
  CHECK(provided >= level);
  CHECK(test_library_is(expected ? expected : "Onward"));
}

static inline void test_begin(void) { test_begin_at_level(MPI_THREAD_SINGLE); }

static inline void test_return_errors(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static inline int test_end(void) { return MPI_Finalize(); }
