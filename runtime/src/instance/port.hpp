#pragma once

// How the leaders of two groups reach each other when they share no communicator. All of it blocks,
// and keeps the engine going meanwhile. Failures throw std::runtime_error with cause and cure.

#include <chrono>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "engine/engine.hpp"
#include "process/job_map.hpp"
#include "process/listeners.hpp"

namespace onward::detail {

struct blocking_call {
  engine& owner;
  call_site site;
};

/// Sends a text on a connected socket, and returns the one that the other end sends. It reads
/// nothing beyond that, and leaves the socket's mode alone.
std::string trade_on_socket(const blocking_call& call, int socket, std::string_view ours);

/// Listening sockets with a secret of their own. The name holds both, so only those who were given
/// it get in. Callers wait in the kernel's queue until accept() is called.
class port {
 public:
  port();

  /// Printable, with no space, and short enough for MPI_MAX_PORT_NAME in every ABI.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  unique_fd accept(const blocking_call& call);
  /// Waits for the port's owner to accept, for ever if there is no `patience`.
  static unique_fd connect(const blocking_call& call, std::string_view name,
                           std::optional<std::chrono::milliseconds> patience);

 private:
  net::listeners doors_{true, true};
  job_secret secret_{};
  std::string name_;
  std::mutex accepting_;
  std::deque<unique_fd> silent_;  // Callers that have said nothing yet, the oldest first.
};

}  // namespace onward::detail
