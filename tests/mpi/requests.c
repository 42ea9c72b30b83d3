/* Every way to complete, restart, cancel and free a request. */
#include "check.h"

enum { many = 100 };
static int next, previous;
static int inbox[many];
static MPI_Request pending[many];
static MPI_Status statuses[many];

static void post_receives(void) {
  for (int i = 0; i < many; ++i) {
    inbox[i] = -1;
    MPI_Irecv(&inbox[i], 1, MPI_INT, previous, i, MPI_COMM_WORLD, &pending[i]);
  }
}

static void send_tag(int tag) { MPI_Send(&tag, 1, MPI_INT, next, tag, MPI_COMM_WORLD); }

static void check_completed(int i, const MPI_Status* status) {
  CHECK(pending[i] == MPI_REQUEST_NULL);
  CHECK_EQ(inbox[i], i);
  CHECK_EQ(status->MPI_TAG, i);
  CHECK_EQ(status->MPI_SOURCE, previous);
}

static void nothing_completes_early(void) {
  int flag = 1, index = 0, count = 1, indices[many];
  MPI_Test(&pending[0], &flag, statuses);
  CHECK(!flag);
  MPI_Testall(many, pending, &flag, statuses);
  CHECK(!flag);
  MPI_Testany(many, pending, &index, &flag, statuses);
  CHECK(!flag && index == MPI_UNDEFINED);
  MPI_Testsome(many, pending, &count, indices, statuses);
  CHECK_EQ(count, 0);
  MPI_Request_get_status(pending[0], &flag, statuses);
  CHECK(!flag);
}

static void all_null(void) {
  int flag = 0, index = 0, count = 0, indices[many];
  MPI_Waitany(many, pending, &index, statuses);
  CHECK(index == MPI_UNDEFINED && statuses->MPI_TAG == MPI_ANY_TAG);
  MPI_Testany(many, pending, &index, &flag, statuses);
  CHECK(flag && index == MPI_UNDEFINED);
  MPI_Waitsome(many, pending, &count, indices, statuses);
  CHECK_EQ(count, MPI_UNDEFINED);
  MPI_Testsome(many, pending, &count, indices, statuses);
  CHECK_EQ(count, MPI_UNDEFINED);
  MPI_Waitall(many, pending, statuses);
  CHECK_EQ(statuses[many - 1].MPI_SOURCE, MPI_ANY_SOURCE);
  MPI_Waitall(0, NULL, statuses);
}

enum form { wait_all, test_all, wait_any, test_any, wait_some, test_some, get_status, forms };

/* Returns how many requests the call completed. */
static int complete_with(enum form form) {
  int flag = 1, count = 1, indices[many];
  for (int i = 0; i < many; ++i) indices[i] = i;
  if (form == wait_all) MPI_Waitall(many, pending, statuses);
  if (form == test_all) MPI_Testall(many, pending, &flag, statuses);
  if (form == wait_any) MPI_Waitany(many, pending, indices, statuses);
  if (form == test_any) MPI_Testany(many, pending, indices, &flag, statuses);
  if (form == wait_some) MPI_Waitsome(many, pending, &count, indices, statuses);
  if (form == test_some) MPI_Testsome(many, pending, &count, indices, statuses);
  if (form == get_status) {
    while (pending[indices[0]] == MPI_REQUEST_NULL) ++indices[0];
    MPI_Request_get_status(pending[indices[0]], &flag, statuses);
    if (flag) MPI_Request_free(&pending[indices[0]]);
  }
  if (!flag) return 0;
  if (form == wait_all || form == test_all) count = many;
  for (int i = 0; i < count; ++i) check_completed(indices[i], &statuses[i]);
  return count;
}

static void every_completion(void) {
  for (int form = 0; form < forms; ++form) {
    post_receives();
    nothing_completes_early();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = many; i-- > 0;) send_tag(i);
    for (int done = 0; done < many;) done += complete_with(form);
    all_null();
  }
}

static void persistent_requests(void) {
  int out = 0, in = -1, flag = 0;
  MPI_Request pair[2];
  MPI_Recv_init(&in, 1, MPI_INT, previous, MPI_ANY_TAG, MPI_COMM_WORLD, &pair[0]);
  MPI_Ssend_init(&out, 1, MPI_INT, next, 4, MPI_COMM_WORLD, &pair[1]);
  for (int round = 0; round < 20; ++round) {
    MPI_Test(&pair[0], &flag, statuses); /* Inactive, so like a null request. */
    CHECK(flag && statuses->MPI_TAG == MPI_ANY_TAG);
    out = round;
    MPI_Startall(2, pair);
    MPI_Waitall(2, pair, statuses);
    CHECK(in == round && statuses[0].MPI_TAG == 4 && pair[0] != MPI_REQUEST_NULL);
  }
  MPI_Start(&pair[0]);
  MPI_Cancel(&pair[0]);
  MPI_Wait(&pair[0], statuses);
  MPI_Test_cancelled(statuses, &flag);
  CHECK(flag);
  MPI_Request_free(&pair[0]);
  MPI_Request_free(&pair[1]);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void cancelled_receives(void) {
  int cancelled = 0;
  post_receives();
  send_tag(1);
  send_tag(0);
  MPI_Wait(&pending[0], MPI_STATUS_IGNORE); /* So the message before it has been matched too. */
  for (int i = 1; i < many; ++i) {
    MPI_Cancel(&pending[i]);
    MPI_Wait(&pending[i], statuses);
    MPI_Test_cancelled(statuses, &cancelled);
    CHECK_EQ(cancelled, i != 1);
    CHECK_EQ(inbox[i], i == 1 ? 1 : -1);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

/* With no receive posted, a synchronous send can only end as cancelled, and leaves no message. */
static void cancelled_sends(void) {
  static int values[300000];
  for (int round = 0; round < 4; ++round) {
    int cancelled = 0, left = 1;
    MPI_Request send;
    MPI_Issend(values, round % 2 ? 300000 : 1, MPI_INT, round < 2 ? next : world_rank, 0,
               MPI_COMM_WORLD, &send);
    MPI_Cancel(&send);
    MPI_Wait(&send, statuses);
    MPI_Test_cancelled(statuses, &cancelled);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &left, MPI_STATUS_IGNORE);
    CHECK(cancelled && !left);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

/* mpi4py looks only once, and receives the message unless that shows it withdrawn. */
static void a_send_to_oneself_is_cancelled_at_once(void) {
  int done = 0, cancelled = 0;
  MPI_Request send;
  MPI_Issend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &send);
  MPI_Probe(0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Cancel(&send);
  MPI_Test(&send, &done, statuses);
  MPI_Test_cancelled(statuses, &cancelled);
  CHECK(done && cancelled);
}

/* They still arrive, also when the sender goes straight into MPI_Finalize. */
static void freed_sends(void) {
  enum { count = 40000 };
  static int out[count], in[count];
  out[count - 1] = 77;
  for (int i = 0; i < many && world_rank == 0; ++i) {
    MPI_Request send;
    MPI_Isend(out, count, MPI_INT, next, i, MPI_COMM_WORLD, &send);
    MPI_Request_free(&send);
    CHECK(send == MPI_REQUEST_NULL);
  }
  for (int i = 0; i < many && previous == 0; ++i) {
    in[count - 1] = 0;
    MPI_Recv(in, count, MPI_INT, 0, i, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(in[count - 1], 77);
  }
}

/* The messages come while the list is searched. MPI_Waitsome must pass over none that has come. */
static void messages_during_a_search(void) {
  for (int round = 0; round < 40; ++round) {
    post_receives();
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = many / 2; tag < many; ++tag) send_tag(tag);
    for (int done = many / 2, count = 1, indices[many]; done < many; done += count) {
      int oldest = many / 2;
      while (pending[oldest] == MPI_REQUEST_NULL) ++oldest;
      /* Lets several arrive unseen, for one poll to complete. */
      for (const double start = MPI_Wtime(); round % 2 == 1 && MPI_Wtime() < start + 2e-4;)
        continue;
      if (round % 2 == 0) MPI_Waitany(many, pending, indices, statuses);
      if (round % 2 == 1) MPI_Waitsome(many, pending, &count, indices, statuses);
      for (int i = 0; i < count; ++i) check_completed(indices[i], &statuses[i]);
      /* They come in order, so whichever ended the wait, the oldest had come by then. */
      if (round % 2 == 1) CHECK_EQ(indices[0], oldest);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int tag = 0; tag < many / 2; ++tag) send_tag(tag);
    MPI_Waitall(many, pending, statuses);
  }
}

int main(void) {
  test_begin();
  next = (world_rank + 1) % world_size;
  previous = (world_rank + world_size - 1) % world_size;
  every_completion();
  if (on_onward()) messages_during_a_search();
  persistent_requests();
  cancelled_receives();
  if (on_onward()) cancelled_sends(); /* MPICH's wait is not local here. */
  if (on_onward()) a_send_to_oneself_is_cancelled_at_once();
  freed_sends();
  if (!on_onward()) MPI_Barrier(MPI_COMM_WORLD); /* MPICH hangs in MPI_Finalize without it. */
  return test_end();
}
