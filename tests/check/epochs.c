#include "twins.h"

static void run_cases(void) {
  static int exposed, out;
  MPI_Win window;
  MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &window);

  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  MPI_Put(&out, 1, MPI_INT, next, 0, 1, MPI_INT, window); /* <a> */
  MPI_Win_fence(wrong ? MPI_MODE_NOPRECEDE : 0, window);  /* <a> */

  MPI_Put(&out, 1, MPI_INT, next, 0, 1, MPI_INT, window); /* <b> */
  if (!wrong) MPI_Win_fence(0, window);
  MPI_Win_lock_all(0, window); /* <b> */
  MPI_Win_unlock_all(window);

  MPI_Win_fence(wrong ? 0 : MPI_MODE_NOSUCCEED, window); /* <c> */
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);     /* <c> */
  MPI_Put(&out, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  MPI_Win_unlock(next, window);
  MPI_Win_fence(0, window);

  MPI_Put(&out, 1, MPI_INT, next, 0, 1, MPI_INT, window); /* <d> */
  if (!wrong) MPI_Win_fence(0, window);
  MPI_Win_free(&window); /* <d> */
}
