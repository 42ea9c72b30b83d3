#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "process/directory.hpp"
#include "shm/baton_pause.hpp"
#include "shm/doorbell.hpp"
#include "shm/segment.hpp"
#include "support/fifo.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

/// A frame without a head is the transport's own. If it has no body either, it says that its
/// writer's later frames come by their ring. Otherwise this is its body: a step of a bulk transfer.
struct bulk_note {
  enum class step : std::uint8_t {
    pull,      ///< To the receiver: read the first `size` bytes from `address` yourself.
    pulled,    ///< To the sender: they are in place,
    missed,    ///< or the kernel could not reach a page of them,
    declined,  ///< or it forbids this receiver to attach.
    arrived,   ///< To the receiver: all the data is in place.
  };

  step what;
  std::uint64_t sending;  // The transfer, as each side names it.
  std::uint64_t receiving;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
};

/// Carries frames between the ranks of one host, through rings and mailboxes.
class shm_transport final : public transport, public host_memory {
 public:
  /// Publishes this rank's address, before the first fence.
  explicit shm_transport(directory& peers);
  ~shm_transport() override;

  void join() override;
  [[nodiscard]] bool serves(peer_id peer) const noexcept override { return shared_with(peer); }
  [[nodiscard]] host_memory* shared_memory() noexcept override { return this; }

  [[nodiscard]] std::string_view name() const noexcept override { return "shm"; }
  channel& channel_to(peer_id peer) override;

  bool poll() noexcept override;
  void arm() noexcept override;
  void disarm() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return bell_.descriptor(); }

  [[nodiscard]] bool shared_with(peer_id peer) const noexcept override {
    return peers_.on_this_host(peer);
  }
  std::optional<std::uint64_t> allocate(std::size_t size) noexcept override {
    return segment_->allocate(size);
  }
  mapping map(std::uint64_t block, std::size_t size) noexcept override {
    return segment_->map(block, size);
  }
  void release(std::uint64_t block, std::size_t size) noexcept override {
    segment_->release(block, size);
  }
  void wake(peer_id peer) noexcept override {
    wake(segment_->record(local_rank(peer)), for_frames);
  }
  bool can_copy(peer_id peer) noexcept override;
  bool read(peer_id peer, std::span<const peer_range> from,
            std::span<std::byte> to) noexcept override;
  bool write(peer_id peer, std::span<const peer_range> to, bytes from) noexcept override;

 private:
  class link;
  enum class attach_policy : std::uint8_t { never, automatic, always };

  struct inlet {
    ring_reader ring;
    rank_record* writer;
    link* partner;
    peer_id peer;
    mapping memory;
  };
  struct untold_note {
    link* to;
    bulk_note note;
  };

  /// Call after a store that the rank may be waiting for.
  void wake(rank_record& other, wake_reason reason) noexcept {
    if (!other.asleep.is_waived()) [[unlikely]] {
      wake_after_fence(other, reason);
    }
  }
  void wake_after_fence(rank_record& other, wake_reason reason) noexcept;

  [[nodiscard]] int local_rank(peer_id peer) const noexcept;
  link& link_to(peer_id peer);
  /// Starts to read the ring from this rank of the host.
  void admit(int writer) noexcept;
  void leave_baton_alone() noexcept;
  void drain(inlet& from, const slot* frame) noexcept;
  void read_letters() noexcept;
  bool tell_the_untold() noexcept;

  std::vector<inlet> inlets_;
  rank_record* record_ = nullptr;
  mailbox mailbox_;
  int links_full_ = 0;
  bool baton_passed_ = false;  // To any peer, since the last poll.
  attach_policy attach_;
  baton_pause pause_;
  fifo<untold_note> untold_;
  std::size_t vain_fences_ = 0;      // In a row, before looks at sleep flags.
  std::uint64_t short_letters_ = 0;  // To all peers.

  directory& peers_;
  std::vector<peer_id> members_;  // The ranks of this host, in order.
  doorbell bell_;
  std::optional<attach_offer> offer_;
  std::optional<segment> segment_;
  std::vector<std::unique_ptr<link>> links_;
};

}  // namespace onward::detail::shm
