#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol/match_table.hpp"

namespace onward::detail {

/// The receives and probes that wait for a message. Each is filed under its own key, wildcards and
/// all, so a message has at most four places to look; sequence numbers decide among them.
class posted_table {
 public:
  void post(match_operation& op) noexcept {
    op.sequence_ = ++posts_;
    if (pattern_of(op.key_) != 0) ++wildcards_;
    table_.insert(op);
  }
  /// post(), unless the key has a wildcard or the table must grow.
  bool try_post_exact(match_operation& op) noexcept {
    if ((op.key_.source | op.key_.tag) < 0 || table_.full()) return false;
    op.sequence_ = ++posts_;
    table_.insert_without_growing(op);
    return true;
  }
  void remove(match_operation& op) noexcept {
    op.sequence_ = 0;
    if (pattern_of(op.key_) != 0) --wildcards_;
    table_.erase(op);
  }

  /// The oldest operation that wants a message with this key.
  [[nodiscard]] match_operation* find(const match_key& key) const noexcept {
    match_operation* oldest = table_.find(key);
    return wildcards_ == 0 ? oldest : find_among_wildcards(key, oldest);
  }

  // Shortcuts for when no operation has a wildcard.

  [[nodiscard]] bool has_wildcards() const noexcept { return wildcards_ != 0; }
  /// Null also if the oldest is of another kind.
  [[nodiscard]] match_operation* find_exactly(const match_key& key,
                                              operation_kind kind) const noexcept {
    match_operation* oldest = table_.find(key);
    return oldest != nullptr && oldest->kind_ == kind ? oldest : nullptr;
  }
  void remove_exact(match_operation& op) noexcept {
    op.sequence_ = 0;
    table_.erase(op);
  }

  [[nodiscard]] std::size_t size() const noexcept { return table_.size(); }
  template <class Visitor>
  void for_each(Visitor visit) const {
    table_.for_each(visit);
  }

 private:
  struct key_of {
    const match_key& operator()(const match_operation& op) const noexcept { return op.key_; }
  };

  [[gnu::noinline]] match_operation* find_among_wildcards(const match_key& key,
                                                          match_operation* oldest) const noexcept {
    for (unsigned pattern = 1; pattern != pattern_count; ++pattern) {
      match_operation* other = table_.find(with_wildcards(key, pattern));
      if (other != nullptr && (oldest == nullptr || other->sequence_ < oldest->sequence_)) {
        oldest = other;
      }
    }
    return oldest;
  }

  match_table<match_operation, key_of> table_;
  std::uint64_t posts_ = 0;
  std::size_t wildcards_ = 0;
};

}  // namespace onward::detail
