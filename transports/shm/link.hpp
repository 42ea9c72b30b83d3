#pragma once

#include <cstdint>
#include <list>
#include <optional>

#include "shm/attach_trial.hpp"
#include "shm/ring.hpp"
#include "shm/segment.hpp"
#include "shm/shm_transport.hpp"

namespace onward::detail::shm {

/// What a rank keeps for one peer: the way to it, their shuttle and baton, and their bulk
/// transfers.
///
/// Frames go in the peer's mailbox until the link has a ring, and from then on in that. The last
/// letter tells the peer, which does not look at the ring before, so frames keep their order.
///
/// A bulk transfer goes by cross-memory attach. The receiver reads all of it, or the first half
/// while the sender writes the second; or the sender writes it all, if the receiver is away or
/// cannot attach.
class shm_transport::link final : public channel {
 public:
  link(shm_transport& owner, peer_id peer);

  send_result try_send(bytes head, const frame_body& body, urgency when) noexcept override;
  bool try_send_short(std::uint64_t first, std::uint64_t second, std::uint64_t third,
                      const void* body, std::size_t size) noexcept override;

  std::optional<region_token> expose(std::uint64_t transfer,
                                     std::span<std::byte> destination) noexcept override;
  void conceal(std::uint64_t transfer, const region_token& token) noexcept override;
  bool start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                  bytes source) noexcept override;
  bool recall_bulk(std::uint64_t local) noexcept override;
  void sever() noexcept override;

  /// These two are for the transport's poll. The second returns whether the note has left.
  void on_note(bytes body) noexcept;
  bool try_tell(const bulk_note& note) noexcept;

  /// As attachable(), but it asks the kernel only once: every copy has the guard page anyway.
  bool was_attachable() noexcept { return attach_checked_ ? may_attach_ : attachable(); }
  /// Takes note of a refusal.
  bool is_copied(attach_result result) noexcept {
    if (result == attach_result::refused) may_attach_ = false;
    return result == attach_result::copied;
  }
  [[nodiscard]] const process_identity& process() const noexcept { return record_->process; }

  [[nodiscard]] peer_id peer() const noexcept { return peer_; }
  [[nodiscard]] unsigned colour() const noexcept { return static_cast<unsigned>(self_ + other_); }
  /// Null if it cannot be mapped.
  pair_memory* shared_with_peer() noexcept;

 private:
  /// The part of a transfer that its receiver was asked to read.
  struct offered_share {
    std::uint64_t local;
    std::uint64_t remote;
    std::uint64_t destination;
    bytes data;
  };

  bool try_post(bytes head, const frame_body& body) noexcept;
  void open_ring() noexcept;
  void prepare_pass() noexcept;

  [[nodiscard]] bool attachable() noexcept;
  bool push(std::uint64_t destination, bytes data) noexcept;
  void pull(const bulk_note& request) noexcept;
  void settle(const bulk_note& answer) noexcept;

  ring_writer ring_;
  int self_;  // Within the host.
  int other_;
  rank_record* record_;
  shm_transport& owner_;
  bool full_ = false;
  bool may_attach_;  // Until the kernel refuses, or the peer is gone.
  bool attach_checked_ = false;
  bool peer_pulls_ = true;
  peer_id peer_;
  pair_memory pair_;
  mailbox mailbox_;
  std::uint64_t period_ = 0;
  unsigned letters_in_period_ = 0;
  std::list<offered_share> offered_;
  attach_trial trial_;
  mapping ring_memory_;
  mapping pair_memory_;
};

}  // namespace onward::detail::shm
