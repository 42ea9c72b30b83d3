#include "twins.h"

static int out, in, exposed[4];
static MPI_Win window;

static void between_fences(void) {
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  if (world_rank == 1) MPI_Put(&out, 1, MPI_INT, 0, 0, 1, MPI_INT, window);     /* <a> */
  if (world_rank == 2) MPI_Get(&in, 1, MPI_INT, 0, !wrong, 1, MPI_INT, window); /* <a> */
  MPI_Accumulate(&out, 1, MPI_INT, 0, 2, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_fence(0, window);

  /* The local buffer of one access is the target of another. */
  if (world_rank == 0) MPI_Get(&exposed[1], 1, MPI_INT, 1, 0, 1, MPI_INT, window); /* <b> */
  if (world_rank == 2) MPI_Put(&out, 1, MPI_INT, 0, wrong, 1, MPI_INT, window);    /* <b> */
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void in_one_exposure(void) {
  MPI_Group all, others;
  MPI_Comm_group(WORLD, &all);
  (world_rank == 0 ? MPI_Group_excl : MPI_Group_incl)(all, 1, (int[]){0}, &others);
  if (world_rank == 0) {
    MPI_Win_post(others, 0, window);
    MPI_Win_wait(window);
  } else {
    MPI_Win_start(others, 0, window);
    MPI_Put(&out, 1, MPI_INT, 0, wrong ? 0 : world_rank, 1, MPI_INT, window); /* <c> */
    MPI_Win_complete(window);
  }
  MPI_Group_free(&others);
  MPI_Group_free(&all);
  MPI_Barrier(WORLD);
}

static void under_locks(void) {
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Put(&out, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* <d> */
  (wrong ? MPI_Win_flush_local : MPI_Win_flush)(0, window);
  MPI_Get(&in, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* <d> */
  MPI_Win_unlock(0, window);
  MPI_Barrier(WORLD);

  MPI_Win_lock(wrong ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window);
  MPI_Put(&out, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* <e> */
  MPI_Win_unlock(0, window);
  MPI_Barrier(WORLD);
}

/* The ranks take turns by a counter in the window, and then by messages. */
static void ordered_by_the_program(void) {
  static int rounds;
  const int one = 1, own_turn = 3 * rounds++ + world_rank;
  MPI_Win_lock_all(0, window);
  for (int turn = -1; turn != own_turn; MPI_Win_flush(0, window)) {
    MPI_Fetch_and_op(NULL, &turn, MPI_INT, 0, 3, MPI_NO_OP, window);
  }
  MPI_Put(&out, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_flush(0, window);
  MPI_Accumulate(&one, 1, MPI_INT, 0, 3, 1, MPI_INT, MPI_SUM, window);
  MPI_Win_flush(0, window);
  MPI_Barrier(WORLD);

  if (world_rank != 0) MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, IGNORE);
  MPI_Put(&out, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_flush(0, window);
  if (world_rank != 2) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
  MPI_Win_unlock_all(window);
}

static void run_cases(void) {
  MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &window);
  between_fences();
  in_one_exposure();
  under_locks();
  ordered_by_the_program();
  MPI_Win_free(&window);
}
