#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <asio/io_context.hpp>

#include "control/connection.hpp"
#include "control/parent_only.hpp"
#include "process/address.hpp"
#include "process/directory.hpp"

namespace onward::detail::control {

/// Thrown when the kernel says that nothing listens where a rank did, or that its host is gone.
class rank_is_gone : public std::system_error {
  using system_error::system_error;
};

/// Requests between the ranks of a job, and from its user. Each has a connection of its own, so a
/// large job ties up no descriptors. Once the control plane's thread runs, only that may use this.
class calls {
 public:
  /// A rank that is slower than this counts as stopped, and so as live, until it is asked again.
  static constexpr std::chrono::seconds greeting_limit{2};
  static constexpr std::chrono::seconds exchange_limit{20};
  static constexpr std::size_t most_at_once = 32;  // In each direction.

  /// Starts listening; on the network only if the job has several hosts, and then it publishes
  /// where. Throws onward::error if it cannot.
  explicit calls(directory& peers);

  [[nodiscard]] const job_map& job() const noexcept { return peers_.job(); }
  asio::io_context& context() noexcept { return io_; }
  /// A failure ends that one coroutine: the control plane must never harm the job.
  void spawn(
      asio::awaitable<void> work, std::function<void()> then = [] {});
  asio::awaitable<void> pause(std::chrono::milliseconds length);

  /// The reply of `rank`, which may be this one. Throws if there is none in time.
  asio::awaitable<std::string> ask(int rank, request what, std::string body = {});
  /// The replies of those that answer. Each is made after this call and before its return.
  asio::awaitable<std::map<int, std::string>> ask_all(std::vector<int> ranks, request what,
                                                      std::string body = {});
  /// Those not known to have failed, in order.
  [[nodiscard]] std::vector<int> live_ranks() const;
  /// Calls `rank`, and returns when that connection ends, however long that takes.
  asio::awaitable<void> hold(int rank, bool& reached);

  std::map<request, std::function<std::string(int from, std::string_view body)>> answers;
  std::function<asio::awaitable<std::string>(detail_level wanted)> answer_to_user;
  /// If set, what must be done before this rank or its job is ended for `reason`.
  std::function<asio::awaitable<void>(std::string reason)> before_the_end;
  /// The ranks that this one knows to have failed.
  std::set<int> failed;

 private:
  struct listener {
    listener(asio::io_context& io, unique_fd opened, bool on_this_host);

    asio::posix::stream_descriptor socket;
    parent_only unshared;
    bool local;
  };

  void listen_on_network();
  bool release_spares() noexcept;
  void take_spares();
  asio::awaitable<void> ask_in_turn(std::vector<int>& left, request what, const std::string& body,
                                    std::map<int, std::string>& replies);
  asio::awaitable<void> accept_calls(listener& door);
  asio::awaitable<void> answer(unique_fd socket, parent_only guard, bool local);
  asio::awaitable<connection> dial(int rank, bool patient);
  asio::awaitable<connection> greet(unique_fd socket, int rank, bool patient);

  directory& peers_;
  const socket_name name_;
  std::vector<net::interface_address> interfaces_;
  std::map<int, std::size_t> route_to_host_;  // Which of its addresses answered last.
  std::size_t calls_in_ = 0;
  /// Held back, so that a rank whose program has used up its descriptors can still be heard.
  std::vector<unique_fd> spares_;
  asio::io_context io_{1};
  std::list<listener> listeners_;
};

}  // namespace onward::detail::control
