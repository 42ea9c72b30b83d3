// Cases about the network itself. Those named net_ need more than a launcher: see network-faults.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "suite.hpp"

namespace suite {
namespace {

struct own_socket {
  int fd;
  bool listening;
  sockaddr_storage address;
  socklen_t length;

  [[nodiscard]] bool on_loopback() const {
    if (address.ss_family == AF_INET6) {
      return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
    }
    return reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr == htonl(INADDR_LOOPBACK);
  }
};

/// The TCP sockets that Onward opened in this process: unlike inherited ones, they close on exec.
std::vector<own_socket> tcp_sockets() {
  std::vector<own_socket> found;
  for (int fd = 0; fd < 1024; ++fd) {
    const auto option = [fd](int name) {
      int value = 0;
      socklen_t length = sizeof value;
      return ::getsockopt(fd, SOL_SOCKET, name, &value, &length) == 0 ? value : -1;
    };
    if (option(SO_PROTOCOL) != IPPROTO_TCP || ::fcntl(fd, F_GETFD) != FD_CLOEXEC) continue;
    own_socket one{fd, option(SO_ACCEPTCONN) == 1, {}, sizeof(sockaddr_storage)};
    ::getsockname(fd, reinterpret_cast<sockaddr*>(&one.address), &one.length);
    found.push_back(one);
  }
  return found;
}

void pass_around(const rank_context& me, std::size_t size) {
  const int previous = (me.rank + me.size - 1) % me.size;
  payload in(size);
  auto receive = me.world.receive(in, previous);
  receive.start();
  me.send(payload(size, me.rank), (me.rank + 1) % me.size);
  complete(receive);
  CHECK(in.holds(previous));
}

/// Each rank calls on its own listeners, whatever they are for, as a stranger.
void strangers(rank_context& me) {
  const payload noise(200, 7);
  for (const own_socket& one : tcp_sockets()) {
    for (std::size_t count = 0; one.listening && count < 20; ++count) {
      const int fd = ::socket(one.address.ss_family, SOCK_STREAM, 0);  // Open until the exit.
      CHECK(::connect(fd, reinterpret_cast<const sockaddr*>(&one.address), one.length) == 0);
      ::send(fd, noise.bytes.data(), count % 2 * count * 10, MSG_NOSIGNAL);
    }
  }
  pass_around(me, 100 * kib);
}

void one_host_stays_on_loopback(rank_context& me) {
  pass_around(me, 8);
  CHECK(std::ranges::all_of(tcp_sockets(), &own_socket::on_loopback));
}

/// Prints what a rank of a ring holds, at most.
void ring_footprint(rank_context& me) {
  for (const std::size_t size : {std::size_t{8}, 32 * kib, 8 * kib}) pass_around(me, size);
  const auto sockets = tcp_sockets();
  const auto listeners = std::ranges::count(sockets, true, &own_socket::listening);
  const long mine[3] = {std::ssize(sockets) - listeners, listeners,
                        static_cast<long>(memory_figure("RssAnon") / kib)};
  long most[3] = {};
  if (me.rank != 0) me.receive(bytes_of(most), me.rank - 1);
  for (const int index : {0, 1, 2}) most[index] = std::max(most[index], mine[index]);
  me.send(bytes_of(most), (me.rank + 1) % me.size);
  if (me.rank != 0) return;
  me.receive(bytes_of(most), me.size - 1);
  std::printf("%d ranks: %ld connections, %ld listeners, %ld KiB\n", me.size, most[0], most[1],
              most[2]);
}

enum class moment : std::uint8_t { idle, sending, receiver_full };

/// Rank 1 runs $SUITE_CUT, which cuts its link. Rank 0 must find out by itself, given a timeout of
/// 3 seconds. The alarm leaves it ample slack, yet rings before the kernel would give up unaided.
void cut_link(rank_context& me, moment when) {
  std::atomic<int>& ready = me.open_board().value[0];
  if (me.rank == 1) {
    sleep_until([&] { return ready == 1; });
    const char* command = std::getenv("SUITE_CUT");
    CHECK(command != nullptr && std::system(command) == 0);
    return me.freeze();
  }

  const payload data(16 * kib);
  std::deque<onward::send_operation> sends;
  if (when == moment::receiver_full) {
    while (sends.size() < 4000) start(sends, me.world.send(data, 1));
  }
  me.poll_for(100ms);
  ready = 1;
  sleep_until([&] { return me.is_frozen(1); });
  ::alarm(10);
  if (when == moment::sending) start(sends, me.world.send(data, 1));
  me.receive(nothing, 1);
}

/// Rank 1's connections end as if it had died, but the launcher sees nothing.
void connection_lost(rank_context& me) {
  me.open_board();
  if (me.rank == 1) {
    me.send(payload(1000, 3), 0);
    for (const own_socket& one : tcp_sockets()) {
      if (!one.listening) ::shutdown(one.fd, SHUT_WR);
    }
    me.freeze();
    return;
  }
  sleep_until([&] { return me.is_frozen(1); });
  payload last(1000);
  me.receive(last, 1);
  CHECK(last.holds(3));
  me.receive(nothing, 1);
}

constexpr std::string_view alone = "ONWARD_BACKGROUND_PROGRESS=0 ONWARD_EAGER_MEMORY=1G";
constexpr std::string_view names_cut = "rank 1 on node2 .*(not answered|timed out)";

constexpr test_case socket_table[] = {
    {"strangers", 3, strangers},
    {"one_host_stays_on_loopback", 3, one_host_stays_on_loopback},
    {"net_ring_footprint", 2, ring_footprint},
    {"net_cut_idle", 2, [](rank_context& me) { cut_link(me, moment::idle); }, alone, names_cut},
    {"net_cut_sending", 2, [](rank_context& me) { cut_link(me, moment::sending); }, alone,
     names_cut},
    {"net_cut_receiver_full", 2, [](rank_context& me) { cut_link(me, moment::receiver_full); },
     alone, names_cut},
    {"net_connection_lost", 2, connection_lost, alone, "rank 1 on .* without a goodbye"},
};

}  // namespace

std::span<const test_case> socket_cases() { return socket_table; }

}  // namespace suite
