/* Sessions: with no MPI_Init, several at once, around the world model, and after it. */
#include "check.h"

static int handled;

static void count_error(MPI_Session* session, int* code, ...) {
  (void)session;
  (void)code;
  ++handled;
}

static MPI_Session open_session(void) {
  MPI_Session session;
  CHECK_EQ(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
  return session;
}

static MPI_Comm world_of(MPI_Session session) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "onward.test", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  MPI_Group_free(&group);
  MPI_Comm_rank(comm, &world_rank);
  MPI_Comm_size(comm, &world_size);
  return comm;
}

enum { long_count = 1 << 20 };
static int out[long_count], in[long_count];

/* Around the ring, with no request left by which to tell when the buffers are free. */
static void start_and_forget(MPI_Comm comm) {
  MPI_Request request;
  for (int i = 0; i < long_count; ++i) out[i] = i + 1;
  MPI_Isend(out, long_count, MPI_INT, (world_rank + 1) % world_size, 1, comm, &request);
  MPI_Request_free(&request);
  MPI_Irecv(in, long_count, MPI_INT, MPI_ANY_SOURCE, 1, comm, &request);
  MPI_Request_free(&request);
}

static void check_that_buffers_are_free(void) {
  memset(out, 0, sizeof out);
  for (int i = 0; i < long_count; ++i) CHECK_EQ(in[i], i + 1);
  memset(in, 0, sizeof in);
}

static void use_and_close(MPI_Session session) {
  MPI_Comm comm = world_of(session);
  int sum = 0;
  MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, comm);
  CHECK_EQ(sum, world_size * (world_size - 1) / 2);
  start_and_forget(comm);
  MPI_Comm_disconnect(&comm);
  check_that_buffers_are_free();

  comm = world_of(session);
  start_and_forget(comm);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  check_that_buffers_are_free();
  CHECK(session == MPI_SESSION_NULL);
}

static void process_sets(MPI_Session session) {
  char text[MPI_MAX_PSET_NAME_LEN];
  int count = 0;
  int length = 0;
  MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
  CHECK_EQ(count, 2);
  MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
  CHECK_EQ(length, sizeof "mpi://WORLD");
  MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, text);
  MPI_Info info;
  MPI_Session_get_pset_info(session, text, &info);
  int found = 0;
  MPI_Info_get_string(info, "mpi_size", &length, text, &found);
  CHECK_EQ(strtol(text, NULL, 10), world_size);
  MPI_Info_free(&info);
  MPI_Group group;
  CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://none", &group), MPI_ERR_ARG);
}

/* A session's buffer serves what derives from it, and nothing of another session. */
static void buffers(MPI_Session session, MPI_Comm own, MPI_Comm foreign) {
  static char room[MPI_BSEND_OVERHEAD + sizeof(int)];
  MPI_Comm derived;
  MPI_Comm_dup(own, &derived);
  MPI_Session_attach_buffer(session, room, sizeof room);
  CHECK_ERROR(MPI_Bsend(&world_size, 1, MPI_INT, world_rank, 0, foreign), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Bsend(&world_size, 1, MPI_INT, world_rank, 0, derived), MPI_SUCCESS);
  int value = 0;
  MPI_Recv(&value, 1, MPI_INT, world_rank, 0, derived, MPI_STATUS_IGNORE);
  CHECK_EQ(value, world_size);
  void* address = NULL;
  MPI_Session_detach_buffer(session, &address, &value);
  CHECK(address == room);
  MPI_Comm_free(&derived);
}

static void halves(MPI_Comm comm) {
  MPI_Group all;
  MPI_Group parts[2];
  MPI_Comm_group(comm, &all);
  for (int i = 0; i < 2; ++i) {
    int range[1][3] = {{i, world_size - 1, 2}};
    MPI_Group_range_incl(all, 1, range, &parts[i]);
  }
  const int side = world_rank % 2;
  MPI_Comm inter;
  CHECK_ERROR(MPI_Comm_create_from_group(all, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, NULL),
              MPI_ERR_ARG);
  MPI_Intercomm_create_from_groups(parts[side], 0, parts[!side], 0, "halves", MPI_INFO_NULL,
                                   MPI_ERRORS_ARE_FATAL, &inter);
  int lowest = -1;
  MPI_Allreduce(&world_rank, &lowest, 1, MPI_INT, MPI_MIN, inter);
  CHECK_EQ(lowest, !side);
  MPI_Comm_free(&inter);
  MPI_Group_free(&parts[0]);
  MPI_Group_free(&parts[1]);
  MPI_Group_free(&all);
}

static void a_failed_start_calls_the_given_handler(void) {
  MPI_Errhandler handler;
  MPI_Info info;
  MPI_Session session;
  MPI_Session_create_errhandler(count_error, &handler);
  MPI_Info_create(&info);
  MPI_Info_set(info, "thread_level", "plenty");
  CHECK_ERROR(MPI_Session_init(info, handler, &session), MPI_ERR_ARG);
  CHECK_EQ(handled, 1);
  MPI_Info_free(&info);
  MPI_Errhandler_free(&handler);
}

int main(void) {
  a_failed_start_calls_the_given_handler();
  MPI_Session first = open_session();
  MPI_Session second = open_session();
  MPI_Comm comms[2] = {world_of(first), world_of(second)};
  int flag = 1;
  MPI_Initialized(&flag);
  CHECK(!flag);
  process_sets(first);
  buffers(first, comms[0], comms[1]);
  if (world_size > 1) halves(comms[1]);
  MPI_Comm_free(&comms[0]);
  MPI_Comm_free(&comms[1]);
  use_and_close(first);
  use_and_close(second);

  MPI_Session around = open_session();
  test_begin();
  start_and_forget(MPI_COMM_WORLD);
  test_end();
  check_that_buffers_are_free();
  MPI_Finalized(&flag);
  CHECK(flag);
  use_and_close(around);
  use_and_close(open_session());
  return 0;
}
