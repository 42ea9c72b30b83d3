#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "connector.hpp"
#include "process/directory.hpp"

namespace onward::detail::verbs {

/// A request to connect is repeated at growing intervals between these two.
inline constexpr duration first_retry = std::chrono::milliseconds(50);
inline constexpr duration longest_retry = std::chrono::seconds(1);

/// The key under which a rank publishes the address of its nth rail.
std::string address_key(std::size_t nth);

/// One port with its connections and their timers. A rank's nth rail talks to its peers' nth.
class rail final : private switchboard {
 public:
  /// Throws `unusable`.
  rail(const port& where, const options& settings, const pool_plan& plan, directory& peers,
       std::size_t nth);

  adapter& device() noexcept { return device_; }
  [[nodiscard]] const address& own_address() const noexcept { return local_; }
  /// What a sleeper watches.
  [[nodiscard]] std::vector<int> descriptors() const;

  /// The peer's address, and the path to it. Throws `unusable` if there is none.
  [[nodiscard]] std::pair<address, path> look_up(int peer) const;
  [[nodiscard]] connection* find(int peer) const noexcept { return by_rank_[peer]; }
  /// Starts to connect, if need be. Throws as look_up() does.
  connection& connect(int peer);
  [[nodiscard]] bool in_use() const noexcept { return !connections_.empty(); }

  /// What takes no system call. Returns whether anything happened.
  bool poll(frame_sink* sink) noexcept;
  bool poll_connector() noexcept { return connector_->poll(); }
  /// The rest, once a clock tick. A poll must follow.
  bool tick(frame_sink* sink, duration now) noexcept;
  bool on_readable(int descriptor) noexcept;
  /// How often a sleeper must wake; 0 for never.
  [[nodiscard]] duration tick_period() const noexcept;
  void arm() noexcept;

  void close(frame_sink* sink) noexcept;
  [[nodiscard]] bool closed() const noexcept;

 private:
  /// A connection that is not yet open.
  struct attempt {
    connection* to;
    duration began;
    duration next;
    unsigned strikes = 0;  // Requests that the peer left unanswered while it was running.
    bool call_due = true;  // It is this side's turn to show that it is running.
  };

  // rail_connecting.cpp
  connection& create(int peer);
  void request(connection& to) noexcept;
  connection* admit(const offer& theirs) noexcept override;
  bool repeat_requests(duration now) noexcept;
  bool on_silence(attempt& unanswered, duration waited) noexcept;

  // rail.cpp
  int poll_receives() noexcept;
  bool poll_sends() noexcept;
  void on_bad_receive(const ibv_wc& done) noexcept;
  bool settle_connections() noexcept;
  void read_device_events() noexcept;
  void on_port_event(ibv_event_type type, const std::string& text) noexcept;
  void fail_user_of(std::uint32_t queue_pair, const std::string& cause) noexcept;
  void stop_connecting(const std::string& cause) noexcept override;
  void fail_all(const std::string& cause) noexcept;

  directory& peers_;
  std::size_t nth_;
  adapter device_;
  connection_context context_{device_};
  mapping index_pages_;  // Only the pages that hold a peer in use take memory.
  std::span<connection*> by_rank_;
  std::unique_ptr<connector> connector_;
  std::deque<connection> connections_;  // Destroyed first: a queue pair before its identifier.
  std::vector<attempt> attempts_;
  std::map<std::string, std::string> dead_routes_;  // With the cause for each.
  address local_;
  duration next_sweep_{};
  std::string hindrance_;  // Why no new connection can be made.
  bool port_down_ = false;
  bool noted_silence_ = false;
};

}  // namespace onward::detail::verbs
