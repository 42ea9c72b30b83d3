// Takes the samples. Rank 0 reports to `onward bench` in lines that start with "onward-bench":
//
//   library RANKS TEXT         once, first
//   sample VALUE BEFORE AFTER  with the microseconds that a cache line took to cross, or 0
//   done                       after each case
//   wrong-data                 from any rank, which then exits

#include "driver.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "floors.h"

enum { most_samples = 12, tail_round_trips = 4000 };
static const double microseconds = 1e6;

static const struct interface* api;

static double clock_seconds(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double seconds_now(void) { return clock_seconds(CLOCK_MONOTONIC); }

void compute_for(double seconds) {
  const double until = seconds_now() + seconds;
  while (seconds_now() < until) continue;
}

void fail(const char* what) {
  fprintf(stderr, "benchmark: %s: %s\n", what, strerror(errno));
  _exit(1);
}

void wrong_data(void) {
  puts("onward-bench wrong-data");
  fflush(stdout);
  _exit(1);
}

void* allocate(size_t bytes) {
  void* memory = NULL;
  errno = posix_memalign(&memory, 4096, bytes + 1);
  if (errno != 0) fail("allocating buffers");
  return memset(memory, 0, bytes);
}

double mean_time(const struct recipe* r, struct trial* t, long repeats) {
  const double start = seconds_now();
  r->run(t, repeats);
  return microseconds * (seconds_now() - start) / ((double)repeats * r->parameter);
}

static int ascending(const void* left, const void* right) {
  const double a = *(const double*)left;
  const double b = *(const double*)right;
  return (a > b) - (a < b);
}

/// The parameter is the quantile. Each round trip is timed alone, so the clock's cost is in it.
static double tail_time(const struct recipe* r, struct trial* t, long repeats) {
  const size_t count = (size_t)repeats * tail_round_trips;
  double* times = allocate(count * sizeof *times);
  double before = seconds_now();
  for (size_t i = 0; i < count; ++i) {
    r->run(t, 1);
    const double after = seconds_now();
    times[i] = (after - before) / 2;
    before = after;
  }
  qsort(times, count, sizeof *times, ascending);
  const double quantile = times[(size_t)(r->parameter * (double)count)];
  free(times);
  return t->rank == 0 ? microseconds * quantile : 0;
}

/// The parameter is the rank that stays away. The result is the time that the other one takes.
static double overlapped_time(const struct recipe* r, struct trial* t, long repeats) {
  const int absent = (int)r->parameter;
  stamp(t->out, t->size, ~0U);
  struct trial handshake = *t;
  unsigned char bytes[2] = {0};
  handshake.size = 1;
  handshake.out = &bytes[0];
  handshake.in = &bytes[1];
  api->ping_pong(&handshake, repeats);

  const double start = seconds_now();
  api->overlap(t, absent);
  const double elapsed = seconds_now() - start;
  if (t->rank == 1) check(t->in, t->size, ~0U);
  return t->rank == absent ? 0 : microseconds * elapsed;
}

/// The percentage of a core that rank 1 uses, in all its threads, while rank 0 keeps it waiting.
static double waiting_share(const struct recipe* r, struct trial* t, long repeats) {
  if (t->rank == 0) sleep((unsigned)r->parameter);
  const double start = seconds_now();
  const double used = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
  r->run(t, repeats);
  if (t->rank == 0) return 0;
  return 100 * (clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - used) / (seconds_now() - start);
}

/// Not getrusage(), whose peak may be that of the launcher that forked this process.
static double peak_bytes(void) {
  FILE* status = fopen("/proc/self/status", "r");
  if (status == NULL) fail("/proc/self/status");
  static const char field[] = "VmHWM:";
  char text[256];
  double kibibytes = 0;
  while (fgets(text, sizeof text, status) != NULL) {
    if (strncmp(text, field, strlen(field)) == 0) kibibytes = strtod(text + strlen(field), NULL);
  }
  fclose(status);
  return 1024 * kibibytes;
}

/// The growth of the peak resident size for each item. It needs a fresh process.
static double bytes_each(const struct recipe* r, struct trial* t, long repeats) {
  const double before = peak_bytes();
  r->run(t, repeats);
  return (peak_bytes() - before) / (double)t->size;
}

int pick(const struct recipe* recipes, size_t count, const char* name, struct recipe* found) {
  while (count > 0 && strcmp(recipes[count - 1].name, name) != 0) --count;
  if (count > 0) *found = recipes[count - 1];
  return count > 0;
}

static struct recipe find_recipe(const char* name, size_t size) {
  const size_t items = size * item_bytes;
  const size_t blocks = size * (size_t)api->ranks;
  const double count = (double)size;
  const struct recipe recipes[] = {
      {"ping-pong", mean_time, api->ping_pong, pair, size, 2, NULL, NULL},
      {"latency-p50", tail_time, api->ping_pong, pair, size, 0.5, NULL, NULL},
      {"latency-p99", tail_time, api->ping_pong, pair, size, 0.99, NULL, NULL},
      {"latency-p99.9", tail_time, api->ping_pong, pair, size, 0.999, NULL, NULL},
      {"stream", mean_time, api->stream, pair, stream_window * whole_lines(size), stream_window,
       NULL, NULL},
      {"match", mean_time, api->match, pair, items, count, NULL, NULL},
      {"reverse", mean_time, api->reverse, pair, items, count, NULL, NULL},
      {"communicators", mean_time, api->communicators, everyone, 0, count, NULL, NULL},
      {"barrier", mean_time, api->barrier, everyone, 0, 1, NULL, NULL},
      {"broadcast", mean_time, api->broadcast, everyone, size, 1, NULL, NULL},
      {"allreduce", mean_time, api->allreduce, everyone, size, 1, NULL, NULL},
      {"allgather", mean_time, api->allgather, everyone, blocks, 1, NULL, NULL},
      {"alltoall", mean_time, api->alltoall, everyone, blocks, 1, NULL, NULL},
      {"sender-away", overlapped_time, NULL, single_shot, size, 0, NULL, NULL},
      {"receiver-away", overlapped_time, NULL, single_shot, size, 1, NULL, NULL},
      {"idle-wait", waiting_share, api->ping_pong, single_shot, size, 2, NULL, NULL},
      {"request-memory", bytes_each, api->reverse, single_shot, items, 0, NULL, NULL},
      {"communicator-memory", bytes_each, api->communicators, everyone | single_shot, 0, 0, NULL,
       NULL},
      {"bare-memory", least_time, bounce_memory, pair, size, 2, NULL, NULL},
      {"bare-socket", mean_time, bounce_socket, pair, size, 2, NULL, NULL},
  };
  struct recipe found;
  if (pick(recipes, sizeof recipes / sizeof *recipes, name, &found)) return found;
  if (api->more != NULL && api->more(name, size, api->ranks, &found)) return found;
  errno = EINVAL;
  fail(name);
}

struct sample {
  double value;
  double seconds;  // The same on every rank, so that all decide alike what to do next.
};

static struct sample take_sample(const struct recipe* r, struct trial* t, long repeats) {
  double figures[2] = {0, 0};
  api->greatest(figures, 1);  // So that the ranks start together.
  if ((r->flags & everyone) != 0 || t->rank < 2) {
    const double start = seconds_now();
    figures[0] = r->measure(r, t, repeats);
    figures[1] = seconds_now() - start;
  }
  api->greatest(figures, 2);
  return (struct sample){figures[0], figures[1]};
}

/// Takes samples for about `budget` seconds, after a warm-up that finds how long each should be.
static void sample_case(const struct recipe* r, struct trial* t, double budget) {
  long repeats = 1;
  int count = 1;
  if ((r->flags & single_shot) == 0) {
    const double aim = budget / most_samples;
    double seconds = take_sample(r, t, repeats).seconds;  // The first pays for every set-up.
    // One long sample may only mean that a rank lost its core, so it takes three in a row.
    for (int long_enough = 0; long_enough < 3 && (long_enough == 0 || seconds < 0.25);) {
      seconds = take_sample(r, t, repeats).seconds;
      long_enough = seconds < 0.7 * aim ? 0 : long_enough + 1;
      if (long_enough == 0) repeats = (long)((double)repeats * aim / (seconds + aim / 16)) + 1;
    }
    count = seconds < 2 * aim ? most_samples : seconds < 0.25 ? 4 : 1;
  }

  double values[most_samples];
  double lines[most_samples + 1];
  lines[0] = time_line(t->rank);
  for (int i = 0; i < count; ++i) {
    values[i] = take_sample(r, t, repeats).value;
    lines[i + 1] = time_line(t->rank);
  }
  if (t->rank != 0) return;
  // Printing wakes the launcher, so it waits until the samples are taken.
  for (int i = 0; i < count; ++i) {
    printf("onward-bench sample %.5g %.3g %.3g\n", values[i], microseconds * lines[i],
           microseconds * lines[i + 1]);
  }
}

void drive(const struct interface* interface, int argc, char** argv) {
  api = interface;
  if (api->rank == 0) {
    printf("onward-bench library %d %.*s\n", api->ranks, (int)strcspn(api->library, "\n"),
           api->library);
    fflush(stdout);
  }
  if (argc < 3) return;  // An empty job, for its start-up time.
  if (api->ranks < 2) {
    errno = EINVAL;
    fail("a job of one rank");
  }
  // Among more ranks, no one pair of cores decides the result.
  if (api->ranks == 2) share_line(api);

  for (int i = 2; i < argc; ++i) {
    char* colon = strchr(argv[i], ':');
    const size_t size = colon != NULL ? strtoull(colon + 1, NULL, 10) : 0;
    if (colon != NULL) *colon = '\0';
    const struct recipe recipe = find_recipe(argv[i], size);
    if (recipe.run == bounce_socket) connect_pair(api);
    struct trial trial = {
        api->rank, api->ranks, size, allocate(recipe.buffer_bytes), allocate(recipe.buffer_bytes),
        0};
    if (recipe.prepare != NULL) recipe.prepare(&trial);
    sample_case(&recipe, &trial, strtod(argv[1], NULL));
    if (recipe.finish != NULL) recipe.finish(&trial);
    // Only now, as finish() may find wrong data.
    if (api->rank == 0) puts("onward-bench done");
    fflush(stdout);
    free(trial.out);
    free(trial.in);
  }
}
