#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "protocol/match_table.hpp"
#include "transport/transport.hpp"

namespace onward::detail {

/// Whether an envelope came with a token for its source, and whether that still holds.
enum class loan : std::uint8_t { none, open, reclaimed };

/// What a receiver knows of a message.
struct incoming {
  match_key key;
  std::uint64_t size;
  std::uint64_t transfer;  // In the sender's table, or 0 if the sender expects no answer.
  peer_id peer;
  completion level;
  bool eager;     // Its data came with it.
  bool poisoned;  // It stands for data that a failed collective could not make.
  loan source = loan::none;
  std::uint64_t ack = 0;  // The control frame that told the sender of its delivery, if any.
};

/// An arrival's place in the index for one pattern.
struct index_entry : list_hook {
  arrival* owner = nullptr;
  unsigned pattern = 0;
};

/// A message that no receive wanted when it came. Its frame's body follows it in memory.
struct arrival : list_hook, incoming {
  std::uint64_t sequence;
  std::array<index_entry*, pattern_count> entries;
  bool retracted = false;  // While a probe had claimed it.

  static arrival& make(const incoming& message, bytes data);
  void destroy() noexcept;

  [[nodiscard]] bytes data() const noexcept {
    const std::size_t token_size = source != loan::none ? sizeof(source_token) : 0;
    return {reinterpret_cast<const std::byte*>(this + 1), eager ? size : token_size};
  }
};

/// The arrivals, oldest first. Most are wanted in about that order, so a search starts at the
/// front. Only when that fails is an index built for the pattern sought; it lasts until the queue
/// is empty, which keeps the cost of a match constant in any order.
class arrival_queue {
 public:
  arrival_queue() = default;
  arrival_queue(const arrival_queue&) = delete;
  arrival_queue& operator=(const arrival_queue&) = delete;
  ~arrival_queue();

  void push(arrival& message) noexcept;
  /// Gives an arrival its place in the order, without queueing it.
  arrival& stamp(arrival& message) noexcept {
    message.sequence = ++arrivals_;
    return message;
  }
  /// Returns a removed arrival to its old place.
  void restore(arrival& message) noexcept;
  void remove(arrival& message) noexcept;

  /// The oldest arrival that `wanted`, which may hold wildcards, matches.
  arrival* find(const match_key& wanted) noexcept {
    return order_.empty() ? nullptr : search(wanted);
  }
  /// The arrival that is this transfer of this peer.
  arrival* find_transfer(const match_key& key, peer_id peer, std::uint64_t transfer) noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] const list<arrival>& in_order() const noexcept { return order_; }

 private:
  struct key_of {
    match_key operator()(const index_entry& entry) const noexcept {
      return with_wildcards(entry.owner->key, entry.pattern);
    }
  };
  using index = match_table<index_entry, key_of>;

  arrival* search(const match_key& wanted) noexcept;
  index& index_for(unsigned pattern) noexcept;
  void add_to_index(arrival& message, unsigned pattern) noexcept;
  void remove_from_indexes(arrival& message) noexcept;
  void drop_indexes() noexcept;

  list<arrival> order_;
  std::size_t size_ = 0;
  std::uint64_t arrivals_ = 0;
  bool indexed_ = false;
  std::array<std::unique_ptr<index>, pattern_count> indexes_;
};

}  // namespace onward::detail
