#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include <onward/error.hpp>
#include <onward/reduction.hpp>

#include "collectives/bracketing.hpp"
#include "collectives/buffers.hpp"

namespace onward::detail {

/// The operands of any set of ranks, combined as far as the bracketing allows: a value for each
/// greatest subtree that lies within the set. However the sets grow, the whole has the same bits.
///
/// Subtrees are numbered as in a heap, where the whole is 1 and n has the halves 2n and 2n + 1.
class partial_results {
 public:
  /// No set has more than `most` subtrees. `op` is predefined, and outlives this.
  partial_results(const reduction& op, std::size_t size, int ranks, std::size_t most)
      : op_(op),
        size_(size),
        brackets_(ranks),
        most_(most),
        entries_(2 * most_bytes()),
        carry_(size) {}

  [[nodiscard]] std::size_t most_bytes() const noexcept { return most_ * entry_size(); }
  /// What another rank's add_all() takes.
  [[nodiscard]] const_buffer bytes() noexcept { return entries_.part(0, count_ * entry_size()); }
  /// Once the set holds every rank.
  [[nodiscard]] const_buffer whole() noexcept { return entries_.part(sizeof(subtree), size_); }

  void add_rank(int rank, const std::byte* operand) {
    const int leaf = brackets_.leaf_of(rank);
    const subtree node = brackets_.leaves() + leaf;
    add(brackets_.is_pair(leaf) ? 2 * node + rank % 2 : node, operand);
  }
  void add_all(const std::byte* theirs, std::size_t size) {
    for (; size >= entry_size(); theirs += entry_size(), size -= entry_size()) {
      add(subtree_at(theirs), theirs + sizeof(subtree));
    }
  }

 private:
  using subtree = std::uint64_t;

  [[nodiscard]] std::size_t entry_size() const noexcept { return sizeof(subtree) + size_; }
  std::byte* entry(std::size_t index) noexcept { return entries_.data() + index * entry_size(); }
  static subtree subtree_at(const std::byte* entry) noexcept {
    subtree node = 0;
    std::memcpy(&node, entry, sizeof node);
    return node;
  }
  std::byte* find(subtree node) noexcept {
    for (std::size_t i = count_; i-- != 0;) {
      if (subtree_at(entry(i)) == node) return entry(i);
    }
    return nullptr;
  }

  void add(subtree node, const std::byte* value) {
    for (std::byte* twin = nullptr; (twin = find(node ^ 1U)) != nullptr; node /= 2) {
      const std::byte* other = twin + sizeof(subtree);
      const bool left = node % 2 == 0;
      op_.combine(left ? value : other, left ? other : value, carry_.data(),
                  size_ / op_.element_size());
      value = carry_.data();
      std::memmove(twin, entry(--count_), entry_size());
    }
    if (count_ == 2 * most_) {
      throw error(errc::internal, "allreduce", error::no_peer, "the hosts' results do not fit");
    }
    std::memcpy(entry(count_), &node, sizeof node);
    std::memcpy(entry(count_++) + sizeof node, value, size_);
  }

  const reduction& op_;
  std::size_t size_;
  bracketing brackets_;
  std::size_t most_;
  std::size_t count_ = 0;
  scratch entries_;  // While two sets merge, it holds the subtrees of both.
  scratch carry_;
};

}  // namespace onward::detail
