/* No early completion: one rank stops dead the moment its collective returns, and is continued only
 * when every other rank has finished that collective too. If it still owed them anything, this
 * would hang. */
#include "freeze.h"

enum { collectives = 20, longest = 100000 };

static MPI_Comm made;
static MPI_Comm ring;
static MPI_File file;

/* The ranks' views interleave, so that a collective write exchanges their data. */
static void open_file(int first_pid) {
  char name[64];
  MPI_Datatype spaced;
  snprintf(name, sizeof name, "freeze-%d.data", first_pid);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  MPI_Type_create_resized(MPI_INT, 0, world_size * (MPI_Aint)sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  MPI_File_set_view(file, world_rank * (MPI_Offset)sizeof(int), MPI_INT, spaced, "native",
                    MPI_INFO_NULL);
  MPI_Type_free(&spaced);
}

static void run_collective(int which, MPI_Comm comm, int count, int root, int* in, int* out) {
  int counts[64], displacements[64];
  for (int r = 0; r < world_size; ++r) {
    counts[r] = count;
    displacements[r] = r * count;
  }
  MPI_Datatype type = MPI_INT;
  MPI_Request request;
  /* clang-format off */
  switch (which) {
    case 0: MPI_Barrier(comm); break;
    case 1: MPI_Bcast(out, count, type, root, comm); break;
    case 2: MPI_Gather(in, count, type, out, count, type, root, comm); break;
    case 3: MPI_Gatherv(in, count, type, out, counts, displacements, type, root, comm); break;
    case 4: MPI_Scatter(in, count, type, out, count, type, root, comm); break;
    case 5: MPI_Scatterv(in, counts, displacements, type, out, count, type, root, comm); break;
    case 6: MPI_Allgather(in, count, type, out, count, type, comm); break;
    case 7: MPI_Alltoall(in, count, type, out, count, type, comm); break;
    case 8: MPI_Alltoallv(in, counts, displacements, type, out, counts, displacements, type, comm); break;
    case 9: MPI_Reduce(in, out, count, type, MPI_SUM, root, comm); break;
    case 10: MPI_Allreduce(in, out, count, type, MPI_SUM, comm); break;
    case 11: MPI_Reduce_scatter(in, out, counts, type, MPI_SUM, comm); break;
    case 12: MPI_Scan(in, out, count, type, MPI_SUM, comm); break;
    case 13: MPI_Exscan(in, out, count, type, MPI_SUM, comm); break;
    case 14: MPI_Comm_dup(comm, &made); break;
    case 15: MPI_Comm_split(comm, world_rank % 2, 0, &made); break;
    case 16: MPI_Neighbor_alltoall(in, count, type, out, count, type, ring); break;
    case 17: MPI_File_write_at_all(file, 0, in, count, type, MPI_STATUS_IGNORE); break;
    case 18: MPI_File_write_ordered(file, in, 1, type, MPI_STATUS_IGNORE); break;
    default:
      MPI_Iallreduce(in, out, count, type, MPI_SUM, comm, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  /* clang-format on */
}

/* What a nonblocking write has reported as done is in the file, though its rank has stopped. */
static void freeze_after_file_write(int frozen, int together, const int* pids, int* data) {
  const int mark = 1 + 2 * frozen + together;
  const MPI_Offset start = (MPI_Offset)world_rank * longest;
  MPI_Request request;
  data[longest - 1] = mark;
  if (together) {
    MPI_File_iwrite_at_all(file, start, data, longest, MPI_INT, &request);
  } else {
    MPI_File_iwrite_at(file, start, data, longest, MPI_INT, &request);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (world_rank != frozen) {
    int found = 0;
    while (!is_stopped(pids[frozen])) usleep(100);
    MPI_File_read_at(file, (frozen + 1) * longest - 1, &found, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQ(found, mark);
  }
  freeze_or_thaw(frozen, pids);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(void) {
  test_begin();
  CHECK(world_size >= 2 && world_size <= 64);
  int pids[64];
  const int pid = getpid();
  MPI_Allgather(&pid, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD);
  int* in = calloc((size_t)longest * world_size, sizeof(int));
  int* out = calloc((size_t)longest * world_size, sizeof(int));
  MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){1}, 0, &ring);
  open_file(pids[0]);

  /* The world comes to use shared memory; a new communicator uses messages. */
  for (int variant = 0; variant < 4; ++variant) {
    for (int frozen = 0; frozen < world_size; ++frozen) {
      for (int which = 0; which < collectives; ++which) {
        MPI_Comm comm = MPI_COMM_WORLD;
        if (variant >= 2) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        made = MPI_COMM_NULL;
        run_collective(which, comm, variant % 2 ? longest : 1, 1, in, out);
        freeze_or_thaw(frozen, pids);
        if (made != MPI_COMM_NULL) MPI_Comm_free(&made);
        if (variant >= 2) MPI_Comm_free(&comm);
      }
    }
  }
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  for (int frozen = 0; frozen < world_size; ++frozen) {
    freeze_after_file_write(frozen, 0, pids, in);
    freeze_after_file_write(frozen, 1, pids, in);
  }
  MPI_File_close(&file);
  MPI_Comm_free(&ring);
  free(in);
  free(out);
  return test_end();
}
