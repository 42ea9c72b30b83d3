// What the measured programs share: payloads, and the loop that takes samples. It is plain C, so
// that any MPI's compiler wrapper can build it.

#ifndef ONWARD_BENCH_DRIVER_H
#define ONWARD_BENCH_DRIVER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
  line_bytes = 64,
  stream_window = 64,  // Messages in flight in the stream case.
  item_bytes = 8,      // The size of each message, in the cases whose size is a count.
};

/// One case at one size, as one rank sees it.
struct trial {
  int rank;
  int ranks;
  size_t size;
  unsigned char* out;
  unsigned char* in;
  unsigned serial;  // Changes with every operation, so that stale bytes never pass the check.
};

/// Repeats a case. Only ranks 0 and 1 are called for a case between two ranks.
typedef void kernel(struct trial* trial, long repeats);

struct recipe;
/// Takes one sample of `repeats` operations. Of the ranks' results, the greatest counts.
typedef double meter(const struct recipe* recipe, struct trial* trial, long repeats);

enum { pair = 0, everyone = 1, single_shot = 2 };

/// How to measure one case.
struct recipe {
  const char* name;
  meter* measure;
  kernel* run;
  int flags;
  size_t buffer_bytes;
  double parameter;  // For the meter.
  /// On every rank, before and after the samples; or null.
  void (*prepare)(struct trial* trial);
  void (*finish)(struct trial* trial);
};

/// Returns whether it has a recipe of that name.
typedef int cookbook(const char* name, size_t size, int ranks, struct recipe* found);
int pick(const struct recipe* recipes, size_t count, const char* name, struct recipe* found);

/// The parameter is how many operations one repeat makes.
meter mean_time;

/// The cases, written against one programming interface.
struct interface {
  const char* library;
  int rank;
  int ranks;
  /// Leaves the greatest of each value on every rank. The driver needs no other communication.
  void (*greatest)(double* values, int count);

  kernel* ping_pong;
  kernel* stream;
  kernel* match;
  kernel* reverse;
  kernel* communicators;
  kernel* barrier;
  kernel* broadcast;
  kernel* allreduce;
  kernel* allgather;
  kernel* alltoall;
  /// Rank 0 sends to rank 1, and rank `absent` calls stay_away() with its side pending.
  void (*overlap)(struct trial* trial, int absent);
  /// The cases that only this interface has; or null.
  cookbook* more;
};

/// Runs what the command line names: SECONDS CASE:SIZE... Rank 0 prints the samples.
void drive(const struct interface* api, int argc, char** argv);

double seconds_now(void);
/// Without calling the library.
void compute_for(double seconds);
static inline void stay_away(void) { compute_for(1.5); }
/// Prints `what` and the system's error, and ends the process.
__attribute__((noreturn)) void fail(const char* what);
__attribute__((noreturn)) void wrong_data(void);
void* allocate(size_t bytes);

// The sender writes a byte of every cache line and the receiver checks it, as a program that uses
// its data would. Untouched buffers would stay in one core's cache, and flatter every library.

static inline unsigned char mark(size_t offset, unsigned serial) {
  return (unsigned char)(serial + (offset >> 6) + (offset >> 14));
}

static inline void stamp(unsigned char* data, size_t size, unsigned serial) {
  for (size_t i = 0; i < size; i += line_bytes) data[i] = mark(i, serial);
}

static inline void check(const unsigned char* data, size_t size, unsigned serial) {
  unsigned differences = 0;
  for (size_t i = 0; i < size; i += line_bytes) differences |= data[i] ^ mark(i, serial);
  if (differences != 0) wrong_data();
}

static inline void stamp_terms(const struct trial* t) {
  for (size_t i = 0; i < t->size; i += line_bytes) {
    *(double*)(t->out + i) = mark(i, t->serial) + t->rank;
  }
}

static inline void check_sums(const struct trial* t) {
  const long n = t->ranks;
  const long sum_of_ranks = n * (n - 1) / 2;
  int wrong = 0;
  for (size_t i = 0; i < t->size; i += line_bytes) {
    wrong |= *(const double*)(t->in + i) != (double)(n * mark(i, t->serial) + sum_of_ranks);
  }
  if (wrong) wrong_data();
}

/// Checks one block from each rank. `to` is whom they were stamped for.
static inline void check_blocks(const struct trial* t, int to) {
  for (int from = 0; from < t->ranks; ++from) {
    check(t->in + from * t->size, t->size, t->serial + 3 * from + to);
  }
}

static inline void stamp_blocks(const struct trial* t, int count) {
  for (int to = 0; to < count; ++to) {
    stamp(t->out + to * t->size, t->size, t->serial + 3 * t->rank + to);
  }
}

/// The distance between the buffers of a stream, which share no cache line.
static inline size_t whole_lines(size_t size) {
  return (size + line_bytes - 1) / line_bytes * line_bytes;
}

#ifdef __cplusplus
}
#endif

#endif
