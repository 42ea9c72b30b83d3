#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>

#include <onward/message.hpp>

#include "process/directory.hpp"
#include "protocol/arrivals.hpp"
#include "protocol/context.hpp"
#include "protocol/loopback.hpp"
#include "protocol/peer.hpp"
#include "protocol/posted_table.hpp"
#include "protocol/transfer_table.hpp"
#include "protocol/wire.hpp"
#include "transport/network.hpp"

namespace onward::detail {

struct protocol_limits {
  /// For eager messages that no receive wants yet, from all peers together.
  std::size_t eager_memory = std::size_t{16} << 20U;
  std::size_t max_unmatched = std::size_t{4} << 20U;
  /// The lowest level for sends outside collectives.
  completion lowest_level = completion::committed;
};

/// Why operations on a context fail.
struct closure {
  errc failure{};
  peer_id culprit = peer_id::any;
  bool wildcards_only = false;  ///< Only receives from any_source fail.
};

/// What a pending send waits for.
enum class send_step : std::uint8_t {
  backlogged,      ///< Room for its first frame.
  awaiting_match,  ///< A receive for its envelope; if its source is lent, the reading of that.
  streaming,       ///< Room for its data.
  bulk,            ///< The transport, which is moving its data.
  committing,      ///< The transport, which has queued its last frame.
  awaiting_ack,    ///< The peer's runtime; at the level `matched`, a receive.
};

/// Matching, flow control and rendezvous, once for every transport. It has no clock and makes no
/// system call. All of it runs inside the engine, for which it is the source that retries what
/// found no room.
class protocol final : public frame_sink, private event_source {
 public:
  protocol(engine& owner, directory& peers, network& net, const protocol_limits& limits);

  void send(send_operation& op, urgency when) noexcept;
  /// Commits a message of a few bytes at once, or returns false having done nothing.
  bool try_send_short(peer_id id, const match_key& key, const void* data,
                      std::size_t size) noexcept;
  void withdraw(send_operation& op) noexcept;
  bool continue_from(send_operation& op, const_buffer copy) noexcept;

  void receive(receive_operation& op) noexcept;
  /// The usual case of receive(), with no call: nothing has arrived. Returns false for any other.
  bool try_post(receive_operation& op) noexcept;
  /// Returns whether a message is there. The probe is then done, as it is if none can come.
  bool try_probe(probe_operation& op) noexcept;
  void post(match_operation& op) noexcept;
  void withdraw(match_operation& op) noexcept;
  void give_back(arrival& message) noexcept;

  /// Starts to use a transport that the network has gained.
  void attach(transport& carrier);
  [[nodiscard]] directory& known_peers() const noexcept { return directory_; }
  [[nodiscard]] network& net() const noexcept { return net_; }
  /// Told when a message arrives on the notice_context.
  std::function<void()> on_notice;
  /// Ends the job over something that this peer should never have sent.
  void reject_frame(peer_id from) noexcept;

  // Failure.

  /// Fails every operation with this peer, now and later. Messages that have arrived stay.
  void fail_peer(peer_id id, std::string_view cause) noexcept;
  [[nodiscard]] bool has_failed(peer_id id) const noexcept;
  /// Told once of each peer that fails, after its operations have.
  std::function<void(peer_id)> on_peer_failure;
  /// Fails the operations on these contexts that have no match yet, now and later.
  void close_contexts(std::span<const std::pair<std::uint64_t, closure>> contexts) noexcept;
  void reopen_wildcards(std::uint64_t context) noexcept;
  /// The error of an operation whose other side is `rank` in its communicator. Takes the lock.
  error explain(errc failure, const char* operation, int rank, peer_id culprit);

  // For reports.

  [[nodiscard]] const peer_table& peers() const noexcept { return peers_; }
  /// The receives and probes that no message has matched.
  [[nodiscard]] const posted_table& posted() const noexcept { return posted_; }
  [[nodiscard]] const arrival_queue& unmatched() const noexcept { return unmatched_; }
  [[nodiscard]] const protocol_limits& limits() const noexcept { return limits_; }
  /// Visits every pending send, and every pending receive that has its match, once each.
  void for_each_under_way(const std::function<void(operation&)>& visit) const;
  static send_step step(const send_operation& op) noexcept { return op.step_; }
  static completion level(const send_operation& op) noexcept { return op.level_; }
  /// Whether only a lack of credit keeps a message of this size to a peer from going eagerly.
  [[nodiscard]] bool eager_given_credit(peer_id id, std::size_t size) const noexcept {
    return size <= peers_.find(id)->link->max_body && credit_cost(size) <= full_window_;
  }
  /// Whether a pending receive or probe still lacks its match.
  static bool is_posted(const match_operation& op) noexcept { return op.sequence_ != 0; }

  // What the transports report.

  void on_frame(peer_id from, bytes head, bytes body) noexcept override;
  void on_committed(peer_id from, std::size_t count) noexcept override;
  std::span<std::byte> bulk_destination(peer_id from, std::uint64_t id) noexcept override;
  void on_bulk_received(peer_id from, std::uint64_t id) noexcept override;
  void on_bulk_sent(peer_id from, std::uint64_t id) noexcept override;
  void on_bulk_refused(peer_id from, std::uint64_t id) noexcept override;
  void on_failure(peer_id from, std::string_view cause) noexcept override;
  void on_unreachable(peer_id id, const channel& given_up,
                      std::string_view cause) noexcept override;
  bool on_silence(peer_id id, const channel& silent) noexcept override;

 private:
  // protocol.cpp: peers, and the dispatch of frames. Handlers return false for a frame
  // that breaks the protocol.
  peer_state& peer(peer_id id) noexcept {
    peer_state* known = peers_.find(id);
    return known != nullptr ? *known : add_peer(id);
  }
  peer_state& add_peer(peer_id id) noexcept;
  bool dispatch(peer_state& from, bytes head, bytes body) noexcept;

  // failure.cpp
  [[nodiscard]] const closure* closure_of(std::uint64_t context) const noexcept;
  [[nodiscard]] bool is_closed(std::uint64_t context) const noexcept;
  [[nodiscard]] bool is_for_nobody(const incoming& message) const noexcept;
  [[nodiscard]] bool interrupts(const match_operation& op) const noexcept;
  errc doom_of(std::uint64_t context, peer_id& other) const noexcept;
  void fail_doomed_receives() noexcept;

  // detours.cpp
  void take_next_path(peer_state& to, std::string cause) noexcept;
  void on_detour(peer_state& from, std::uint64_t detours) noexcept;

  // credit.cpp
  static std::size_t credit_window(std::size_t memory, int peers) noexcept;
  static void set_window(peer_state& from, std::size_t window) noexcept;
  void free_credit(peer_state& from, std::size_t size) noexcept {
    from.credit_owed += credit_cost(size);
    if (from.credit_owed >= from.credit_batch) [[unlikely]] {
      widen_window(from);
      answer(from, frame_kind::credit, 0);
    }
  }
  bool widen_window(peer_state& from) noexcept;
  void recall_idle_windows() noexcept;
  void on_recall(peer_state& from, std::uint64_t wanted) noexcept;
  bool on_refund(peer_state& from, std::uint64_t amount) noexcept;

  // outbox.cpp: frames on their way out.
  static frame_prefix prefix_for(const peer_state& to, frame_kind kind) noexcept {
    return {kind, completion::committed, 0, 0, static_cast<std::uint32_t>(to.credit_owed)};
  }
  static bool taken(send_result result) noexcept { return result <= send_result::queued; }
  static send_result offer(peer_state& to, bytes head, const frame_body& body,
                           operation* ends) noexcept;
  void send_control(peer_state& to, bytes head, receive_operation* debtor = nullptr) noexcept;
  void answer(peer_state& to, frame_kind kind, std::uint64_t id,
              receive_operation* debtor = nullptr) noexcept;
  bool try_control(peer_state& to, bytes head, receive_operation* debtor) noexcept;
  static bool finish_with_control(peer_state& to, std::uint64_t number,
                                  receive_operation& debtor) noexcept;
  void mark_congested(peer_state& to) noexcept;
  bool poll() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  bool flush(peer_state& to) noexcept;

  // send.cpp
  static send_result try_eager(peer_state& to, frame_prefix prefix, const match_key& key,
                               std::uint64_t transfer, const const_buffer& data,
                               std::optional<urgency> when) noexcept;
  void on_eager_queued(peer_state& to, send_operation& op) noexcept;
  void send_in_steps(send_operation& op) noexcept;
  bool try_first_frame(peer_state& to, send_operation& op) noexcept;
  static send_result offer_envelope(peer_state& to, const message_head& head, transfer& entry,
                                    const const_buffer& data) noexcept;
  void end_withdrawn(send_operation& op) noexcept;
  void start_stream(peer_state& to, send_operation& op) noexcept;
  bool try_stream(peer_state& to, send_operation& op) noexcept;
  bool on_go(peer_state& from, const go_head& head) noexcept;
  bool on_ack(peer_state& from, std::uint64_t id, bool retracted) noexcept;
  void on_all_committed(send_operation& op) noexcept;

  // loans.cpp
  static void end_loan(peer_state& to, transfer& entry) noexcept;
  static bool try_read(peer_state& from, transfer& entry, bytes token,
                       std::span<std::byte> destination) noexcept;
  void reclaim(transfer& entry, const match_key& key) noexcept;
  void on_reclaim(peer_state& from, const message_head& head) noexcept;
  void on_reclaimed(peer_state& from, std::uint64_t id) noexcept;

  // receive.cpp
  template <bool Small, bool Wildcards>
  void on_awaited_frame(peer_id from, bytes head, bytes body) noexcept;
  [[gnu::noinline]] void on_longer_frame(peer_id from, bytes head, bytes body) noexcept;
  [[gnu::noinline]] void on_frame_among_wildcards(peer_id from, bytes head, bytes body) noexcept;
  [[gnu::noinline]] void on_any_frame(peer_id from, bytes head, bytes body) noexcept;
  arrival* find_arrival(const match_key& wanted) noexcept;
  void on_message(incoming message, bytes data) noexcept;
  void hand_over(const incoming& message, bytes data, arrival* held) noexcept;
  void deliver(receive_operation& op, const incoming& message, bytes data) noexcept;
  void start_rendezvous(peer_state& from, receive_operation& op, const incoming& message,
                        bytes token) noexcept;
  void complete_probe(probe_operation& op, const incoming& message, arrival* claimed) noexcept;
  bool on_data(peer_state& from, std::uint64_t id, bytes data) noexcept;
  void on_retract(peer_state& from, const message_head& head) noexcept;
  void drop_retracted(arrival& message) noexcept;
  void end_rendezvous(peer_state& from, transfer& entry) noexcept;
  void finish(receive_operation& op) noexcept;

  engine& engine_;
  peer_table peers_;
  posted_table posted_;
  arrival_queue unmatched_;
  list<arrival> claimed_;
  list<peer_state> congested_;
  /// Something has failed, or a setting holds sends back: the shortcuts, which look for neither,
  /// are off.
  bool careful_;
  std::size_t first_window_;  // Of eager credit; see credit.cpp.
  std::size_t full_window_;
  std::size_t lendable_credit_;
  std::size_t refused_widenings_ = 0;  // Since the last sweep.
  protocol_limits limits_;
  transfer_table transfers_;
  loopback loopback_;
  std::unordered_map<std::uint64_t, closure> closures_;
  directory& directory_;
  network& net_;
};

}  // namespace onward::detail
