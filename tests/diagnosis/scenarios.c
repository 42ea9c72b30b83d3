/* MPI programs that deadlock, and others that only look as if they did: `scenarios NAME`. */
#define _GNU_SOURCE

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"
#include "scenario.h"

#define WORLD MPI_COMM_WORLD

enum { large = 1 << 22 };
static char buffer[large];
static int value;

static void send_to(int rank, int tag) { MPI_Send(&value, 1, MPI_INT, rank, tag, WORLD); }
static void receive_from(int rank, int tag) {
  int received;
  MPI_Recv(&received, 1, MPI_INT, rank, tag, WORLD, MPI_STATUS_IGNORE);
}
static int next_rank(void) { return (world_rank + 1) % world_size; }
static int previous_rank(void) { return (world_rank + world_size - 1) % world_size; }

/* Many times the patience that the tests set. */
static void linger(void) { usleep(600 * 1000); }
static void sleep_for_ever(void) {
  for (;;) pause();
}
/* The test creates this file when it has seen what it wanted to. */
static void await_release(void) {
  const char* path = getenv("RELEASE_FILE");
  CHECK(path != NULL);
  while (access(path, F_OK) != 0) usleep(10 * 1000);
}
/* So that later collectives within a host go through shared memory. */
static void warm_up(void) {
  for (int i = 0; i < 20; ++i) MPI_Barrier(WORLD);
}

/* Deadlocks. */

static void ring(void) { receive_from(previous_rank(), 5); }

static void near_miss(void) {
  if (world_rank == 0) send_to(1, 7);
  if (world_rank == 1) printf("this text is still in a buffer");
  receive_from(1 - world_rank, 9);
}

static void different_calls(void) {
  if (world_rank == 2) MPI_Barrier(WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD);
}
static void different_calls_later(void) {
  warm_up();
  different_calls();
}
static void extra_broadcast(void) {
  if (world_rank == 0) MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
  MPI_Barrier(WORLD);
}
static void different_roots(void) { MPI_Bcast(&value, 1, MPI_INT, 1 - world_rank, WORLD); }
static void different_sizes(void) {
  MPI_Allreduce(MPI_IN_PLACE, buffer, world_rank == 1 ? 4 : 2, MPI_INT, MPI_SUM, WORLD);
}
/* What each does on its own is no disagreement. */
static void skipped_collective(void) {
  MPI_Bcast(buffer, 1 + world_rank, MPI_BYTE, 0, MPI_COMM_SELF);
  if (world_rank != 1) MPI_Barrier(WORLD);
}

static void finalized(void) {
  if (world_rank == 1) receive_from(0, 3);
}

static void large_sends(void) {
  MPI_Send(buffer, large, MPI_BYTE, next_rank(), 0, WORLD);
  MPI_Recv(buffer, large, MPI_BYTE, previous_rank(), 0, WORLD, MPI_STATUS_IGNORE);
}
static void many_sends(void) {
  for (;;) send_to(next_rank(), 0);
}

static void wait_any(void) {
  MPI_Request requests[2];
  int index;
  MPI_Irecv(buffer, 1, MPI_INT, next_rank(), 1, WORLD, &requests[0]);
  MPI_Issend(&value, 1, MPI_INT, next_rank(), 2, WORLD, &requests[1]);
  MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
}

/* Rank 0 computes for ever, but is not in the communicator in which the others wait. */
static void some_ranks(void) {
  MPI_Comm others;
  MPI_Comm_split(WORLD, world_rank != 0, 0, &others);
  if (world_rank == 0) sleep_for_ever();
  MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, others, MPI_STATUS_IGNORE);
}

static void skipped_neighbours(void) {
  MPI_Comm circle;
  MPI_Cart_create(WORLD, 1, &world_size, (int[]){1}, 0, &circle);
  if (world_rank != 1) MPI_Neighbor_allgather(&value, 1, MPI_INT, buffer, 1, MPI_INT, circle);
}
static void skipped_nonblocking(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (world_rank != 1) MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void different_forms(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (world_rank == 0) MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, WORLD, &request);
  if (world_rank != 0) MPI_Barrier(WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void skipped_file_write(void) {
  MPI_File file;
  CHECK_EQ(MPI_File_open(WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
  if (world_rank != 1) MPI_File_write_all(file, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static MPI_Win make_window(void) {
  MPI_Win window;
  int* base;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &base, &window);
  return window;
}
static MPI_Group only(int rank) {
  MPI_Group world, group;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_incl(world, 1, &rank, &group);
  return group;
}

static void skipped_fence(void) {
  MPI_Win window = make_window();
  if (world_rank != 1) MPI_Win_fence(0, window);
  MPI_Barrier(WORLD);
}
/* The fence of the others pairs up with MPI_Win_free, so they hang only in the call after it. */
static void fence_meets_free(void) {
  MPI_Win window = make_window();
  if (world_rank != 1) MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

/* Rank 0 is the target. What rank 1 holds unreceived from it is no near miss of the user's. */
static void never_completes(void) {
  MPI_Win window = make_window();
  if (world_rank == 0) {
    MPI_Win_post(only(1), 0, window);
    MPI_Win_wait(window);
  }
  receive_from(0, MPI_ANY_TAG);
}
static void never_posts(void) {
  make_window();
  MPI_Win second = make_window();
  if (world_rank == 1) {
    MPI_Win_start(only(0), 0, second);
    MPI_Win_complete(second);
  }
}

/* Rank 0 takes a lock that all the others then wait for. */
static void contend_for_lock(int releases) {
  MPI_Win window = make_window();
  if (world_rank != 0) MPI_Barrier(WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_flush(0, window);
  if (world_rank == 0) MPI_Barrier(WORLD);
  if (world_rank == 0) releases ? linger() : (void)MPI_Barrier(WORLD);
  MPI_Win_unlock(0, window);
  MPI_Win_free(&window);
}
static void window_lock(void) { contend_for_lock(0); }

static void* receive_for_ever(void* unused) {
  receive_from(next_rank(), 2);
  return unused;
}
static void threads_all_blocked(void) {
  pthread_t thread;
  CHECK_EQ(pthread_create(&thread, NULL, receive_for_ever, NULL), 0);
  receive_from(next_rank(), 1);
}

/* Live jobs. In each, the last rank holds up all the others. */

static void pass_down(void) {
  if (world_rank != world_size - 1) receive_from(world_rank + 1, 0);
  if (world_rank != 0) send_to(world_rank - 1, 0);
}

static void computes(void) {
  if (world_rank == world_size - 1) linger();
  pass_down();
  warm_up();
  if (world_rank == world_size - 1) linger();
  MPI_Barrier(WORLD);
  if (world_rank == world_size - 1) linger();
}

static void polls(void) {
  const double start = MPI_Wtime();
  int found = 0;
  while (world_rank == world_size - 1 && MPI_Wtime() - start < 0.6) {
    MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
  }
  pass_down();
}

static void wildcard(void) {
  if (world_rank == world_size - 1) {
    linger();
    send_to(0, 0);
  } else {
    receive_from(world_rank == 0 ? MPI_ANY_SOURCE : 0, 0);
  }
  for (int rank = 1; world_rank == 0 && rank < world_size - 1; ++rank) send_to(rank, 0);
}

/* Rank 1 is one group, and the rest are the other. Ranks 0 and 1 wait for anybody across. */
static void wildcards_between_groups(void) {
  const int last = world_size - 1;
  MPI_Comm half, both;
  MPI_Comm_split(WORLD, world_rank == 1, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, world_rank != 1, 0, &both);
  if (world_rank == last) linger();
  if (world_rank < 2) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, both, MPI_STATUS_IGNORE);
  if (world_rank == 1 || world_rank == last) MPI_Send(&value, 1, MPI_INT, 0, 0, both);
}

/* Rank 0 is blocked on rank 1, which waits in a collective for rank 0 to forward it. */
static void forwards(void) {
  MPI_Request request;
  if (world_rank == world_size - 1) linger();
  MPI_Ibarrier(WORLD, &request);
  if (world_rank == 0) receive_from(1, 0);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (world_rank == 1) send_to(0, 0);
}

static void window_lock_released(void) { contend_for_lock(1); }

static void* send_late(void* unused) {
  linger();
  send_to(next_rank(), 0);
  return unused;
}
static void threads_one_free(void) {
  pthread_t thread;
  if (world_rank == world_size - 1) {
    CHECK_EQ(pthread_create(&thread, NULL, send_late, NULL), 0);
    receive_from(previous_rank(), 0);
    pthread_join(thread, NULL);
  } else {
    receive_from(previous_rank(), 0);
    send_to(next_rank(), 0);
  }
}

/* The last rank is stopped while it waits for rank 0, which sends to it and waits for the answer.
   Nobody else can move, and the last that was heard of the stopped rank is that it waits. */
static void stopped(void) {
  const int last = world_size - 1;
  int pid = getpid();
  MPI_Bcast(&pid, 1, MPI_INT, last, WORLD);
  if (world_rank == 0) {
    linger();
    CHECK_EQ(kill(pid, SIGSTOP), 0);
    send_to(last, 0);
    printf("stopped %d\n", pid);
    fflush(stdout);
  }
  if (world_rank == last) receive_from(0, 0);
  pass_down();
}

static void out_of_credit(void) {
  if (world_rank == 1) await_release();
  for (int i = 0; i < 1000; ++i) world_rank == 0 ? send_to(1, 0) : receive_from(0, 0);
}

static void for_status(void) {
  if (world_rank == 0) send_to(1, 7);
  if (world_rank == world_size - 1) await_release();
  pass_down();
  if (world_rank == 1) receive_from(0, 7);
}

static void late_for_a_barrier(void) {
  if (world_rank == world_size - 1) await_release();
  MPI_Barrier(WORLD);
}

static const struct scenario scenarios[] = {
    SCENARIO(ring),
    SCENARIO(near_miss),
    SCENARIO(different_calls),
    SCENARIO(different_calls_later),
    SCENARIO(extra_broadcast),
    SCENARIO(different_roots),
    SCENARIO(different_sizes),
    SCENARIO(skipped_collective),
    SCENARIO(finalized),
    SCENARIO(large_sends),
    SCENARIO(many_sends),
    SCENARIO(wait_any),
    SCENARIO(some_ranks),
    SCENARIO(threads_all_blocked),
    SCENARIO(computes),
    SCENARIO(polls),
    SCENARIO(wildcard),
    SCENARIO(wildcards_between_groups),
    SCENARIO(forwards),
    SCENARIO(threads_one_free),
    SCENARIO(stopped),
    SCENARIO(out_of_credit),
    SCENARIO(for_status),
    SCENARIO(late_for_a_barrier),
    SCENARIO(skipped_fence),
    SCENARIO(never_completes),
    SCENARIO(never_posts),
    SCENARIO(skipped_file_write),
    SCENARIO(skipped_neighbours),
    SCENARIO(skipped_nonblocking),
    SCENARIO(different_forms),
    SCENARIO(fence_meets_free),
    SCENARIO(window_lock),
    SCENARIO(window_lock_released),
};

int main(int argc, char** argv) {
  const struct scenario* chosen =
      chosen_scenario(scenarios, sizeof scenarios / sizeof scenarios[0], argc, argv);
  test_begin_at_level(strstr(argv[1], "threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
  chosen->run();
  return test_end();
}
