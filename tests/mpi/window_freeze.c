/* No early completion: one rank stops dead the moment it has closed an epoch, and the others must
 * still close theirs, and find its data. */
#include "freeze.h"

enum { longest = 300000 };

static int data[longest];
static int memory[longest];

static void run_epoch(int kind, int count, MPI_Group others, int target, MPI_Win win) {
  if (kind == 0) {
    MPI_Win_fence(0, win);
  } else {
    MPI_Win_post(others, 0, win);
    MPI_Win_start(others, 0, win);
  }
  MPI_Put(data, count, MPI_INT, target, 0, count, MPI_INT, win);
  if (kind == 0) {
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  } else {
    MPI_Win_complete(win);
    MPI_Win_wait(win);
  }
}

/* Nothing runs in the background, so a target that spins on its own part must serve from there. */
static void spin_on_own_part(int with_requests, int awaited, MPI_Win win) {
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  if (world_rank == 1) {
    /* Two round trips, of which the barrier before can have served only one. */
    int ignored = 0;
    MPI_Fetch_and_op(NULL, &ignored, MPI_INT, 0, 0, MPI_NO_OP, win);
    MPI_Win_flush(0, win);
    MPI_Accumulate(&awaited, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_REPLACE, win);
  }
  for (int found = 0; world_rank == 0 && found != awaited;) {
    if (with_requests) {
      MPI_Request request;
      MPI_Rget_accumulate(NULL, 0, MPI_INT, &found, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_NO_OP, win,
                          &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
      MPI_Fetch_and_op(NULL, &found, MPI_INT, 0, 0, MPI_NO_OP, win);
      MPI_Win_unlock_all(win);
      MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    }
  }
  MPI_Win_unlock_all(win);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(void) {
  test_begin();
  int pids[64];
  const int pid = getpid();
  MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
  MPI_Group world, others;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_excl(world, 1, &world_rank, &others);
  MPI_Win win;
  MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);

  int round = 0;
  for (int frozen = 0; frozen < world_size; ++frozen) {
    for (int count = 1; count <= longest; count += longest - 1) {
      for (int kind = 0; kind < 2; ++kind) {
        data[count - 1] = ++round;
        run_epoch(kind, count, others, (world_rank + 1) % world_size, win);
        freeze_or_thaw(frozen, pids);
        CHECK_EQ(memory[count - 1], round);
      }
      /* Rank 0 gives up its lock and stops; rank 1 needs that lock, and must find the data. */
      const int target = world_size - 1;
      data[count - 1] = ++round;
      MPI_Barrier(MPI_COMM_WORLD); /* The target has checked the last round. */
      if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Put(data, count, MPI_INT, target, 0, count, MPI_INT, win);
      }
      MPI_Barrier(MPI_COMM_WORLD);
      if (world_rank == 0) MPI_Win_unlock(target, win);
      if (world_rank == 1) {
        int found = 0;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
        MPI_Get(&found, 1, MPI_INT, target, count - 1, 1, MPI_INT, win);
        MPI_Win_unlock(target, win);
        CHECK_EQ(found, round);
      }
      freeze_or_thaw(0, pids);
      MPI_Barrier(MPI_COMM_WORLD);
    }
  }
  spin_on_own_part(0, ++round, win);
  spin_on_own_part(1, ++round, win);
  MPI_Win_free(&win);
  MPI_Group_free(&others);
  MPI_Group_free(&world);
  return test_end();
}
