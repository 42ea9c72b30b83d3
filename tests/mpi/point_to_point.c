/* Sends, receives and probes in every mode. Each rank sends to the next and hears the previous. */
#include "check.h"

static int next, previous;

static unsigned char pattern(int rank, size_t i) {
  return (unsigned char)(rank * 31 + i * 7 + i / 251);
}

static unsigned char* filled(int size) {
  unsigned char* bytes = malloc((size_t)size + 1);
  for (int i = 0; i < size; ++i) bytes[i] = pattern(world_rank, i);
  return bytes;
}

static void check_from_previous(const unsigned char* bytes, int size) {
  for (int i = 0; i < size; ++i) CHECK_EQ(bytes[i], pattern(previous, i));
}

static void check_status(const MPI_Status* status, int source, int tag, int bytes) {
  int count = -1;
  int cancelled = -1;
  MPI_Get_count(status, MPI_BYTE, &count);
  MPI_Test_cancelled(status, &cancelled);
  CHECK_EQ(status->MPI_SOURCE, source);
  CHECK_EQ(status->MPI_TAG, tag);
  CHECK_EQ(count, bytes);
  CHECK_EQ(cancelled, 0);
}

static void every_mode(int size) {
  typedef int blocking_send(const void*, int, MPI_Datatype, int, int, MPI_Comm);
  typedef int started_send(const void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);
  blocking_send* const blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
  started_send* const nonblocking[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
  started_send* const persistent[] = {MPI_Send_init, MPI_Ssend_init, MPI_Rsend_init,
                                      MPI_Bsend_init};
  unsigned char* out = filled(size);
  unsigned char* in = malloc((size_t)size + 1);
  int room = size + MPI_BSEND_OVERHEAD;
  void* attached = malloc(room);

  for (int tag = 0; tag < 12; ++tag) {
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Status status;
    memset(in, 0, size);
    MPI_Buffer_attach(attached, room);
    MPI_Irecv(in, size + 1, MPI_BYTE, previous, MPI_ANY_TAG, MPI_COMM_WORLD, &receive);
    MPI_Barrier(MPI_COMM_WORLD); /* A ready send needs its receive posted. */
    if (tag < 4) {
      blocking[tag](out, size, MPI_BYTE, next, tag, MPI_COMM_WORLD);
    } else if (tag < 8) {
      nonblocking[tag - 4](out, size, MPI_BYTE, next, tag, MPI_COMM_WORLD, &send);
    } else {
      persistent[tag - 8](out, size, MPI_BYTE, next, tag, MPI_COMM_WORLD, &send);
      MPI_Start(&send);
    }
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    if (tag >= 8) MPI_Request_free(&send);
    MPI_Wait(&receive, &status);
    CHECK(send == MPI_REQUEST_NULL && receive == MPI_REQUEST_NULL);
    check_status(&status, previous, tag, size);
    check_from_previous(in, size);
    MPI_Buffer_detach(&attached, &room);
    CHECK_EQ(room, size + MPI_BSEND_OVERHEAD);
  }

  MPI_Status status;
  memset(in, 0, size);
  MPI_Sendrecv(out, size, MPI_BYTE, next, 20, in, size, MPI_BYTE, MPI_ANY_SOURCE, 20,
               MPI_COMM_WORLD, &status);
  check_status(&status, previous, 20, size);
  check_from_previous(in, size);
  MPI_Sendrecv_replace(out, size, MPI_BYTE, next, 21, previous, 21, MPI_COMM_WORLD, &status);
  check_status(&status, previous, 21, size);
  check_from_previous(out, size);
  free(attached);
  free(in);
  free(out);
}

static void synchronous_send_waits_for_its_receive(void) {
  MPI_Request send;
  int value = -1;
  int done = 0;
  MPI_Issend(&world_rank, 1, MPI_INT, next, 0, MPI_COMM_WORLD, &send);
  MPI_Probe(previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Test(&send, &done, MPI_STATUS_IGNORE);
  CHECK(!done);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Recv(&value, 1, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  CHECK_EQ(value, previous);
}

/* With no receive posted anywhere, only a local return avoids a deadlock. */
static void buffered_sends_are_local(void) {
  enum { size = 1 << 20, messages = 3 };
  int room = messages * (size + MPI_BSEND_OVERHEAD);
  void* attached = malloc(room);
  unsigned char* bytes = filled(size);
  MPI_Buffer_attach(attached, room);
  for (int i = 0; i < messages; ++i) MPI_Bsend(bytes, size, MPI_BYTE, next, i, MPI_COMM_WORLD);
  for (int i = messages; i-- > 0;) {
    memset(bytes, 0, size);
    MPI_Recv(bytes, size, MPI_BYTE, previous, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_from_previous(bytes, size);
  }
  MPI_Buffer_detach(&attached, &room);
  free(bytes);
  free(attached);
}

static void probes(void) {
  const int values[3] = {10, 11, 12};
  int got[3] = {0};
  int found = 1;
  MPI_Request sends[3];
  MPI_Request receive;
  MPI_Message first, second;
  MPI_Status status;

  MPI_Iprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &found, &status);
  CHECK(!found);
  MPI_Improbe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &found, &first, &status);
  CHECK(!found);
  for (int i = 0; i < 3; ++i) MPI_Isend(&values[i], 1, MPI_INT, next, 5, MPI_COMM_WORLD, &sends[i]);
  while (!found) MPI_Iprobe(previous, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &status);
  check_status(&status, previous, 5, sizeof(int));

  MPI_Mprobe(MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &first, &status);
  check_status(&status, previous, 5, sizeof(int));
  for (found = 0; !found;) MPI_Improbe(previous, 5, MPI_COMM_WORLD, &found, &second, &status);
  MPI_Recv(&got[2], 1, MPI_INT, previous, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Imrecv(&got[1], 1, MPI_INT, &second, &receive);
  MPI_Mrecv(&got[0], 1, MPI_INT, &first, &status);
  check_status(&status, previous, 5, sizeof(int));
  MPI_Wait(&receive, &status);
  check_status(&status, previous, 5, sizeof(int));
  CHECK(first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL);
  CHECK(memcmp(got, values, sizeof got) == 0);
  for (int i = 0; i < 3; ++i) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
}

static void null_process(void) {
  int value = 7;
  int found = 0;
  MPI_Status status;
  MPI_Request request;
  MPI_Message message;
  MPI_Ssend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &status);
  check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
  MPI_Irecv(&value, 1, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, &status);
  if (on_onward()) check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
  MPI_Iprobe(MPI_PROC_NULL, 3, MPI_COMM_WORLD, &found, &status);
  CHECK(found && status.MPI_SOURCE == MPI_PROC_NULL);
  MPI_Mprobe(MPI_PROC_NULL, 3, MPI_COMM_WORLD, &message, &status);
  CHECK(message == MPI_MESSAGE_NO_PROC);
  MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
  check_status(&status, MPI_PROC_NULL, MPI_ANY_TAG, 0);
  CHECK_EQ(value, 7);
  MPI_Sendrecv(NULL, 0, MPI_INT, next, 0, NULL, 0, MPI_INT, previous, 0, MPI_COMM_WORLD, &status);
  check_status(&status, previous, 0, 0);
}

/* A pending request must keep its datatype and its communicator alive. */
static void handles_freed_in_flight(void) {
  enum { count = 50000 };
  static int out[2 * count], in[2 * count];
  MPI_Datatype every_other;
  MPI_Comm comm;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  for (int i = 0; i < 2 * count; ++i) out[i] = i + world_rank;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  MPI_Isend(out, 1, every_other, next, 0, comm, &requests[0]);
  MPI_Irecv(in + 1, 1, every_other, previous, 0, comm, &requests[1]);
  MPI_Type_free(&every_other);
  MPI_Comm_free(&comm);
  MPI_Waitall(2, requests, statuses);
  for (int i = 0; i < 2 * count; ++i) CHECK_EQ(in[i], i % 2 ? i - 1 + previous : 0);
}

int main(void) {
  test_begin();
  next = (world_rank + 1) % world_size;
  previous = (world_rank + world_size - 1) % world_size;
  const int sizes[] = {0, 8, 5000, 300001};
  for (int i = 0; i < 4; ++i) every_mode(sizes[i]);
  synchronous_send_waits_for_its_receive();
  buffered_sends_are_local();
  probes();
  null_process();
  handles_freed_in_flight();
  return test_end();
}
