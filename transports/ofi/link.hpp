#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "ofi/rma.hpp"
#include "ofi/wire.hpp"
#include "support/fifo.hpp"
#include "transport/transport.hpp"

namespace onward::detail::ofi {

class link;

/// What the links of one transport share.
struct link_context {
  endpoint& port;
  packet_pool& pool;
  rma& memory;
  frame_sink*& sink;
  peer_id self;
  /// Called when there is something new for a poll to do.
  std::function<void()> on_work;
  list<link> unsettled = {};
};

/// The channel to one peer. Frames are copied into numbered packets, several to a packet when they
/// come in a burst or have to wait. A frame is committed once its packet, and all before it, are
/// out of this process's hands. The link is listed as unsettled while a poll has work for it.
class link final : public channel, public list_hook, private packet_owner {
 public:
  link(link_context& context, peer_id peer, const contact& remote) noexcept;

  send_result try_send(bytes head, const frame_body& body, urgency when) noexcept override;
  std::optional<region_token> expose(std::uint64_t transfer,
                                     std::span<std::byte> destination) noexcept override;
  void conceal(std::uint64_t transfer, const region_token& token) noexcept override;
  bool start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                  bytes source) noexcept override;
  void sever() noexcept override;
  [[nodiscard]] std::string stall_reason() const override;

  /// A packet from the peer, whose password has been checked.
  void on_packet(std::uint32_t sequence, bytes records) noexcept;
  /// Posts what waits, and reports what has ended. Returns whether anything happened.
  bool settle() noexcept;

  void fail(const std::string& cause) noexcept;
  [[nodiscard]] bool failing() const noexcept { return state_ == phase::failing; }
  void report_failure() noexcept;

  void say_goodbye() noexcept;
  [[nodiscard]] bool closed() const noexcept;

  /// Called every second or so. Asks after packets that only the kernel has vouched for.
  void follow_up() noexcept;
  /// Whether the same packet has been waiting since the last call.
  bool is_stuck() noexcept;
  [[nodiscard]] peer_id peer() const noexcept { return peer_; }
  /// After this, the link may only be destroyed.
  void deregister() noexcept { exposed_.clear(); }

 private:
  enum class phase : std::uint8_t { open, failing, ended };

  /// A write, and once that is in place, a notice: no fabric keeps a send behind a write. TCP
  /// does, but the notice could come by a new connection after the write was lost with the old.
  struct bulk {
    remote_access write;
    std::uint64_t local;
    std::uint64_t remote;
    std::optional<std::uint32_t> notice_packet;
  };

  void enlist() noexcept;
  packet* append(record_kind kind, bytes head, const frame_body& body) noexcept;
  packet* begin_packet(std::uint32_t sequence, bool essential) noexcept;
  bool post(packet& filled) noexcept;
  bool post_queued(std::size_t keep) noexcept;
  bool post_unnumbered(std::uint32_t count, bytes records) noexcept;
  void owe_acknowledgement() noexcept;
  void acknowledge() noexcept;
  void on_finished(packet& done) noexcept override;
  void commit() noexcept;
  bool advance_bulk() noexcept;
  void deliver(bytes records) noexcept;
  [[nodiscard]] std::uint32_t next_sequence() const noexcept {
    return committed_ + static_cast<std::uint32_t>(queue_.size());
  }
  /// The number of the first packet that is not known to be at the peer.
  [[nodiscard]] std::uint32_t first_unconfirmed() const noexcept {
    return context_.port.kind().commits_in_kernel() ? acknowledged_ : committed_;
  }

  link_context& context_;
  peer_id peer_;
  contact remote_;
  bool acknowledges_each_;  // Where the provider's completions prove nothing.
  phase state_ = phase::open;
  std::string failure_;

  // Sequence numbers wrap, so only their differences mean anything.
  fifo<packet*> queue_;          // Not yet committed, the oldest first.
  std::size_t posted_ = 0;       // How many of them the provider has taken.
  std::uint32_t committed_ = 0;  // The number of the first.
  std::uint32_t acknowledged_ = 0;
  unsigned follow_ups_ = 0;  // Since the last acknowledgement.
  std::optional<std::uint32_t> waiting_at_last_look_;
  std::list<bulk> bulks_;

  std::uint32_t received_ = 0;  // The number of the next packet to deliver.
  std::uint32_t reported_ = 0;  // The same, as the peer was last told.
  std::map<std::uint32_t, std::vector<std::byte>> early_;  // Those that overtook another.
  bool owes_acknowledgement_ = false;
  std::size_t unnumbered_in_flight_ = 0;
  std::unordered_map<std::uint64_t, registration_cache::lease> exposed_;

  bool used_ = false;
  bool leaving_ = false;
  bool said_goodbye_ = false;
  bool heard_goodbye_ = false;
};

}  // namespace onward::detail::ofi
