/* Partitioned transfers, and generalised requests. */
#include <pthread.h>

#include "check.h"

enum { parts = 6, each = 20000, total = parts * each };
static int sent[total], received[2 * total];
static int next, before;

/* The receiver has other partitions, of strided elements that the sender's cut through. */
static void divided_differently(void) {
  enum { per_element = total / 4 };
  MPI_Datatype strided, element;
  MPI_Request requests[2], ordinary;
  MPI_Status statuses[2];
  int stray = 0, flag = 0, count = 0;
  MPI_Type_vector(per_element, 1, 2, MPI_INT, &strided);
  MPI_Type_create_resized(strided, 0, 2 * sizeof(int) * per_element, &element);
  MPI_Type_commit(&element);
  MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &ordinary);
  MPI_Psend_init(sent, parts, each, MPI_INT, next, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(received, 2, 2, element, before, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
  MPI_Type_free(&strided);
  MPI_Type_free(&element);
  CHECK_ERROR(MPI_Pready(0, requests[0]), MPI_ERR_REQUEST);

  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < total; ++i) sent[i] = i + round + world_rank;
    MPI_Startall(2, requests);
    MPI_Pready_list(3, (int[]){5, 3, 4}, requests[0]);
    CHECK_ERROR(MPI_Pready(3, requests[0]), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready(parts, requests[0]), MPI_ERR_ARG);
    for (flag = 0; !flag;) MPI_Parrived(requests[1], 1, &flag);
    CHECK_EQ(received[total], total / 2 + round + before);
    MPI_Parrived(requests[1], 0, &flag);
    CHECK(!flag);
    MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE);
    CHECK(!flag);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pready_range(0, 2, requests[0]);
    MPI_Waitall(2, requests, statuses);
    for (int i = 0; i < total; ++i)
      CHECK(received[2 * i] == i + round + before && received[2 * i + 1] == 0);
    MPI_Get_count(&statuses[1], MPI_INT, &count);
    CHECK(count == total && statuses[1].MPI_SOURCE == before && statuses[1].MPI_TAG == 5);
  }
  MPI_Cancel(&ordinary);
  MPI_Wait(&ordinary, &statuses[0]);
  MPI_Test_cancelled(&statuses[0], &flag);
  CHECK(flag);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
}

static void pairs_follow_the_order_of_their_making(void) {
  int out[2] = {10, 11}, in[2] = {0};
  MPI_Request requests[4];
  /* A pair that is never used still counts. */
  MPI_Precv_init(in, 1, 1, MPI_INT, before, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Request_free(&requests[0]);
  MPI_Psend_init(out, 1, 1, MPI_INT, next, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Request_free(&requests[0]);
  for (int i = 0; i < 2; ++i) {
    MPI_Psend_init(&out[i], 1, 1, MPI_INT, next, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
    MPI_Precv_init(&in[i], 1, 1, MPI_INT, before, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &requests[2 + i]);
  }
  MPI_Startall(4, requests);
  MPI_Pready(0, requests[1]);
  MPI_Pready(0, requests[0]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  CHECK(in[0] == 10 && in[1] == 11);
  for (int i = 0; i < 4; ++i) MPI_Request_free(&requests[i]);
}

static void empty_partitions_arrive_only_when_ready(void) {
  MPI_Request requests[2];
  int flag = 1;
  MPI_Psend_init(sent, 1, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(received, 1, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Parrived(requests[1], 0, &flag);
  CHECK(!flag);
  MPI_Pready(0, requests[0]);
  while (!flag) MPI_Parrived(requests[1], 0, &flag);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
}

static void* make_ready(void* request) {
  static int taken = 0;
  MPI_Pready(__atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED), *(MPI_Request*)request);
  return NULL;
}

static void too_long_and_from_threads(void) {
  MPI_Request send, receive;
  pthread_t threads[parts];
  MPI_Psend_init(sent, parts, each, MPI_INT, next, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &send);
  MPI_Precv_init(received, 1, each, MPI_INT, before, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &receive);
  MPI_Start(&send);
  MPI_Start(&receive);
  for (int i = 0; i < parts; ++i) pthread_create(&threads[i], NULL, make_ready, &send);
  CHECK_ERROR(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
  CHECK_ERROR(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
  for (int i = 0; i < parts; ++i) pthread_join(threads[i], NULL);
  MPI_Request_free(&send);
  MPI_Request_free(&receive);
}

struct calls {
  int queries, frees, cancels, result;
};

static int on_query(void* state, MPI_Status* status) {
  struct calls* calls = state;
  ++calls->queries;
  MPI_Status_set_tag(status, 9);
  MPI_Status_set_elements(status, MPI_INT, 3);
  MPI_Status_set_cancelled(status, calls->cancels != 0);
  return calls->result;
}

static int on_free(void* state) {
  ++((struct calls*)state)->frees;
  return MPI_SUCCESS;
}

static int on_cancel(void* state, int complete) {
  ((struct calls*)state)->cancels += complete ? 10 : 1;
  return MPI_SUCCESS;
}

static void* complete_it(void* request) {
  MPI_Grequest_complete(*(MPI_Request*)request);
  return NULL;
}

static void generalised_requests(void) {
  struct calls calls = {0};
  MPI_Request request, copy;
  MPI_Status status;
  pthread_t thread;
  int flag = 1, count = 0;
  MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
  MPI_Test(&request, &flag, &status);
  MPI_Cancel(&request);
  CHECK(!flag && calls.queries == 0 && calls.cancels == 1);
  copy = request;
  pthread_create(&thread, NULL, complete_it, &copy);
  MPI_Wait(&request, &status);
  pthread_join(thread, NULL);
  MPI_Get_count(&status, MPI_INT, &count);
  MPI_Test_cancelled(&status, &flag);
  CHECK(flag && count == 3 && status.MPI_TAG == 9 && calls.queries == 1 && calls.frees == 1);

  MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
  copy = request;
  MPI_Request_free(&request);
  CHECK_EQ(calls.frees, 1);
  MPI_Grequest_complete(copy);
  CHECK(calls.frees == 2 && calls.queries == 1);

  calls.result = MPI_ERR_IO;
  MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
  MPI_Grequest_complete(request);
  CHECK_ERROR(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
  CHECK(status.MPI_ERROR == MPI_ERR_IO && calls.frees == 3 && request == MPI_REQUEST_NULL);
}

int main(void) {
  test_begin_at_level(MPI_THREAD_MULTIPLE);
  test_return_errors();
  next = (world_rank + 1) % world_size;
  before = (world_rank + world_size - 1) % world_size;
  divided_differently();
  pairs_follow_the_order_of_their_making();
  empty_partitions_arrive_only_when_ready();
  too_long_and_from_threads();
  generalised_requests();
  return test_end();
}
