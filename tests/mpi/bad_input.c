/* Wrong arguments get the right class and a message, and the job goes on. */
#include <stdint.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define FOREIGN(type, number) ((type)(intptr_t)(number))

static int value;

static void check_message(int code, const char* call, const char* cause) {
  char text[MPI_MAX_ERROR_STRING], start[100];
  int length = 0;
  MPI_Error_string(code, text, &length);
  snprintf(start, sizeof start, "%s on rank %d: ", call, world_rank);
  if (strstr(text, start) != text || !strstr(text, cause)) test_fail(__FILE__, __LINE__, text);
}

static void envelopes(void) {
  MPI_Request request;
  CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, world_size, 0, WORLD), MPI_ERR_RANK);
  check_message(MPI_ERR_RANK, "MPI_Send", "MPI_COMM_WORLD has the ranks 0 to");
  CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Irecv(&value, 1, MPI_INT, -77, 0, WORLD, &request), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Probe(world_size, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Isend(&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &request), MPI_ERR_TAG);
  CHECK_ERROR(MPI_Recv(&value, 1, MPI_INT, 0, -9, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TAG);
  CHECK_ERROR(MPI_Send_init(&value, -1, MPI_INT, 0, 0, WORLD, &request), MPI_ERR_COUNT);
  check_message(MPI_ERR_COUNT, "MPI_Send_init", "-1");
  CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Isend(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
}

static void handles(void) {
  const uint32_t numbers[] = {0, 1, 12345, 0x7fffffff, 0xc0000000, 0xdeadbeef, 0xffffffff};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; ++i) {
    MPI_Request request = FOREIGN(MPI_Request, numbers[i]);
    MPI_Message message = FOREIGN(MPI_Message, numbers[i]);
    CHECK_ERROR(MPI_Comm_size(FOREIGN(MPI_Comm, numbers[i]), &value), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Send(&value, 1, FOREIGN(MPI_Datatype, numbers[i]), 0, 0, WORLD), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Group_size(FOREIGN(MPI_Group, numbers[i]), &value), MPI_ERR_GROUP);
    CHECK_ERROR(MPI_Info_get_nkeys(FOREIGN(MPI_Info, numbers[i]), &value), MPI_ERR_INFO);
    CHECK_ERROR(MPI_Comm_set_errhandler(WORLD, FOREIGN(MPI_Errhandler, numbers[i])), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_set_attr(WORLD, (int)numbers[i], NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
  }
  CHECK_ERROR(MPI_Comm_size(FOREIGN(MPI_Comm, MPI_INT), &value), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Comm_size(MPI_COMM_NULL, &value), MPI_ERR_COMM);
  check_message(MPI_ERR_COMM, "MPI_Comm_size", "MPI_COMM_NULL");

  MPI_Comm comm = WORLD, stale;
  CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_COMM);
  MPI_Comm_dup(WORLD, &comm);
  stale = comm;
  MPI_Comm_free(&comm);
  MPI_Comm_dup(WORLD, &comm); /* It takes the freed one's place. */
  CHECK_ERROR(MPI_Comm_size(stale, &value), MPI_ERR_COMM);
  check_message(MPI_ERR_COMM, "MPI_Comm_size", "freed");
  MPI_Comm_free(&comm);
}

static void requests(void) {
  MPI_Request twice[2], request = MPI_REQUEST_NULL;
  MPI_Status statuses[2];
  CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST);
  CHECK_ERROR(MPI_Cancel(&request), MPI_ERR_REQUEST);
  CHECK_ERROR(MPI_Waitall(-1, twice, statuses), MPI_ERR_COUNT);
  MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &twice[0]);
  twice[1] = twice[0];
  CHECK_ERROR(MPI_Start(&twice[0]), MPI_ERR_REQUEST);
  CHECK_ERROR(MPI_Waitall(2, twice, statuses), MPI_ERR_REQUEST);
  MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
  MPI_Start(&request);
  CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
  MPI_Request_free(&request);
}

/* On a communicator of its own: a late failure must find that one's handler. */
static void truncation(int count) {
  const int next = (world_rank + 1) % world_size;
  int* out = calloc(count, sizeof(int));
  int in[3] = {0, 0, -1}, received = 0;
  MPI_Comm comm;
  MPI_Request sends[4], receives[2];
  MPI_Status statuses[2];
  MPI_Message message;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  out[1] = 42;
  for (int i = 0; i < 4; ++i) MPI_Isend(out, i == 3 ? 1 : count, MPI_INT, next, i, comm, &sends[i]);

  CHECK_ERROR(MPI_Recv(in, 2, MPI_INT, MPI_ANY_SOURCE, 0, comm, statuses), MPI_ERR_TRUNCATE);
  check_message(MPI_ERR_TRUNCATE, "MPI_Recv", "bytes");
  MPI_Get_count(statuses, MPI_INT, &received);
  CHECK(received == 2 && in[1] == 42);
  MPI_Mprobe(MPI_ANY_SOURCE, 1, comm, &message, statuses);
  CHECK_ERROR(MPI_Mrecv(in, -2, MPI_INT, &message, statuses), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Mrecv(in, 2, MPI_INT, &message, statuses), MPI_ERR_TRUNCATE);
  MPI_Irecv(in, 2, MPI_INT, MPI_ANY_SOURCE, 2, comm, &receives[0]);
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 3, comm, &receives[1]);
  CHECK_ERROR(MPI_Waitall(2, receives, statuses), MPI_ERR_IN_STATUS);
  CHECK(statuses[0].MPI_ERROR == MPI_ERR_TRUNCATE && statuses[1].MPI_ERROR == MPI_SUCCESS);
  CHECK(receives[0] == MPI_REQUEST_NULL && receives[1] == MPI_REQUEST_NULL && in[2] == -1);

  for (int i = 0; i < 4; ++i) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
  test_return_errors();
  MPI_Comm_free(&comm);
  free(out);
}

static void buffered_sends(void) {
  static char attached[100 + MPI_BSEND_OVERHEAD], bytes[101];
  void* detached;
  CHECK_ERROR(MPI_Bsend(bytes, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
  MPI_Buffer_attach(attached, sizeof attached);
  CHECK_ERROR(MPI_Buffer_attach(attached, sizeof attached), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Bsend(bytes, 101, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
  for (int i = 0; i < 3; ++i) { /* The room comes back. */
    CHECK_EQ(MPI_Bsend(bytes, 100, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_SUCCESS);
    MPI_Recv(bytes, 100, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  }
  MPI_Buffer_detach(&detached, &value);
}

static int refuse(MPI_Comm comm, int key, void* extra, void* in, void* out, int* flag) {
  (void)comm, (void)key, (void)extra, (void)in, (void)out, (void)flag;
  return MPI_ERR_OTHER;
}

static void objects(void) {
  MPI_Group world, made;
  MPI_Comm comm;
  MPI_Info info;
  void* memory;
  int key, no_stride[1][3] = {{0, 1, 0}};
  char long_key[MPI_MAX_INFO_KEY + 2] = {0};
  MPI_Comm_group(WORLD, &world);
  CHECK_ERROR(MPI_Group_incl(world, 2, (int[]){0, 0}, &made), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Group_excl(world, 1, &world_size, &made), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Group_range_incl(world, 1, no_stride, &made), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Comm_create(MPI_COMM_SELF, world, &comm), MPI_ERR_GROUP);
  CHECK_ERROR(MPI_Comm_split(WORLD, -5, 0, &comm), MPI_ERR_ARG);
  MPI_Group_free(&world);

  MPI_Info_create(&info);
  memset(long_key, 'k', sizeof long_key - 1);
  CHECK_ERROR(MPI_Info_set(info, long_key, "v"), MPI_ERR_INFO_KEY);
  CHECK_ERROR(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
  CHECK_ERROR(MPI_Info_get_nthkey(info, 0, long_key), MPI_ERR_ARG);
  MPI_Info_free(&info);

  CHECK_ERROR(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
  MPI_Comm_create_keyval(refuse, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  CHECK_ERROR(MPI_Type_set_attr(MPI_INT, key, NULL), MPI_ERR_KEYVAL);
  MPI_Comm_set_attr(WORLD, key, NULL);
  CHECK_ERROR(MPI_Comm_dup(WORLD, &comm), MPI_ERR_OTHER);
  CHECK(comm == MPI_COMM_NULL);
  int freed_key = key;
  MPI_Comm_free_keyval(&key);
  int same_key = freed_key;
  CHECK_ERROR(MPI_Comm_free_keyval(&same_key), LIKE_MPICH ? MPI_SUCCESS : MPI_ERR_KEYVAL);
  CHECK_ERROR(MPI_Comm_set_attr(WORLD, freed_key, NULL), MPI_ERR_KEYVAL);
  CHECK_ERROR(MPI_Comm_delete_attr(WORLD, freed_key), MPI_SUCCESS);
  CHECK_ERROR(MPI_Comm_delete_attr(WORLD, freed_key), MPI_ERR_KEYVAL);

  CHECK_ERROR(MPI_Alloc_mem(-1, MPI_INFO_NULL, &memory), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Free_mem(&value), MPI_ERR_BASE);
  CHECK_ERROR(MPI_Error_class(-3, &value), MPI_ERR_ARG);
}

int main(void) {
  test_begin();
  test_return_errors();
  envelopes();
  handles();
  requests();
  truncation(3);
  truncation(200000);
  buffered_sends();
  objects();
  return test_end();
}
