/* File I/O: every way to name a position, views, and errors. */

#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

/* Calls on files return their errors, unless asked otherwise. */
#define OK(call) CHECK_EQ(call, MPI_SUCCESS)

static char directory[] = "files-XXXXXX";
static char path[64];

static MPI_File open_scratch(int access) {
  MPI_File file;
  OK(MPI_File_open(MPI_COMM_WORLD, path,
                   access | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE,
                   MPI_INFO_NULL, &file));
  return file;
}

static void close_scratch(MPI_File file) {
  OK(MPI_File_close(&file));
  CHECK(file == MPI_FILE_NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  CHECK(access(path, F_OK) != 0);
  MPI_Barrier(MPI_COMM_WORLD);
}

/* What the standard asks for between one rank's write and another's read. */
static void publish_writes(MPI_File file) {
  OK(MPI_File_sync(file));
  MPI_Barrier(MPI_COMM_WORLD);
  OK(MPI_File_sync(file));
}

/* The file as C reads it, which must be `count` integers. */
static int* contents(MPI_File file, int count) {
  publish_writes(file);
  int* values = malloc((count + 1) * sizeof *values);
  FILE* stream = fopen(path, "rb");
  CHECK(values != NULL && stream != NULL);
  CHECK_EQ(fread(values, sizeof *values, count + 1, stream), count);
  fclose(stream);
  MPI_Barrier(MPI_COMM_WORLD);
  return values;
}

static void set_view(MPI_File file, MPI_Offset displacement, MPI_Datatype type) {
  OK(MPI_File_set_view(file, displacement, MPI_INT, type, "native", MPI_INFO_NULL));
}

/* Deals the file's integers out to the ranks, `block` at a time, and leaves `hole` after a round.
 */
static void set_cyclic_view(MPI_File file, int block, int hole) {
  MPI_Datatype mine, tile;
  MPI_Type_create_indexed_block(1, block, (int[]){world_rank * block}, MPI_INT, &mine);
  MPI_Type_create_resized(mine, 0, (world_size * block + hole) * (MPI_Aint)sizeof(int), &tile);
  MPI_Type_commit(&tile);
  set_view(file, 0, tile);
  MPI_Type_free(&mine);
  MPI_Type_free(&tile);
}

static int count_of(const MPI_Status* status) {
  int count = -1;
  MPI_Get_count(status, MPI_INT, &count);
  return count;
}

enum { forms = 10 };

/* The first five forms take an offset, and the rest use the individual pointer. */
#define ACCESS(verb)                                                                   \
  static int verb##_in_form(int form, MPI_File f, MPI_Offset at, int* data, int count, \
                            MPI_Datatype type) {                                       \
    MPI_Status s;                                                                      \
    MPI_Request r = MPI_REQUEST_NULL;                                                  \
    if (form >= 5) OK(MPI_File_seek(f, at, MPI_SEEK_SET));                             \
    if (form == 0) OK(MPI_File_##verb##_at(f, at, data, count, type, &s));             \
    if (form == 1) OK(MPI_File_##verb##_at_all(f, at, data, count, type, &s));         \
    if (form == 2) OK(MPI_File_i##verb##_at(f, at, data, count, type, &r));            \
    if (form == 3) OK(MPI_File_i##verb##_at_all(f, at, data, count, type, &r));        \
    if (form == 4) OK(MPI_File_##verb##_at_all_begin(f, at, data, count, type));       \
    if (form == 4) OK(MPI_File_##verb##_at_all_end(f, data, &s));                      \
    if (form == 5) OK(MPI_File_##verb(f, data, count, type, &s));                      \
    if (form == 6) OK(MPI_File_##verb##_all(f, data, count, type, &s));                \
    if (form == 7) OK(MPI_File_i##verb(f, data, count, type, &r));                     \
    if (form == 8) OK(MPI_File_i##verb##_all(f, data, count, type, &r));               \
    if (form == 9) OK(MPI_File_##verb##_all_begin(f, data, count, type));              \
    if (form == 9) OK(MPI_File_##verb##_all_end(f, data, &s));                         \
    if (r != MPI_REQUEST_NULL) OK(MPI_Wait(&r, &s));                                   \
    return count_of(&s);                                                               \
  }
ACCESS(read)
ACCESS(write)

/* Each integer in the file is its own index, except in the holes, which must keep their -1. In
 * memory, every second integer is used. */
static void interleaved(int form, int block, int hole, int rounds) {
  const int count = block * rounds, round = world_size * block + hole, total = round * (rounds + 1);
  MPI_File file = open_scratch(MPI_MODE_RDWR);
  int* data = malloc((2 * (size_t)count + total) * sizeof *data);
  CHECK(data != NULL);
  memset(data, 0xFF, total * sizeof *data);
  if (world_rank == 0) OK(MPI_File_write(file, data, total, MPI_INT, MPI_STATUS_IGNORE));
  publish_writes(file);

  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  set_cyclic_view(file, block, hole);
  for (int i = 0; i < count; ++i)
    data[2 * i] = (i / block + 1) * round + world_rank * block + i % block;
  CHECK_EQ(write_in_form(form, file, block, data, count, spaced), count);
  MPI_Offset position = -1;
  OK(MPI_File_get_position(file, &position));
  if (form >= 5) CHECK_EQ(position, block + count);

  int* all = contents(file, total);
  for (int i = 0; i < total; ++i) CHECK_EQ(all[i], i < round || i % round >= round - hole ? -1 : i);
  CHECK_EQ(read_in_form(form, file, block, data + 1, count, spaced), count);
  for (int i = 0; i < count; ++i) CHECK_EQ(data[2 * i + 1], data[2 * i]);

  MPI_Type_free(&spaced);
  free(all);
  free(data);
  close_scratch(file);
}

/* Rank 0 has nothing to write, and the others leave a gigabyte between their blocks. */
static void sparse_collective_write(void) {
  MPI_File file = open_scratch(MPI_MODE_RDWR);
  set_cyclic_view(file, 1, 1 << 28);
  const int count = world_rank == 0 ? 0 : 6;
  int out[6] = {1, 2, 3, 4, 5, world_rank}, in[6] = {0};
  CHECK_EQ(write_in_form(1, file, 0, out, count, MPI_INT), count);
  CHECK_EQ(read_in_form(0, file, 0, in, count, MPI_INT), count);
  CHECK(memcmp(in, out, count * sizeof *in) == 0);
  close_scratch(file);
}

static void sizes_and_seeking(void) {
  MPI_File file = open_scratch(MPI_MODE_RDWR);
  MPI_Offset value = -1;
  OK(MPI_File_preallocate(file, 4096));
  OK(MPI_File_preallocate(file, 100));
  OK(MPI_File_get_size(file, &value));
  CHECK_EQ(value, 4096);
  MPI_Barrier(MPI_COMM_WORLD);
  OK(MPI_File_set_size(file, (2 * 3 * world_size + 1) * sizeof(int)));

  set_cyclic_view(file, 3, 0);
  const int mine = world_rank == 0 ? 7 : 6;
  OK(MPI_File_seek(file, -1, MPI_SEEK_END));
  OK(MPI_File_seek(file, -2, MPI_SEEK_CUR));
  OK(MPI_File_get_position(file, &value));
  CHECK_EQ(value, mine - 3);
  OK(MPI_File_get_byte_offset(file, 4, &value));
  CHECK_EQ(value, (3 * world_size + 3 * world_rank + 1) * sizeof(int));
  if (on_onward()) { /* MPICH counts what was asked for when the view has holes. */
    int data[20];
    data[mine] = 99;
    CHECK_EQ(read_in_form(0, file, 0, data, 20, MPI_INT), mine);
    CHECK(data[mine - 1] == 0 && data[mine] == 99);
  }

  MPI_Datatype elementary, tile;
  MPI_Aint lower = 0, extent = 0;
  char representation[MPI_MAX_DATAREP_STRING];
  OK(MPI_File_get_view(file, &value, &elementary, &tile, representation));
  MPI_Type_get_extent(tile, &lower, &extent);
  CHECK(value == 0 && elementary == MPI_INT && strcmp(representation, "native") == 0);
  CHECK_EQ(extent, 3 * world_size * sizeof(int));
  MPI_Type_free(&tile);
  close_scratch(file);
}

static void shared_pointer(void) {
  enum { records = 20 };
  MPI_File file = open_scratch(MPI_MODE_RDWR);
  MPI_Status status;
  MPI_Request request;
  MPI_Offset position = -1;
  set_view(file, 0, MPI_INT);
  for (int i = 0; i < records; i += 2) {
    const int first = world_rank * records + i, second = first + 1;
    OK(MPI_File_write_shared(file, &first, 1, MPI_INT, &status));
    OK(MPI_File_iwrite_shared(file, &second, 1, MPI_INT, &request));
    OK(MPI_Wait(&request, &status));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  const int ranks[2] = {world_rank, world_rank};
  const int loose = records * world_size;
  OK(MPI_File_write_ordered(file, ranks, 2, MPI_INT, &status));
  OK(MPI_File_write_ordered_begin(file, ranks, 1, MPI_INT));
  OK(MPI_File_write_ordered_end(file, ranks, &status));
  int* all = contents(file, loose + 3 * world_size);
  int* seen = calloc(loose, sizeof *seen);
  CHECK(seen != NULL);
  for (int i = 0; i < loose; ++i) CHECK(all[i] >= 0 && all[i] < loose && seen[all[i]]++ == 0);
  for (int i = 0; i < 2 * world_size; ++i) CHECK_EQ(all[loose + i], i / 2);
  for (int i = 0; i < world_size; ++i) CHECK_EQ(all[loose + 2 * world_size + i], i);

  int in[2] = {-1, -1};
  OK(MPI_File_seek_shared(file, -3L * world_size, MPI_SEEK_CUR));
  OK(MPI_File_get_position_shared(file, &position));
  CHECK_EQ(position, loose);
  MPI_Barrier(MPI_COMM_WORLD);
  OK(MPI_File_read_ordered(file, in, 2, MPI_INT, &status));
  CHECK(in[0] == world_rank && in[1] == world_rank && count_of(&status) == 2);
  in[0] = -1;
  OK(MPI_File_read_ordered_begin(file, in, 1, MPI_INT));
  OK(MPI_File_read_ordered_end(file, in, &status));
  CHECK_EQ(in[0], world_rank);

  int sum = 0;
  OK(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
  for (int i = 0; i < records; i += 2) {
    OK(MPI_File_read_shared(file, &in[0], 1, MPI_INT, &status));
    OK(MPI_File_iread_shared(file, &in[1], 1, MPI_INT, &request));
    OK(MPI_Wait(&request, &status));
    sum += in[0] + in[1];
  }
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQ(sum, loose * (loose - 1) / 2);
  free(seen);
  free(all);
  close_scratch(file);
}

/* All ranks write the same scattered integers, and each read must find those of one writer. */
static void atomic_mode(void) {
  enum { count = 200 };
  MPI_File file = open_scratch(MPI_MODE_RDWR);
  MPI_Datatype spaced;
  int flag = 0, data[count];
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  set_view(file, 0, spaced);
  OK(MPI_File_set_atomicity(file, 1));
  OK(MPI_File_get_atomicity(file, &flag));
  CHECK(flag);
  for (int round = 0; round < 100; ++round) {
    for (int i = 0; i < count; ++i) data[i] = round * world_size + world_rank;
    write_in_form(0, file, 0, data, count, MPI_INT);
    read_in_form(0, file, 0, data, count, MPI_INT);
    for (int i = 0; i < count; ++i) CHECK_EQ(data[i], data[0]);
  }
  MPI_Type_free(&spaced);
  close_scratch(file);
}

static void append_and_delete(void) {
  MPI_File file;
  MPI_Info info;
  MPI_Group group;
  MPI_Offset position = -1;
  int value = 0;
  struct stat facts;
  MPI_Info_create(&info);
  MPI_Info_set(info, "file_perm", "0600");
  for (int pass = 0; pass < 2; ++pass) {
    const int mode = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_APPEND;
    OK(MPI_File_open(MPI_COMM_WORLD, path, mode, info, &file));
    OK(MPI_File_get_amode(file, &value));
    CHECK_EQ(value, mode);
    OK(MPI_File_get_group(file, &group));
    MPI_Group_size(group, &value);
    CHECK_EQ(value, world_size);
    MPI_Group_free(&group);
    OK(MPI_File_get_position(file, &position));
    CHECK_EQ(position, pass * world_size);
    MPI_Barrier(MPI_COMM_WORLD);
    OK(MPI_File_write_ordered(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Info_free(&info);
  if (world_rank == 0) {
    CHECK(stat(path, &facts) == 0 && facts.st_size == 2L * world_size);
    if (on_onward()) CHECK_EQ(facts.st_mode & 0777, 0600);
    OK(MPI_File_delete(path, MPI_INFO_NULL));
    CHECK_ERROR(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static void external32(void) {
  MPI_File file = open_scratch(MPI_MODE_RDWR);
  MPI_Aint extent = 0;
  MPI_Status status;
  int count = 0;
  const long out = -0x01020304L - world_rank;
  long in[2] = {0, 0};
  OK(MPI_File_set_view(file, 0, MPI_LONG, MPI_LONG, "external32", MPI_INFO_NULL));
  OK(MPI_File_get_type_extent(file, MPI_LONG, &extent));
  CHECK_EQ(extent, 4);
  OK(MPI_File_write_at_all(file, world_rank, &out, 1, MPI_LONG, MPI_STATUS_IGNORE));
  int* all = contents(file, world_size);
  CHECK(memcmp(all, "\xfe\xfd\xfc\xfc", 4) == 0);
  OK(MPI_File_read_at(file, world_size - 1, in, 2, MPI_LONG, &status));
  MPI_Get_count(&status, MPI_LONG, &count);
  CHECK(count == 1 && in[0] == -0x01020304L - (world_size - 1) && in[1] == 0);
  free(all);
  close_scratch(file);
}

static void sequential_mode(void) {
  MPI_File file = open_scratch(MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
  CHECK_ERROR(MPI_File_seek(file, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION);
  OK(MPI_File_write_ordered(file, "head", 4, MPI_CHAR, MPI_STATUS_IGNORE));
  set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT);
  OK(MPI_File_write_ordered(file, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE));
  int* all = contents(file, 2 * world_size);
  CHECK_EQ(all[world_size + world_rank], world_rank);
  CHECK_ERROR(MPI_File_read_shared(file, all, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS);
  free(all);
  close_scratch(file);
}

static void check_open_fails(const char* name, int mode, int error_class) {
  MPI_File file;
  CHECK_ERROR(MPI_File_open(MPI_COMM_WORLD, name, mode, MPI_INFO_NULL, &file), error_class);
  CHECK(file == MPI_FILE_NULL);
}

static void bad_input(void) {
  check_open_fails(path, MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
  check_open_fails(directory, MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
  check_open_fails(path, MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_ERR_AMODE);
  check_open_fails(path, MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_ERR_AMODE);

  MPI_File file = open_scratch(MPI_MODE_RDWR), reader;
  MPI_Status status;
  int data[2] = {0};
  check_open_fails(path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL, MPI_ERR_FILE_EXISTS);
  if (world_size > 1) {
    check_open_fails(path, world_rank == 1 ? MPI_MODE_RDWR : MPI_MODE_RDONLY, MPI_ERR_NOT_SAME);
    check_open_fails(world_rank == 1 ? "files-absent" : path, MPI_MODE_RDONLY,
                     MPI_ERR_NO_SUCH_FILE);
    CHECK_ERROR(MPI_File_set_size(file, world_rank), MPI_ERR_NOT_SAME);
  }
  CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "cray", MPI_INFO_NULL),
              MPI_ERR_UNSUPPORTED_DATAREP);
  CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_CHAR, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
  set_view(file, 64, MPI_INT);
  CHECK_ERROR(MPI_File_write(file, data, 3, MPI_CHAR, &status), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_File_write(file, data, -1, MPI_INT, &status), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_File_write_at(file, -1, data, 1, MPI_INT, &status), MPI_ERR_ARG);
  CHECK_ERROR(MPI_File_write_at(file, (1LL << 61) - 2, data, 1, MPI_INT, &status), MPI_ERR_ARG);
  CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
  CHECK_ERROR(MPI_File_read_all_end(file, data, &status), MPI_ERR_IO);
  CHECK_ERROR(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE);

  OK(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &reader));
  CHECK_ERROR(MPI_File_write(reader, data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
  OK(MPI_File_close(&reader));
  close_scratch(file);

  /* Only one rank writes, and all hear that the device is full. */
  OK(MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
  CHECK_ERROR(MPI_File_write_all(file, data, world_rank == 0, MPI_INT, &status), MPI_ERR_NO_SPACE);
  static char large[1 << 16];
  MPI_Request request;
  OK(MPI_File_iwrite(file, large, sizeof large, MPI_CHAR, &request));
  CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE);
  OK(MPI_File_close(&file));
}

int main(void) {
  test_begin();
  if (world_rank == 0) CHECK(mkdtemp(directory) != NULL);
  MPI_Bcast(directory, sizeof directory, MPI_CHAR, 0, MPI_COMM_WORLD);
  snprintf(path, sizeof path, "%s/data", directory);

  for (int form = 0; form < forms; ++form) interleaved(form, 1 + form % 3, form % 2, 50);
  interleaved(1, 7, 0, 160000); /* More than is staged or exchanged at a time. */
  interleaved(6, 10000, 3, 3);  /* Runs too long to be worth exchanging. */
  interleaved(2, 500, 1, 40);   /* Large enough to go on in the background. */
  interleaved(8, 20000, 0, 2);
  sizes_and_seeking();
  shared_pointer();
  atomic_mode();
  append_and_delete();
  if (on_onward()) {
    sparse_collective_write();
    external32();
    sequential_mode();
    bad_input();
  }

  if (world_rank == 0) CHECK(rmdir(directory) == 0);
  return test_end();
}
