#include "process/socket.hpp"

#include <linux/tcp.h>  // The C library's tcp_info lacks the segment counts.
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <onward/error.hpp>

#include "observe/settings.hpp"
#include "process/pmi_wire.hpp"
#include "support/notes.hpp"

namespace onward::detail::net {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int tcp_rto_max_ms = 44;  // Linux 6.15 and later; older kernels refuse it.

void set_option(int socket, int level, int name, long value) noexcept {
  const int narrow = static_cast<int>(value);
  ::setsockopt(socket, level, name, &narrow, sizeof narrow);
}

bool raise_descriptor_limit() noexcept {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= limit.rlim_max) return false;
  limit.rlim_cur = std::min(limit.rlim_max, 2 * limit.rlim_cur + 64);
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

template <class Open>
unique_fd open_descriptor(Open open) noexcept {
  int fd = open();
  while (fd < 0 && errno == EMFILE && raise_descriptor_limit()) fd = open();
  return unique_fd(fd);
}

unique_fd open_socket(const endpoint& like) noexcept {
  unique_fd socket =
      open_descriptor([&] { return ::socket(like.family(), SOCK_STREAM | socket_flags, 0); });
  if (!socket) return socket;
  // Accepted sockets inherit these from their listener.
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  if (like.loopback()) {
    // There is no congestion to control, and a default such as BBR would pace the sender.
    constexpr std::string_view unpaced = "reno";
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_CONGESTION, unpaced.data(), unpaced.size());
  }
  return socket;
}

unique_fd listen_at_port(endpoint& where) noexcept {
  unique_fd socket = open_socket(where);
  // A port of a narrow range must be free again as soon as the last job has ended.
  if (socket && where.port != 0) set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = where.store(storage);
  if (!socket || ::bind(socket.get(), address, length) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), address, &length) != 0) {
    return {};
  }
  where = endpoint::from(address).value_or(where);
  return socket;
}

}  // namespace

std::vector<std::uint16_t> listening_ports() {
  std::vector<std::uint16_t> ports;
  for (const std::string& range : setting_list("ONWARD_TCP_PORTS")) {
    const std::size_t dash = range.find('-');
    const int first = pmi::to_int(range.substr(0, dash)).value_or(0);
    const int last = pmi::to_int(range.substr(dash + 1)).value_or(0);
    if (first < 1 || last < first || last > UINT16_MAX) {
      throw error(errc::invalid_argument, "settings", error::no_peer,
                  "ONWARD_TCP_PORTS is '" + setting_text("ONWARD_TCP_PORTS") +
                      "'; set it to ranges such as 50000-50999");
    }
    for (int port = first; port <= last; ++port) ports.push_back(port);
  }
  return ports;
}

unique_fd listen_on(endpoint& where) {
  const std::vector<std::uint16_t> ports = listening_ports();
  if (ports.empty()) return listen_at_port(where);
  // Each process starts its search elsewhere, so that a host's ranks seldom collide.
  const auto offset = static_cast<std::size_t>(::getpid()) * 4;
  for (std::size_t tried = 0; tried < ports.size(); ++tried) {
    endpoint candidate = where;
    candidate.port = ports[(offset + tried) % ports.size()];
    unique_fd socket = listen_at_port(candidate);
    if (socket) where = candidate;
    if (socket || errno != EADDRINUSE) return socket;
  }
  return {};
}

unique_fd start_connect(const endpoint& to) noexcept {
  unique_fd socket = open_socket(to);
  sockaddr_storage storage{};
  const socklen_t length = to.store(storage);
  if (socket && ::connect(socket.get(), reinterpret_cast<sockaddr*>(&storage), length) != 0 &&
      errno != EINPROGRESS) {
    return {};
  }
  return socket;
}

unique_fd accept_from(int listener) noexcept {
  return open_descriptor([&] { return ::accept4(listener, nullptr, nullptr, socket_flags); });
}

std::string describe_error(int code) {
  std::string text = std::generic_category().message(code);
  if (rlimit limit{}; code == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    text += " (the hard limit on " + host_name() + " is " + std::to_string(limit.rlim_max) +
            ", and each peer in use takes one: raise it with ulimit -n)";
  }
  if (code == EADDRINUSE) text += " (widen ONWARD_TCP_PORTS, if it is set)";
  return text;
}

std::chrono::seconds silence_limit() {
  return std::chrono::seconds(setting_number("ONWARD_TCP_TIMEOUT").value());
}

void keep_alive(int socket, std::chrono::seconds limit) noexcept {
  // Many probes within the limit, so that losing a few ends nothing.
  const long interval = std::max<long>(1, limit.count() / 15);
  const long idle = std::max<long>(1, limit.count() / 3);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, interval);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, (limit.count() - idle) / interval);
  // Probes of a full receiver otherwise back off to one in two minutes.
  set_option(socket, IPPROTO_TCP, tcp_rto_max_ms,
             1000 * std::clamp<long>(limit.count() / 6, 1, 120));
}

void limit_unacknowledged(int socket, std::chrono::seconds limit) noexcept {
  set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, 1000 * limit.count());
}

bool silence_watch::expired(int socket, clock::time_point now,
                            std::chrono::seconds limit) noexcept {
  tcp_info info{};
  socklen_t length = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &length) != 0) return false;
  if (info.tcpi_segs_in != segments_) {
    segments_ = info.tcpi_segs_in;
    heard_ = now;
  }
  return now - heard_ >= limit && (info.tcpi_retransmits >= 2 || info.tcpi_probes >= 2);
}

alarm::alarm()
    : timer_(open_descriptor(
          [] { return ::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC); })) {
  if (!timer_) throw_system_failure("cannot make a timer");
}

void alarm::set(clock::time_point when) noexcept {
  itimerspec setting{};
  if (when != clock::time_point::max()) {
    const auto left =
        std::max<std::int64_t>(1, std::chrono::nanoseconds(when - clock::now()).count());
    setting.it_value = {left / 1'000'000'000, left % 1'000'000'000};
  }
  ::timerfd_settime(timer_.get(), 0, &setting, nullptr);
}

}  // namespace onward::detail::net
