#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <onward/operation.hpp>

#include "transport/transport.hpp"

namespace onward::detail {

/// The state of a send or receive that takes more than one frame.
struct transfer {
  operation* op = nullptr;  // Null while the entry is free.
  std::uint64_t id = 0;
  std::uint64_t remote = 0;  // The other side's id.
  std::uint64_t size = 0;    // The bytes that the receiver wants.
  std::uint64_t moved = 0;
  peer_id peer{};
  bool sending = false;
  bool ack_due = false;  // The sender still waits for one, or the receiver has yet to send it.
  bool retracted = false;
  bool lent = false;                  // The receiver may read the source.
  bool reclaiming = false;            // It has been asked not to.
  std::optional<region_token> token;  // If the receive buffer is exposed.
};

/// Gives transfers names that are safe on the wire: a slot, which is never 0, in the low half, and
/// a generation in the high half. References last until the next open().
class transfer_table {
 public:
  transfer& open(operation& op, peer_id peer, bool sending) noexcept {
    if (free_.empty()) {
      free_.push_back(static_cast<std::uint32_t>(slots_.size() + 1));
      slots_.emplace_back().id = free_.back();
    }
    transfer& entry = at(free_.back());
    free_.pop_back();
    const std::uint64_t id = entry.id + (std::uint64_t{1} << 32U);
    entry = {};
    entry.op = &op;
    entry.id = id;
    entry.peer = peer;
    entry.sending = sending;
    return entry;
  }
  void close(transfer& entry) noexcept {
    entry.op = nullptr;
    free_.push_back(slot_of(entry.id));
  }

  static std::uint32_t slot_of(std::uint64_t id) noexcept { return static_cast<std::uint32_t>(id); }
  transfer& at(std::uint32_t slot) noexcept { return slots_[slot - 1]; }

  /// The open transfer with this peer that an id from the wire names, if any.
  transfer* find(std::uint64_t id, peer_id peer, bool sending) noexcept {
    if (slot_of(id) == 0 || slot_of(id) > slots_.size()) return nullptr;
    transfer& entry = at(slot_of(id));
    const bool named = entry.op != nullptr && entry.id == id;
    return named && entry.peer == peer && entry.sending == sending ? &entry : nullptr;
  }

  template <class Visitor>
  void for_each(Visitor visit) const {
    for (const transfer& entry : slots_) {
      if (entry.op != nullptr) visit(entry);
    }
  }

 private:
  std::vector<transfer> slots_;
  std::vector<std::uint32_t> free_;
};

}  // namespace onward::detail
