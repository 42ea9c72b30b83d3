/* Hangs that cannot be proved, jobs that only look idle, and ends that must say where: `hangs
   NAME`. A comment in brackets marks a line that a report must name. */
#define _GNU_SOURCE

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "scenario.h"

#define WORLD MPI_COMM_WORLD

static char* program;
static int value;

static void receive_on(MPI_Comm comm, int rank) {
  MPI_Recv(&value, 1, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE); /* [receive] */
}
static void send_on(MPI_Comm comm, int rank) {
  const int one = 1;
  MPI_Send(&one, 1, MPI_INT, rank, 0, comm);
}
static void receive_from_next(void) {
  receive_on(WORLD, (world_rank + 1) % world_size); /* [from next] */
}
static void await_release(void) {
  const char* path = getenv("RELEASE_FILE");
  CHECK(path != NULL);
  while (access(path, F_OK) != 0) usleep(50 * 1000);
}
static void compute(double seconds) {
  for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) continue;
}
/* Twice the idleness that the tests allow. */
static const double a_long_time = 1.2;

static pthread_t start_thread(void* (*body)(void*)) {
  pthread_t thread;
  CHECK_EQ(pthread_create(&thread, NULL, body, NULL), 0);
  return thread;
}
static MPI_Comm other_job(char* scenario, int children) {
  MPI_Comm other;
  MPI_Comm_get_parent(&other);
  if (other != MPI_COMM_NULL) return other;
  MPI_Comm_spawn(program, (char*[]){scenario, NULL}, children, MPI_INFO_NULL, 0, WORLD, &other,
                 MPI_ERRCODES_IGNORE);
  return other;
}
static int is_child(void) {
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  return parent != MPI_COMM_NULL;
}

/* Proven deadlocks. */

static void named_communicator(void) {
  MPI_Comm halo;
  MPI_Comm_dup(WORLD, &halo);
  MPI_Comm_set_name(halo, "halo\033[2J");
  receive_on(halo, 1 - world_rank);
}

static MPI_Win make_window(void) {
  MPI_Win window;
  MPI_Win_create(&value, sizeof value, 1, MPI_INFO_NULL, WORLD, &window);
  return window;
}
static void named_window(void) {
  MPI_Win window = make_window();
  MPI_Win_set_name(window, "cells");
  if (world_rank == 0) MPI_Win_fence(0, window);
  MPI_Barrier(WORLD);
}

/* Rank 0 lives, and could at most use the window. */
static void beside_a_window(void) {
  MPI_Comm others;
  make_window();
  MPI_Comm_split(WORLD, world_rank != 0, 0, &others);
  if (world_rank == 0) await_release();
  if (world_rank == 1) MPI_Barrier(others);
  receive_on(WORLD, 1);
}

static void no_descriptors(void) {
  MPI_Barrier(WORLD);
  CHECK_EQ(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}), 0);
  while (open("/dev/null", O_RDONLY) >= 0) continue;
  receive_from_next();
}

/* Hangs that end once they have been reported. */

static void* send_when_released(void* unused) {
  pthread_setname_np(pthread_self(), world_rank == 0 ? "onward-progress" : "iou-wrk-1");
  await_release();
  send_on(WORLD, 1 - world_rank);
  return unused;
}
static void threads_idle(void) {
  const pthread_t thread = start_thread(send_when_released);
  receive_from_next();
  pthread_join(thread, NULL);
}

static void poll_for(int rank, double pause) {
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, rank, 0, WORLD, &request);
  for (int done = 0; !done;) {
    MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* [test] */
    if (pause != 0) compute(pause);
  }
}
static void polling(void) {
  if (world_rank == 0) poll_for(2, 0);
  for (int found = 0; world_rank == 1 && !found; usleep(100)) {
    MPI_Iprobe(2, 0, WORLD, &found, MPI_STATUS_IGNORE); /* [probe] */
  }
  if (world_rank == 1) receive_on(WORLD, 2);
  if (world_rank == 2) await_release();
  for (int rank = 0; world_rank == 2 && rank < 2; ++rank) send_on(WORLD, rank);
}

static void first_rank_stopped(void) {
  MPI_Barrier(WORLD);
  if (world_rank == 0) {
    printf("stopped %d\n", getpid());
    fflush(stdout);
    raise(SIGSTOP);
  }
  MPI_Barrier(WORLD);
}

static void between_jobs(void) {
  MPI_Comm other = other_job("between_jobs", 1);
  receive_on(other, 0);
}

/* Jobs at work. */

static void* compute_and_send(void* unused) {
  compute(a_long_time);
  send_on(WORLD, 0);
  send_on(WORLD, 1);
  return unused;
}
/* The thread that computes has one beside it that polls. */
static void threads_computing(void) {
  if (world_rank == 1) {
    receive_on(WORLD, 0);
    return;
  }
  const pthread_t thread = start_thread(compute_and_send);
  poll_for(0, 0);
  pthread_join(thread, NULL);
}

static void computing_between_tests(void) {
  if (world_rank == 0) {
    poll_for(1, 1e-3);
  } else {
    usleep((useconds_t)(1e6 * a_long_time));
    send_on(WORLD, 0);
  }
}

/* The one that computes is not the one that the parent waits for. */
static void computing_in_another_job(void) {
  MPI_Comm other = other_job("computing_in_another_job", 2);
  if (is_child()) {
    if (world_rank == 1) compute(a_long_time);
    MPI_Barrier(WORLD);
    if (world_rank == 0) send_on(other, 0);
  } else {
    receive_on(other, 0);
  }
  MPI_Comm_disconnect(&other);
}

static void computing_in_a_child(void) {
  if (world_rank == 0) {
    CHECK_EQ(WEXITSTATUS(system("timeout 1.2 sh -c 'while :; do :; done'")), 124);
  }
  MPI_Barrier(WORLD);
}

/* Other ends. */

static void last_thread_exits(void) {
  if (world_rank == 1) pthread_exit(NULL);
  MPI_Barrier(WORLD);
}

static void bad_rank(void) { receive_on(WORLD, 7); /* [bad rank] */ }

static void crash(void) {
  int* volatile nowhere = NULL;
  if (world_rank == 1) *nowhere = 1; /* [crash] NOLINT(clang-analyzer-core.NullDereference) */
  MPI_Barrier(WORLD);
}
static int recurse(int depth) {
  volatile char frame[1024] = {0};
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}
static void overflow(void) {
  CHECK_EQ(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}), 0);
  recurse(0);
}
static void call_nothing(void) {
  void (*volatile function)(void) = NULL;
  function(); /* [call nothing] NOLINT(clang-analyzer-core.CallAndMessage) */
}
static void leave_quietly(int number) { _exit(number); }
static void crash_with_handler(void) { crash(); }

static void oversleeps(void) {
  if (world_rank == 0) {
    sleep(100); /* [sleep] */
    puts("awake too soon");
    fflush(stdout);
  }
  MPI_Barrier(WORLD); /* [barrier] */
}

static const struct scenario scenarios[] = {
    SCENARIO(receive_from_next),
    SCENARIO(named_communicator),
    SCENARIO(named_window),
    SCENARIO(beside_a_window),
    SCENARIO(no_descriptors),
    SCENARIO(threads_idle),
    SCENARIO(polling),
    SCENARIO(first_rank_stopped),
    SCENARIO(between_jobs),
    SCENARIO(threads_computing),
    SCENARIO(computing_between_tests),
    SCENARIO(computing_in_another_job),
    SCENARIO(computing_in_a_child),
    SCENARIO(last_thread_exits),
    SCENARIO(bad_rank),
    SCENARIO(crash),
    SCENARIO(overflow),
    SCENARIO(call_nothing),
    SCENARIO(crash_with_handler),
    SCENARIO(oversleeps),
};

int main(int argc, char** argv) {
  program = argv[0];
  const struct scenario* chosen =
      chosen_scenario(scenarios, sizeof scenarios / sizeof scenarios[0], argc, argv);
  if (strstr(argv[1], "handler")) signal(SIGSEGV, leave_quietly);
  test_begin_at_level(strstr(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
  chosen->run();
  return test_end();
}
