#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "connector.hpp"
#include "rail_map.hpp"

namespace onward::detail::verbs {

/// A request to connect is repeated at growing intervals between these two.
inline constexpr duration first_retry = std::chrono::milliseconds(50);
inline constexpr duration longest_retry = std::chrono::seconds(1);

/// One port with its connections and their timers.
class rail final : private switchboard {
 public:
  /// Throws `unusable`.
  rail(const port& where, const options& settings, const pool_plan& plan, const job_map& job,
       rail_map& map, std::size_t nth);

  adapter& device() noexcept { return device_; }
  [[nodiscard]] const address& own_address() const noexcept { return local_; }
  /// What a sleeper watches.
  [[nodiscard]] std::vector<int> descriptors() const;

  [[nodiscard]] connection* find(int peer) const noexcept { return by_rank_[peer]; }
  /// Starts to connect, if need be. Throws std::runtime_error if this rail has no leg to it.
  connection& connect(int peer);
  void stripe_with(std::function<connection*(int peer)> find_partner) {
    context_.find_partner = std::move(find_partner);
  }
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
    std::size_t openings;   // The rail's, at the last request.
    unsigned requests = 0;  // Since any connection last opened.
    unsigned strikes = 0;   // Requests that the peer left unanswered while it was running.
    bool call_due = true;   // It is this side's turn to show that it is running.
  };

  static constexpr int poll_batch = 16;

  int poll_receives() noexcept;

  // rail_connecting.cpp
  connection& create(int peer, bool heard);
  void request(connection& to) noexcept;
  connection* admit(const offer& theirs) noexcept override;
  bool repeat_requests(duration now) noexcept;
  bool on_silence(attempt& unanswered, duration waited) noexcept;

  // rail.cpp
  bool poll_sends() noexcept;
  void on_bad_receive(const ibv_wc& done) noexcept;
  bool settle_connections() noexcept;
  void read_device_events() noexcept;
  void on_port_event(ibv_event_type type, const std::string& text) noexcept;
  void fail_user_of(std::uint32_t queue_pair, const std::string& cause) noexcept;
  void stop_connecting(const std::string& cause) noexcept override;
  void fail_all(const std::string& cause) noexcept;

  rail_map& map_;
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
  std::string hindrance_;   // Why no new connection can be made.
  bool outwaited_ = false;  // Some access has given up waiting for its connection.
  bool port_down_ = false;
  bool noted_silence_ = false;
};

// Inline, since every message comes this way.

[[gnu::always_inline]] inline int rail::poll_receives() noexcept {
  std::array<ibv_wc, poll_batch> done;
  const int count = ibv_poll_cq(device_.receives(), poll_batch, done.data());
  if (count < 0) [[unlikely]] {
    fail_all("ibv_poll_cq failed");
    return 0;
  }
  for (const ibv_wc& each : std::span(done.data(), count)) {
    connection* from = context_.by_queue_pair.find(each.qp_num);
    if (each.status == IBV_WC_SUCCESS && each.byte_len >= sizeof(message_header) && from != nullptr)
        [[likely]] {
      from->on_receive(receive_buffer::of(each), each.byte_len);
    } else {
      on_bad_receive(each);
    }
  }
  return count;
}

[[gnu::always_inline]] inline bool rail::poll(frame_sink* sink) noexcept {
  context_.sink = sink;
  ++context_.polls;
  bool any = poll_receives() != 0;
  if (context_.chain.awaited != 0) any |= poll_sends();
  if (!context_.unsettled.empty()) any |= settle_connections();
  return any;
}

}  // namespace onward::detail::verbs
