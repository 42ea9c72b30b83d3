#include "floors.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

// Both last as long as the process.
static atomic_uint* line;
static int pair_socket = -1;

static unsigned crossings;
/// How many multiplications follow each write. A look before the peer has answered takes the line
/// away from it.
static int delay;

void share_line(const struct interface* api) {
  uint32_t nonce = 0;
  if (api->rank == 0 && getrandom(&nonce, sizeof nonce, 0) < 0) fail("getrandom");
  double agreed = nonce;
  api->greatest(&agreed, 1);
  char name[32];
  snprintf(name, sizeof name, "/onward-bench-%.0f", agreed);

  // Rank 1 finds what rank 0 made only if they share a host.
  int file = -1;
  double missing = 0;
  for (int turn = 0; turn < 2; ++turn) {
    if (api->rank == turn) {
      file = shm_open(name, turn == 0 ? O_RDWR | O_CREAT | O_EXCL : O_RDWR, 0600);
      missing += file < 0 || posix_fallocate(file, 0, line_bytes) != 0;
    }
    api->greatest(&missing, 1);
  }
  if (file < 0) return;
  if (api->rank == 0) shm_unlink(name);
  if (missing == 0) {
    line = mmap(NULL, line_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (line == MAP_FAILED) fail("mmap");
  }
  close(file);
}

/// Lets a peer that shares this core have its turn.
static void spin(unsigned* spins) {
  if (++*spins % 4096 == 0) sched_yield();
}

/// The delay is a chain of arithmetic from the write to the address of the next look, which the
/// processor therefore cannot make ahead of time.
static void cross_once(int sends) {
  static unsigned zero;  // The end of the chain: always 0, which the compiler cannot know.
  ++crossings;
  if (sends && delay == 0) atomic_store_explicit(line, crossings, memory_order_release);
  if (sends && delay != 0) {
    unsigned link = atomic_exchange(line, crossings) + 1 - crossings;
    for (int i = 0; i < delay; ++i) link *= link;
    zero = link;
  }
  unsigned spins = 0;
  while (!sends && atomic_load_explicit(line + zero, memory_order_acquire) != crossings)
    spin(&spins);
}

static void cross(int rank, long round_trips) {
  for (long i = 0; i < 2 * round_trips; ++i) cross_once(i % 2 == rank);
}

double time_line(int rank) {
  enum { round_trips = 48, tries = 3 };
  if (line == NULL) return 0;
  cross(rank, 1);
  double least = 0;  // An interrupt can only add time.
  for (int i = 0; i < tries; ++i) {
    const double start = seconds_now();
    cross(rank, round_trips);
    const double each = (seconds_now() - start) / (2 * round_trips);
    if (i == 0 || each < least) least = each;
  }
  return least;
}

/// What no library can avoid: the sender writes, the news crosses, the bytes are copied once with
/// at best both cores at work, and the receiver reads. Here all of them stay in the nearest cache.
void bounce_memory(struct trial* t, long repeats) {
  if (line == NULL) {
    errno = ENOTSUP;
    fail("sharing a cache line");
  }
  if (t->serial == 0) {
    stamp(t->in, t->size, ++t->serial);
    stamp(t->out, t->size, t->serial);
  }
  for (long i = 0; i < 2 * repeats; ++i) {
    const int sends = i % 2 == t->rank;
    if (sends) stamp(t->out, t->size, t->serial);
    cross_once(sends);
    if (sends) continue;
    memcpy(t->in, t->out, t->size / 2);
    check(t->in, t->size, t->serial);
  }
}

double least_time(const struct recipe* r, struct trial* t, long repeats) {
  static const int delays[] = {15, 30, 45, 70, 100, 130, 170, 0};
  enum { tries = sizeof delays / sizeof *delays };
  double least = 0;
  for (int i = 0; i < tries; ++i) {
    delay = delays[i];
    const double each = mean_time(r, t, repeats / tries + 1);
    if (i == 0 || each < least) least = each;
  }
  return least;
}

void connect_pair(const struct interface* api) {
  static int connected;
  if (connected) return;
  connected = 1;

  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr* generic = (struct sockaddr*)&address;
  socklen_t length = sizeof address;
  int listener = -1;
  if (api->rank == 0) {
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, generic, length) != 0 || listen(listener, 1) != 0 ||
        getsockname(listener, generic, &length) != 0) {
      fail("listening on loopback");
    }
  }
  double port = address.sin_port;
  api->greatest(&port, 1);
  address.sin_port = (in_port_t)port;
  if (api->rank == 0) {
    pair_socket = accept(listener, NULL, NULL);
    close(listener);
  } else if (api->rank == 1) {
    pair_socket = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(pair_socket, generic, length) != 0) fail("connecting on loopback");
  } else {
    return;
  }
  const int on = 1;
  if (setsockopt(pair_socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0) fail("TCP_NODELAY");
}

static void transfer(unsigned char* data, size_t size, int sending) {
  unsigned spins = 0;
  while (size > 0) {
    const ssize_t moved = sending ? send(pair_socket, data, size, MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : recv(pair_socket, data, size, MSG_DONTWAIT);
    if (moved > 0) {
      data += moved;
      size -= (size_t)moved;
    } else if (moved < 0 && (errno == EAGAIN || errno == EINTR)) {
      spin(&spins);
    } else {
      if (moved == 0) errno = ECONNRESET;
      fail("the bare socket");
    }
  }
}

void bounce_socket(struct trial* t, long repeats) {
  for (long i = 0; i < 2 * repeats; ++i) {
    ++t->serial;
    if (i % 2 == t->rank) {
      stamp(t->out, t->size, t->serial);
      transfer(t->out, t->size, 1);
    } else {
      transfer(t->in, t->size, 0);
      check(t->in, t->size, t->serial);
    }
  }
}
