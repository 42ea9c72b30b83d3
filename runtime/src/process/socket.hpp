// Sockets as Onward uses them: nonblocking, closed on exec, and watched for a silent peer.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "process/address.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::net {

using clock = std::chrono::steady_clock;

/// The ports of ONWARD_TCP_PORTS; none if any will do. Throws onward::error for a bad value.
std::vector<std::uint16_t> listening_ports();

// These three raise the soft limit on descriptors if need be. They fail with errno set.

/// Listens on a free one of listening_ports() at `where`, and stores the port there.
unique_fd listen_on(endpoint& where);
/// The socket turns writable when the attempt is over.
unique_fd start_connect(const endpoint& to) noexcept;
unique_fd accept_from(int listener) noexcept;

/// errno's text; for the limit on descriptors, also its value and the cure.
std::string describe_error(int code);

/// ONWARD_TCP_TIMEOUT: how long a peer's kernel may stay silent.
std::chrono::seconds silence_limit();

/// Has the kernel probe an idle connection, and end it after `limit` without an answer.
void keep_alive(int socket, std::chrono::seconds limit) noexcept;

/// Has the kernel end a connection whose data, or request to connect, goes unacknowledged for
/// `limit`; 0 turns that off. Only for a few bytes: see silence_watch.
void limit_unacknowledged(int socket, std::chrono::seconds limit) noexcept;

/// Notices a cut link under a connection with data to send, which keep_alive() does not cover.
/// TCP_USER_TIMEOUT would, but it also ends a connection whose receiver is merely stopped.
class silence_watch {
 public:
  /// Call it several times within `limit`. True once the peer's kernel has sent nothing for that
  /// long, though ours has asked more than once.
  bool expired(int socket, clock::time_point now, std::chrono::seconds limit) noexcept;

 private:
  std::uint32_t segments_ = 0;
  clock::time_point heard_;
};

/// A descriptor that turns readable at a chosen time.
class alarm {
 public:
  /// Throws onward::error if there is no descriptor to be had.
  alarm();

  /// Also makes it unreadable until then. time_point::max() is never.
  void set(clock::time_point when) noexcept;
  [[nodiscard]] int descriptor() const noexcept { return timer_.get(); }

 private:
  unique_fd timer_;
};

}  // namespace onward::detail::net
