#include <sys/mman.h>

#include "twins.h"

static void overlaps(void) {
  int out[4] = {0}, in[8];
  MPI_Datatype alternate;
  MPI_Type_vector(4, 1, 2, MPI_INT, &alternate);
  MPI_Type_commit(&alternate);
  MPI_Request requests[4];
  MPI_Irecv(in, 1, alternate, previous, 0, WORLD, &requests[0]);                   /* <a> */
  MPI_Irecv(in + (wrong ? 0 : 1), 1, alternate, previous, 1, WORLD, &requests[1]); /* <a> */
  MPI_Isend(out, 4, MPI_INT, next, 0, WORLD, &requests[2]);
  MPI_Isend(out, 4, MPI_INT, next, 1, WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  MPI_Type_free(&alternate);

  int* beside = wrong ? in + 1 : in + 2;
  MPI_Sendrecv(in, 2, MPI_INT, next, 0, beside, 2, MPI_INT, previous, 0, WORLD, IGNORE); /* <b> */
  MPI_Sendrecv(in, 2, MPI_INT, MPI_PROC_NULL, 0, in, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);
  MPI_Sendrecv_replace(in, 2, MPI_INT, next, 0, previous, 0, WORLD, IGNORE);
  const void* own = wrong ? in + world_rank : MPI_IN_PLACE;
  MPI_Allgather(own, 1, MPI_INT, in, 1, MPI_INT, WORLD); /* <c> */
}

static void changes(void) {
  static int out[100000], in[100000];
  MPI_Request request;
  MPI_Isend(out, 100000, MPI_INT, next, 0, WORLD, &request); /* <d> */
  if (wrong) ++out[99999];
  MPI_Recv(in, 100000, MPI_INT, previous, 0, WORLD, IGNORE);
  MPI_Wait(&request, IGNORE); /* <d> */

  MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, WORLD, &request); /* <e> */
  if (wrong) ++out[0];
  MPI_Wait(&request, IGNORE); /* <e> */

  /* The store comes before the message. */
  int value = 1;
  MPI_Recv_init(&value, 1, MPI_INT, previous, 1, WORLD, &request); /* <f> */
  value = 2;
  MPI_Start(&request);
  if (wrong) value = 3;
  MPI_Barrier(WORLD);
  MPI_Send((int[]){4}, 1, MPI_INT, next, 1, WORLD);
  MPI_Wait(&request, IGNORE); /* <f> */
  MPI_Request_free(&request);

  /* The store comes after it. That is allowed once the program has seen the request done. */
  MPI_Irecv(&value, 1, MPI_INT, previous, 2, WORLD, &request); /* <g> */
  MPI_Ssend((int[]){5}, 1, MPI_INT, next, 2, WORLD);
  MPI_Barrier(WORLD);
  for (int done = wrong; !done;) MPI_Request_get_status(request, &done, IGNORE);
  value = 6;
  MPI_Wait(&request, IGNORE); /* <g> */
}

/* As free() does with a large buffer. */
static void unmaps_too_early(void) {
  enum { size = 1 << 20 };
  char* in = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Request request;
  MPI_Irecv(in, size, MPI_CHAR, previous, 3, WORLD, &request); /* <i> */
  MPI_Ssend(NULL, 0, MPI_CHAR, next, 3, WORLD);
  if (wrong) munmap(in, size);
  MPI_Wait(&request, IGNORE); /* <i> */
  if (!wrong) munmap(in, size);
}

static void one_sided(void) {
  int exposed, out = 0;
  MPI_Win window;
  MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
  MPI_Put(&out, 1, MPI_INT, next, 0, 1, MPI_INT, window); /* <h> */
  if (!wrong) MPI_Win_flush_local(next, window);
  ++out;
  MPI_Win_unlock(next, window); /* <h> */
  MPI_Win_free(&window);
}

static void run_cases(void) {
  overlaps();
  changes();
  unmaps_too_early();
  one_sided();
}
