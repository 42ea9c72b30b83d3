/* Spawning, ports and names. It spawns itself, with the child's part as the argument. */
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include <netinet/in.h>

#include "check.h"

enum { long_count = 300000 };

static char* program;
static char* children_hosts;
static int long_data[long_count];

static MPI_Comm spawn_part(MPI_Comm from, char* part, int count) {
  char* arguments[] = {part, NULL};
  int codes[4] = {-1, -1, -1, -1};
  MPI_Info info;
  MPI_Comm children;
  int size = 0;
  MPI_Comm_size(from, &size);
  MPI_Info_create(&info);
  if (children_hosts) MPI_Info_set(info, "host", children_hosts);
  MPI_Comm_spawn(program, arguments, count, info, size - 1, from, &children, codes);
  MPI_Info_free(&info);
  for (int i = 0; i < count; ++i) CHECK_EQ(codes[i], MPI_SUCCESS);
  return children;
}

/* Every pair talks, all at once, so that both ends dial. */
static void talk(MPI_Comm comm) {
  int rank = 0;
  int size = 0;
  int in[16];
  int out[16];
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int i = 0; i < size; ++i) in[i] = 100 * rank + i;
  MPI_Alltoall(in, 1, MPI_INT, out, 1, MPI_INT, comm);
  for (int i = 0; i < size; ++i) CHECK_EQ(out[i], 100 * i + rank);
}

static void merge_and_talk(MPI_Comm inter, int high) {
  MPI_Comm merged;
  MPI_Intercomm_merge(inter, high, &merged);
  talk(merged);
  MPI_Comm_disconnect(&merged);
  MPI_Comm_disconnect(&inter);
}

/* Two spawned jobs meet by a published port, and then the parent's group meets both as one. */
static void siblings(void) {
  MPI_Comm server = spawn_part(MPI_COMM_WORLD, "server", 2);
  MPI_Barrier(server);
  MPI_Comm client = spawn_part(MPI_COMM_WORLD, "client", 1);
  MPI_Comm both;
  MPI_Intercomm_create(MPI_COMM_WORLD, 0, server, 0, 5, &both);
  int size = 0;
  MPI_Comm_remote_size(both, &size);
  CHECK_EQ(size, 3);
  merge_and_talk(both, 0);
  MPI_Comm_disconnect(&server);
  MPI_Comm_disconnect(&client);
}

static void sibling(MPI_Comm parent, int serves) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm other;
  if (serves) {
    if (world_rank == 1) {
      MPI_Open_port(MPI_INFO_NULL, port);
      MPI_Publish_name("a service", MPI_INFO_NULL, port);
    }
    MPI_Barrier(parent);
    MPI_Comm_accept(port, MPI_INFO_NULL, 1, MPI_COMM_WORLD, &other);
    if (world_rank == 1) {
      MPI_Unpublish_name("a service", MPI_INFO_NULL, port);
      MPI_Close_port(port);
    }
  } else {
    MPI_Lookup_name("a service", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
  }
  MPI_Comm merged;
  MPI_Comm parents;
  MPI_Intercomm_merge(other, !serves, &merged);
  MPI_Intercomm_create(merged, 0, parent, 0, 5, &parents);
  merge_and_talk(parents, 1);
  MPI_Comm_disconnect(&merged);
  MPI_Comm_disconnect(&other);
  MPI_Comm_disconnect(&parent);
}

static void several_programs(void) {
  char* commands[] = {program, program};
  char* words[] = {"report", NULL};
  char** arguments[] = {words, words};
  const int counts[] = {1, 2};
  MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
  MPI_Comm children;
  MPI_Comm_spawn_multiple(2, commands, arguments, counts, infos, 0, MPI_COMM_WORLD, &children,
                          MPI_ERRCODES_IGNORE);
  int numbers[3];
  MPI_Allgather(NULL, 0, MPI_INT, numbers, 1, MPI_INT, children);
  CHECK(numbers[0] == 0 && numbers[1] == 1 && numbers[2] == 1);
  MPI_Comm_disconnect(&children);
}

/* What a finished job has sent arrives, and a wait for more is an error. */
static void a_job_that_finishes(void) {
  MPI_Comm child = spawn_part(MPI_COMM_SELF, "finish", 1);
  MPI_Recv(long_data, long_count, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE);
  CHECK_EQ(long_data[long_count - 1], 42);
  CHECK(MPI_Recv(long_data, 1, MPI_INT, 0, 0, child, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  MPI_Comm_free(&child);
}

static struct sockaddr_in loopback_at(int port) {
  const struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return address;
}

static int call_loopback(int port) {
  const struct sockaddr_in address = loopback_at(port);
  const int caller = socket(AF_INET, SOCK_STREAM, 0);
  CHECK_EQ(connect(caller, (const struct sockaddr*)&address, sizeof address), 0);
  return caller;
}

/* Ranks 0 and 1 join over a socket, which is theirs again afterwards. */
static void join(void) {
  int port = 0;
  int link = -1;
  if (world_rank == 0) {
    struct sockaddr_in address = loopback_at(0);
    socklen_t length = sizeof address;
    const int door = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(door, (struct sockaddr*)&address, length) == 0 && listen(door, 1) == 0);
    getsockname(door, (struct sockaddr*)&address, &length);
    port = ntohs(address.sin_port);
    MPI_Send(&port, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    link = accept(door, NULL, NULL);
    close(door);
  } else {
    MPI_Recv(&port, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    link = call_loopback(port);
  }
  MPI_Comm other;
  CHECK_EQ(MPI_Comm_join(link, &other), MPI_SUCCESS);
  char letter = 'x';
  CHECK(write(link, &letter, 1) == 1 && read(link, &letter, 1) == 1 && letter == 'x');
  close(link);
  merge_and_talk(other, world_rank);
}

/* Neither a silent caller nor one with a wrong key gets in, or keeps the right one out. */
static void a_port_admits_only_its_name(void) {
  char port[MPI_MAX_PORT_NAME];
  MPI_Comm other;
  if (world_rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Send(port, MPI_MAX_PORT_NAME, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    CHECK_EQ(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_SUCCESS);
    MPI_Close_port(port);
  } else {
    MPI_Recv(port, MPI_MAX_PORT_NAME, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const int silent =
        children_hosts ? -1 : call_loopback((int)strtol(strchr(port, '@') + 1, NULL, 10));
    char* const digit = strchr(port, '+') - 1;
    const char right = *digit;
    *digit = right == '0' ? '1' : '0';
    CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_ERR_PORT);
    *digit = right;
    CHECK_EQ(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_SUCCESS);
    if (silent >= 0) close(silent);
  }
  merge_and_talk(other, world_rank);
}

/* A failure at the root is every rank's. */
static void refusals(void) {
  char port[MPI_MAX_PORT_NAME] = "no port";
  MPI_Comm made;
  int code = 0;
  CHECK_ERROR(MPI_Comm_spawn("./no such program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0,
                             MPI_COMM_WORLD, &made, &code),
              MPI_ERR_SPAWN);
  CHECK_EQ(code, MPI_ERR_SPAWN);
  CHECK_ERROR(MPI_Comm_spawn(program, MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made,
                             MPI_ERRCODES_IGNORE),
              MPI_ERR_ARG);
  CHECK_ERROR(MPI_Comm_accept(NULL, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &made), MPI_ERR_PORT);
  CHECK_ERROR(MPI_Lookup_name("a service", MPI_INFO_NULL, port), MPI_ERR_NAME);
  CHECK_ERROR(MPI_Unpublish_name("a service", MPI_INFO_NULL, port), MPI_ERR_SERVICE);

  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "timeout", "0");
  MPI_Open_port(MPI_INFO_NULL, port);
  CHECK_ERROR(MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &made), MPI_ERR_PORT);
  MPI_Info_set(info, "timeout", "1");
  CHECK_ERROR(MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &made), MPI_ERR_PORT);
  MPI_Info_set(info, "timeout", "1.5");
  CHECK_ERROR(MPI_Comm_connect(port, info, 0, MPI_COMM_WORLD, &made), MPI_ERR_INFO_VALUE);
  MPI_Info_free(&info);
  if (world_rank == 0) {
    MPI_Publish_name("ours", MPI_INFO_NULL, port);
    CHECK_ERROR(MPI_Unpublish_name("ours", MPI_INFO_NULL, "another port"), MPI_ERR_SERVICE);
    CHECK_ERROR(MPI_Unpublish_name("ours", MPI_INFO_NULL, port), MPI_SUCCESS);
  }
  MPI_Close_port(port);
  CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT);
}

static void play_child(MPI_Comm parent, const char* part) {
  if (strcmp(part, "merge") == 0) {
    merge_and_talk(parent, 1);
    for (int i = 0; i < 20; ++i) { /* One of these gets the number that the parent's had. */
      MPI_Comm others[2];
      for (int k = 0; k < 2; ++k) MPI_Comm_dup(MPI_COMM_SELF, &others[k]);
      MPI_Comm_get_parent(&parent);
      CHECK(parent == MPI_COMM_NULL);
      for (int k = 0; k < 2; ++k) MPI_Comm_free(&others[k]);
    }
  } else if (strcmp(part, "report") == 0) {
    int* number = NULL;
    int found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &found);
    MPI_Allgather(number, 1, MPI_INT, NULL, 0, MPI_INT, parent);
    MPI_Comm_disconnect(&parent);
  } else if (strcmp(part, "finish") == 0) {
    MPI_Request request;
    long_data[long_count - 1] = 42;
    MPI_Isend(long_data, long_count, MPI_INT, 0, 0, parent, &request);
    MPI_Request_free(&request);
  } else if (strcmp(part, "die") == 0) {
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE);
    raise(SIGKILL);
  } else {
    sibling(parent, strcmp(part, "server") == 0);
  }
}

/* It needs an mpiexec that outlives ranks. */
static void a_job_that_dies(void) {
  MPI_Comm children = spawn_part(MPI_COMM_WORLD, "die", 2);
  MPI_Barrier(MPI_COMM_WORLD);
  if (world_rank == 0) {
    for (int i = 0; i < 2; ++i) MPI_Recv(NULL, 0, MPI_INT, i, 0, children, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; ++i) MPI_Send(NULL, 0, MPI_INT, i, 0, children);
  }
  CHECK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, children, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  CHECK(MPI_Barrier(children) != MPI_SUCCESS);
  MPI_Comm_free(&children);
  talk(MPI_COMM_WORLD);
}

/* A parent's argument is "death", or the hosts for its children; the parents then share no
 * loopback. */
int main(int argc, char** argv) {
  program = argv[0];
  test_begin();
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  if (parent != MPI_COMM_NULL) {
    play_child(parent, argv[1]);
    return test_end();
  }
  if (argc > 1 && strcmp(argv[1], "death") == 0) {
    test_return_errors();
    a_job_that_dies();
    return test_end();
  }
  children_hosts = argv[1];
  merge_and_talk(spawn_part(MPI_COMM_WORLD, "merge", 2), 0);
  siblings();
  several_programs();
  test_return_errors();
  if (world_rank == 0) a_job_that_finishes();
  if (world_size > 1 && world_rank < 2) {
    if (!children_hosts) join();
    a_port_admits_only_its_name();
  }
  refusals();
  return test_end();
}
