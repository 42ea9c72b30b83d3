#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "adapter.hpp"
#include "transport/transport.hpp"

namespace onward::detail::verbs {

class connection;

/// What a transport's connections have in common.
struct connection_context {
  adapter& device;
  const job_map* map = nullptr;
  frame_sink* sink = nullptr;
  /// Connections that have something of their own to post, or a failure to report.
  list<connection> unsettled;
  /// Offers carry this in the clear, so it is not the job's secret, which also guards TCP.
  job_secret password{};
};

/// One reliable queue pair: its flow control, and its bulk transfers.
///
/// A send needs up to four things, which come back separately and are counted separately: a credit
/// from the peer, a slot in the send queue, an entry in the completion queue, and a send buffer.
/// Lacking any, the answer is `full`. Nothing is ever put aside and called sent.
class connection final : public channel, public list_hook {
 public:
  enum class phase : std::uint8_t {
    connecting,
    accepted,  ///< This side is ready, but the peer's may not be until its first message comes.
    open,
    broken,  ///< The sink has yet to be told.
    dead,
  };

  connection(connection_context& context, int peer, address remote, const path& route);

  send_result try_send(bytes head, const frame_body& body, urgency when) noexcept override;
  std::optional<region_token> expose(std::uint64_t transfer,
                                     std::span<std::byte> destination) noexcept override;
  void conceal(std::uint64_t transfer, const region_token& token) noexcept override;
  bool start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                  bytes source) noexcept override;
  void sever() noexcept override;
  [[nodiscard]] std::string stall_reason() const override;

  [[nodiscard]] int peer() const noexcept { return peer_; }
  [[nodiscard]] phase state() const noexcept { return phase_; }
  [[nodiscard]] const address& remote() const noexcept { return remote_; }
  [[nodiscard]] const path& route() const noexcept { return route_; }
  /// Both ends, for a message.
  [[nodiscard]] std::string describe_route() const;
  [[nodiscard]] ibv_qp* queue_pair() const noexcept { return queue_.handle.get(); }

  // Set-up, in this order. These throw `unusable`.

  void claim_buffers(std::size_t nth_peer);
  /// Replaces any earlier one, which a failed attempt has left unusable.
  void create_queue_pair();
  /// Once the queue pair has left the reset state.
  void post_own_receives();
  [[nodiscard]] offer make_offer(offer::step kind) const noexcept;
  void accept(const offer& theirs) noexcept;
  /// The peer's queue pair is known to be ready.
  void greet() noexcept;

  void on_receive(std::size_t buffer, std::size_t length) noexcept;
  void on_send_completion(work_id id, ibv_wc_status status) noexcept;
  /// Posts what this connection itself owes the peer, and stays unsettled if some has to wait.
  void settle() noexcept;
  /// Has the peer's adapter acknowledge something, unless it has since the last call.
  void check_pulse() noexcept;

  void say_goodbye() noexcept;
  [[nodiscard]] bool closed() const noexcept;

  void fail(std::string cause) noexcept;
  void report_failure() noexcept;

 private:
  struct bulk_transfer {
    std::uint64_t local;
    std::uint64_t remote;
    region_token destination;  // The next address, and the key.
    bytes unposted;
    registration_cache::lease source;
  };
  enum class farewell : std::uint8_t { none, due, posted, over };

  [[nodiscard]] bool can_post() const noexcept {
    return phase_ == phase::open && free_slots_ != 0 && device_.has_completion_entry();
  }
  bool post(ibv_send_wr& request, work_id id, bool signalled) noexcept;
  bool post_message(message_kind kind, bytes head = {}, const frame_body& body = {}) noexcept;
  bool post_bulk(bulk_transfer& transfer) noexcept;
  bool post_owed() noexcept;
  void repost(std::size_t buffer) noexcept;
  void on_notice(bytes head) noexcept;
  void unsettle() noexcept;

  connection_context& context_;
  adapter& device_;
  int peer_;
  phase phase_ = phase::connecting;
  farewell farewell_ = farewell::none;
  bool greeting_due_ = false;
  bool peer_left_ = false;
  bool pulse_ = false;
  window granted_;
  window peer_window_;
  unsigned credits_ = 0;
  unsigned credits_owed_ = 0;
  std::size_t free_slots_;
  unsigned unsignalled_ = 0;
  unsigned signal_interval_;
  std::size_t first_buffer_ = 0;

  std::deque<bulk_transfer> bulk_;
  std::size_t bulk_posted_ = 0;  // How many at the front only wait for their completion.
  std::unordered_map<std::uint64_t, registration_cache::lease> exposed_;
  address remote_;
  path route_;
  std::string failure_;
  adapter::queue_pair queue_;  // Last, so that it lets go of the memory above before that goes.
};

}  // namespace onward::detail::verbs
