/* Jobs in which chosen ranks die at chosen points. The argument names one. */
#define _GNU_SOURCE
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recovery.h"

#define WORLD MPI_COMM_WORLD

static int receive_from(int source, MPI_Comm comm) {
  int value = 0;
  return MPI_Recv(&value, 1, MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);
}

static int sum_of_ones(MPI_Comm comm) {
  int sum = 1;
  CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
  return sum;
}

/* The victim waits for a word from every rank, so that their earlier collectives are over. */
static void lose(int victim) {
  if (world_rank != victim) {
    MPI_Send(NULL, 0, MPI_INT, victim, 9, WORLD);
    return;
  }
  for (int i = 1; i < world_size; ++i) {
    MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, MPI_STATUS_IGNORE);
  }
  die_if(1);
}

static void check_failed(MPI_Group failed, int rank) {
  MPI_Group world;
  int size = 0;
  int first = 0;
  int in_world = -1;
  MPI_Comm_group(WORLD, &world);
  MPI_Group_size(failed, &size);
  CHECK_EQ(size, 1);
  MPI_Group_translate_ranks(failed, 1, &first, world, &in_world);
  CHECK_EQ(in_world, rank);
  MPI_Group_free(&world);
  MPI_Group_free(&failed);
}

static void messages(void) {
  MPI_Comm part;
  MPI_Group failed;
  MPI_Request wildcard = MPI_REQUEST_NULL;
  int value = 0;
  int found = 0;
  MPI_Comm_split(WORLD, world_rank < 3, 0, &part);
  if (world_rank == 0) MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &wildcard);
  lose(4);
  CHECK_ERROR(receive_from(4, WORLD), MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(MPI_Send(&value, 1, MPI_INT, 4, 0, WORLD), MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(MPI_Iprobe(4, 0, WORLD, &found, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(receive_from(MPI_ANY_SOURCE, WORLD), MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(MPI_Barrier(WORLD), MPIX_ERR_PROC_FAILED);
  MPIX_Comm_get_failed(WORLD, &failed);
  check_failed(failed, 4);

  if (world_rank == 0) {
    CHECK_ERROR(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    MPIX_Comm_failure_ack(WORLD);
    MPIX_Comm_failure_get_acked(WORLD, &failed);
    check_failed(failed, 4);
  }
  if (world_rank < 3) CHECK_EQ(sum_of_ones(part), 3);
  if (world_rank == 1) MPI_Send(&world_size, 1, MPI_INT, 0, 1, WORLD);
  CHECK_ERROR(MPI_Wait(&wildcard, MPI_STATUS_IGNORE), MPI_SUCCESS);
  if (world_rank == 0) CHECK_EQ(value, world_size);
  MPI_Comm_free(&part);
}

static void recovery(void) {
  const int* recovers = NULL;
  int found = 0;
  MPI_Comm_get_attr(WORLD, MPIX_FT, &recovers, &found);
  CHECK(found && *recovers == 1);
  for (int i = 0; i != 12; ++i) sum_of_ones(WORLD);
  lose(0);
  int flags = ~(1 << world_rank);
  CHECK_ERROR(MPIX_Comm_agree(WORLD, &flags), MPIX_ERR_PROC_FAILED);
  CHECK_EQ(flags, ~0x1e);
  MPIX_Comm_failure_ack(WORLD);
  CHECK_ERROR(MPIX_Comm_agree(WORLD, &flags), MPI_SUCCESS);

  die_if(world_rank == 1);
  MPI_Comm survivors = shrunk(WORLD);
  int rank = -1;
  MPI_Comm_rank(survivors, &rank);
  CHECK_EQ(rank, world_rank - 2);
  for (int i = 0; i != 12; ++i) CHECK_EQ(sum_of_ones(survivors), 3);
  MPI_Comm_free(&survivors);
}

static void revocation(void) {
  MPI_Comm copy;
  MPI_Comm_dup(WORLD, &copy);
  if (world_rank == 2) {
    /* By then some ranks have got past the first step of opening the window. */
    usleep(100000);
    MPIX_Comm_revoke(copy);
  } else {
    MPI_Win never;
    CHECK_ERROR(MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, copy, &never), MPIX_ERR_REVOKED);
  }
  CHECK_ERROR(world_rank == 0 ? MPI_Barrier(copy) : receive_from(0, copy), MPIX_ERR_REVOKED);
  CHECK_ERROR(MPI_Send(&world_rank, 1, MPI_INT, 1, 0, copy), MPIX_ERR_REVOKED);
  CHECK_EQ(sum_of_ones(WORLD), world_size);
  MPI_Comm again = shrunk(copy);
  CHECK_EQ(sum_of_ones(again), world_size);
  MPI_Comm_free(&again);
  MPI_Comm_free(&copy);
}

/* The victim dies with a lock of one window. A window of which it is no member goes on working. */
static void window(void) {
  MPI_Comm part;
  MPI_Win all;
  MPI_Win some;
  int* cell = NULL;
  int own = world_rank;
  MPI_Comm_split(WORLD, world_rank == 3, 0, &part);
  MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &cell, &all);
  MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, part, &some);
  MPI_Win_set_errhandler(all, MPI_ERRORS_RETURN);
  if (world_rank == 3) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, all);
    MPI_Put(&own, 1, MPI_INT, 0, 0, 1, MPI_INT, all);
    MPI_Win_flush(0, all);
  }
  MPI_Barrier(WORLD);
  lose(3);
  CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, all), MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(MPI_Win_fence(0, all), MPIX_ERR_PROC_FAILED);

  const int next = (world_rank + 1) % 3;
  int got = -1;
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, some);
  MPI_Get(&got, 1, MPI_INT, next, 0, 1, MPI_INT, some);
  MPI_Win_unlock(next, some);
  CHECK_EQ(got, next);
  MPI_Win_free(&some);
  MPI_Comm_free(&part);
}

static void file(void) {
  char path[4096];
  MPI_File handle;
  snprintf(path, sizeof path, "%s.data", getenv("RELEASE_FILE"));
  CHECK_ERROR(MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &handle),
              MPI_SUCCESS);
  lose(1);
  CHECK_ERROR(MPI_File_write_ordered(handle, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE),
              MPIX_ERR_PROC_FAILED);
  CHECK_ERROR(MPI_File_write_at_all(handle, 0, &world_rank, 1, MPI_INT, MPI_STATUS_IGNORE),
              MPIX_ERR_PROC_FAILED);
}

/* Nobody has exchanged a message with the victim. */
static void stranger(void) {
  die_if(world_rank == 2);
  CHECK_ERROR(receive_from(2, WORLD), MPIX_ERR_PROC_FAILED);
}

/* The child has copies of the victim's descriptors, and outlives it. */
static void forked_child(void) {
  MPI_Barrier(WORLD);
  if (world_rank == 1 && fork() == 0) {
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    while (access(getenv("RELEASE_FILE"), F_OK) != 0) usleep(10000);
    _exit(0);
  }
  die_if(world_rank == 1);
  CHECK_ERROR(receive_from(1, WORLD), MPIX_ERR_PROC_FAILED);
  fclose(fopen(getenv("RELEASE_FILE"), "w"));
}

/* Counts this process's sockets of the control plane that listen, or that a listener has made. */
static int control_sockets(struct sockaddr_un* address, socklen_t* size) {
  static const char prefix[] = "\0onward-control/";
  int count = 0;
  for (int fd = 0; fd < 256; ++fd) {
    struct sockaddr_un name = {0};
    socklen_t length = sizeof name;
    if (getsockname(fd, (struct sockaddr*)&name, &length) != 0) continue;
    if (memcmp(name.sun_path, prefix, sizeof prefix - 1) != 0) continue;
    *address = name;
    *size = length;
    ++count;
  }
  return count;
}

/* A child that kept a call that is still being greeted would hide its parent's death. */
static void forked_during_a_call(void) {
  struct sockaddr_un address;
  socklen_t size = 0;
  CHECK_EQ(control_sockets(&address, &size), 1);
  const int caller = socket(AF_UNIX, SOCK_STREAM, 0);
  CHECK_EQ(connect(caller, (struct sockaddr*)&address, size), 0);
  struct pollfd dropped = {caller, POLLIN, 0};
  while (control_sockets(&address, &size) == 1 && poll(&dropped, 1, 1) == 0) continue;
  const pid_t child = fork();
  if (child == 0) _exit(control_sockets(&address, &size));
  int status = -1;
  waitpid(child, &status, 0);
  CHECK_EQ(status, 0);
  close(caller);
}

/* For longer than any call on the control plane may take to be greeted. */
static void stopped(void) {
  int process = getpid();
  MPI_Bcast(&process, 1, MPI_INT, 1, WORLD);
  if (world_rank == 0) {
    kill(process, SIGSTOP);
    sleep(3);
    kill(process, SIGCONT);
  }
  CHECK_EQ(sum_of_ones(WORLD), world_size);
}

static void death_in_finalize(void) {
  if (world_rank == 0) usleep(200000);
  die_if(world_rank == 0);
}

/* Ranks 1 and 2 wait for each other, which is no deadlock while rank 3 may still revoke. */
static void late_revocation(void) {
  int flag = 1;
  lose(0);
  CHECK_ERROR(receive_from(0, WORLD), MPIX_ERR_PROC_FAILED);
  if (world_rank == 1) CHECK_ERROR(receive_from(2, WORLD), MPIX_ERR_REVOKED);
  if (world_rank == 3) {
    sleep(1);
    MPIX_Comm_revoke(WORLD);
  }
  CHECK_ERROR(MPIX_Comm_agree(WORLD, &flag), MPIX_ERR_PROC_FAILED);
}

static MPI_Comm without_rank_0(void) {
  lose(0);
  CHECK_ERROR(receive_from(0, WORLD), MPIX_ERR_PROC_FAILED);
  MPIX_Comm_failure_ack(WORLD);
  return shrunk(WORLD);
}

static void deadlock_without_rank_0(void) {
  MPI_Comm survivors = without_rank_0();
  receive_from(world_rank == 1 ? MPI_ANY_SOURCE : 1, world_rank == 1 ? WORLD : survivors);
  receive_from(0, survivors);
}

static void wait_without_rank_0(void) {
  MPI_Comm survivors = without_rank_0();
  if (world_rank == 2) CHECK_ERROR(receive_from(0, survivors), MPI_SUCCESS);
  while (access(getenv("RELEASE_FILE"), F_OK) != 0) usleep(10000);
  if (world_rank == 1) MPI_Send(&world_rank, 1, MPI_INT, 1, 0, survivors);
  MPI_Comm_free(&survivors);
}

int main(int argc, char** argv) {
#define SCENARIO(name) \
  { #name, name }
  static const struct {
    const char* name;
    void (*run)(void);
  } all[] = {SCENARIO(messages),
             SCENARIO(recovery),
             SCENARIO(revocation),
             SCENARIO(window),
             SCENARIO(file),
             SCENARIO(stranger),
             SCENARIO(forked_child),
             SCENARIO(forked_during_a_call),
             SCENARIO(stopped),
             SCENARIO(death_in_finalize),
             SCENARIO(late_revocation),
             SCENARIO(deadlock_without_rank_0),
             SCENARIO(wait_without_rank_0)};
  test_begin();
  test_return_errors();
  for (size_t i = 0; argc == 2 && i != sizeof all / sizeof *all; ++i) {
    if (strcmp(argv[1], all[i].name) != 0) continue;
    all[i].run();
    return survive();
  }
  return 2;
}
