/* MPI_THREAD_MULTIPLE: threads that communicate, and make and free objects, all at once. */
#include <pthread.h>

#include "check.h"

enum { thread_count = 4, rounds = 40, large = 20000 };

static MPI_Comm own[thread_count];
static MPI_Datatype shared_type;
static int key;
static int claimed[thread_count];

static void exchange(int thread, int round) {
  const int next = (world_rank + 1) % world_size;
  const int previous = (world_rank + world_size - 1) % world_size;
  const int count = round % 8 == 0 ? large : 1;
  int* out = calloc(6 * (size_t)count, sizeof(int));
  int* in = out + 3 * count;
  int done = 0;
  MPI_Request requests[2];
  MPI_Status statuses[2];
  out[3 * count - 1] = thread * 1000 + round;
  MPI_Irecv(in, count, shared_type, previous, thread, MPI_COMM_WORLD, &requests[0]);
  MPI_Issend(out, count, shared_type, next, thread, MPI_COMM_WORLD, &requests[1]);
  if (round % 4 == 0) {
    while (!done) MPI_Testall(2, requests, &done, statuses);
  }
  MPI_Waitall(2, requests, statuses);
  CHECK_EQ(in[3 * count - 1], thread * 1000 + round);
  free(out);
}

static void make_and_free(int thread) {
  MPI_Comm comm;
  void* value = NULL;
  int found = 0, sum = 0;
  MPI_Comm_set_attr(own[thread], key, &found);
  MPI_Comm_dup(own[thread], &comm);
  MPI_Comm_get_attr(comm, key, &value, &found);
  CHECK(found && value == &found);
  MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, comm);
  CHECK_EQ(sum, thread * world_size);
  MPI_Comm_free(&comm);
}

/* All threads compete for the same messages, which only a matched probe makes safe. */
static void compete(int thread) {
  MPI_Request send;
  MPI_Message message;
  MPI_Status status;
  int values[thread_count] = {0}, got[thread_count], count = 0;
  MPI_Isend(values, thread + 1, MPI_INT, (world_rank + 1) % world_size, 99, MPI_COMM_WORLD, &send);
  MPI_Mprobe(MPI_ANY_SOURCE, 99, MPI_COMM_WORLD, &message, &status);
  MPI_Get_count(&status, MPI_INT, &count);
  MPI_Mrecv(got, count, MPI_INT, &message, MPI_STATUS_IGNORE);
  MPI_Wait(&send, MPI_STATUS_IGNORE);
  claimed[thread] += count;
}

static void* work(void* place) {
  const int thread = (int)((MPI_Comm*)place - own);
  int is_main = 1;
  MPI_Is_thread_main(&is_main);
  CHECK(!is_main);
  for (int round = 0; round < rounds; ++round) {
    exchange(thread, round);
    if (round % 4 == 0) make_and_free(thread);
  }
  for (int round = 0; round < rounds; ++round) compete(thread);
  return NULL;
}

/* No message ends this wait: only the other thread's call can. */
static void* wait_for_cancel(void* request) {
  MPI_Status status;
  int cancelled = 0;
  MPI_Wait(request, &status);
  MPI_Test_cancelled(&status, &cancelled);
  CHECK(cancelled);
  return NULL;
}

static void* wait_for_nothing(void* unused) {
  MPI_Request null = MPI_REQUEST_NULL;
  MPI_Status status;
  MPI_Waitall(1, &null, &status);
  CHECK_EQ(status.MPI_TAG, MPI_ANY_TAG);
  return unused;
}

/* For ThreadSanitizer: a null handle must not be looked for where the first request lives. */
static void wait_for_nothing_beside_a_request(void) {
  pthread_t thread;
  MPI_Request request;
  MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
  pthread_create(&thread, NULL, wait_for_nothing, NULL);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  pthread_join(thread, NULL);
}

static void ignore_error(MPI_Session* session, int* code, ...) { (void)session, (void)code; }

static void* use_what_is_always_available(void* unused) {
  for (int round = 0; round < 5000; ++round) {
    MPI_Info info;
    MPI_Errhandler handler;
    int keys = 0, added = 0;
    MPI_Info_create(&info);
    MPI_Session_create_errhandler(ignore_error, &handler);
    MPI_Add_error_class(&added);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_MULTIPLE");
    MPI_Info_get_nkeys(info, &keys);
    CHECK(keys == 1 && test_class_of(added) == added);
    MPI_Remove_error_class(added);
    MPI_Errhandler_free(&handler);
    MPI_Info_free(&info);
  }
  return unused;
}

/* The standard allows some calls on any thread at any time, as before a thread opens a session. */
static void before_any_thread_level(void) {
  pthread_t threads[thread_count];
  for (int i = 0; i < thread_count; ++i) {
    pthread_create(&threads[i], NULL, use_what_is_always_available, NULL);
  }
  for (int i = 0; i < thread_count; ++i) pthread_join(threads[i], NULL);
}

int main(void) {
  pthread_t threads[thread_count];
  MPI_Request request, same;
  int total = 0;
  if (on_onward()) before_any_thread_level();
  test_begin_at_level(MPI_THREAD_MULTIPLE);
  wait_for_nothing_beside_a_request();
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Type_vector(2, 1, 2, MPI_INT, &shared_type);
  MPI_Type_commit(&shared_type);
  for (int i = 0; i < thread_count; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &own[i]);
  for (int i = 0; i < thread_count; ++i) pthread_create(&threads[i], NULL, work, &own[i]);
  for (int i = 0; i < thread_count; ++i) {
    pthread_join(threads[i], NULL);
    MPI_Comm_free(&own[i]);
    total += claimed[i];
  }
  CHECK_EQ(total, rounds * thread_count * (thread_count + 1) / 2);
  MPI_Type_free(&shared_type);

  MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  same = request;
  pthread_create(&threads[0], NULL, wait_for_cancel, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Cancel(&same);
  pthread_join(threads[0], NULL);
  return test_end();
}
