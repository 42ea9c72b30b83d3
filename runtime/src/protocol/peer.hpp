#pragma once

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <onward/message.hpp>

#include "support/fifo.hpp"
#include "transport/transport.hpp"

namespace onward::detail {

/// A frame without a body that found no room yet.
struct control_frame {
  std::array<std::byte, max_head_size> head;
  std::size_t size;
  receive_operation* debtor;  // Completes once the frame is committed; may be null.
};

/// A frame that the channel has queued.
struct queued_frame {
  operation* ends;            // Is told once the frame is committed; may be null.
  std::uint64_t control = 0;  // Its number among the control frames, if it is one.
};

/// What the protocol keeps for one peer in use. It is linked while frames wait for room.
struct peer_state : list_hook {
  channel* link = nullptr;            // Null once the peer has failed.
  std::size_t credit = 0;             // What eager messages to the peer may still spend.
  std::size_t credit_owed = 0;        // Freed here, and not yet returned.
  std::size_t credit_batch = 0;       // This much of that is worth a frame of its own.
  std::uint64_t frames_sent = 0;      // Taken by the channel.
  std::uint64_t frames_consumed = 0;  // From the peer. A bulk transfer counts as one, in both.
  peer_id id{};

  // What waits for room, in the order in which it gets it.
  fifo<control_frame> controls;
  list<send_operation> backlog;
  list<send_operation> streams;  // Matched sends with data left to go as frames.

  fifo<queued_frame> uncommitted;
  std::uint64_t controls_taken = 0;  // By the channel. They are numbered from 1.

  std::size_t window = 0;  // All the credit that the peer has been granted.
  std::uint64_t consumed_at_sweep = 0;
  bool recalled = false;  // A refund is due.

  transport* carrier = nullptr;
  std::uint64_t detours = 0;  // Paths that the pair has given up.
  std::string_view transport_name;
  std::string failure;

  [[nodiscard]] bool failed() const noexcept { return link == nullptr; }
  [[nodiscard]] bool congested() const noexcept { return linked(); }
};

/// The peers in use, by id. It is hashed, so that its size follows them and not the job.
class peer_table {
 public:
  [[nodiscard]] peer_state* find(peer_id id) const noexcept { return slots_[place_of(id)].state; }
  peer_state& add(peer_id id) {
    assert(id != peer_id::any && find(id) == nullptr);
    peer_state& added = *all_.emplace_back(std::make_unique<peer_state>());
    added.id = id;
    if (2 * all_.size() > slots_.size()) {
      slots_.assign(2 * slots_.size(), {});
      --shift_;
      for (const auto& each : all_) slots_[place_of(each->id)] = {each.get(), each->id};
    }
    slots_[place_of(id)] = {&added, id};
    return added;
  }
  [[nodiscard]] const std::vector<std::unique_ptr<peer_state>>& all() const noexcept {
    return all_;
  }

 private:
  struct slot {
    peer_state* state = nullptr;
    peer_id id = peer_id::any;
  };

  /// Its slot, or the empty one where it would go. Fibonacci hashing keeps apart both neighbours
  /// and peers at powers of two.
  [[nodiscard]] std::size_t place_of(peer_id id) const noexcept {
    std::size_t place = static_cast<std::uint32_t>(id) * 0x9e37'79b9U >> shift_;
    while (slots_[place].id != id && slots_[place].state != nullptr) [[unlikely]] {
        place = (place + 1) & (slots_.size() - 1);
      }
    return place;
  }

  unsigned shift_ = 27;
  std::vector<slot> slots_ = std::vector<slot>(std::size_t{1} << (32 - shift_));
  std::vector<std::unique_ptr<peer_state>> all_;
};

}  // namespace onward::detail
