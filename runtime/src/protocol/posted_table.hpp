#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "protocol/match_table.hpp"

namespace onward::detail {

/// The receives and probes that wait for a message. Each is filed under its own key, wildcards and
/// all, so a message has at most four places to look; sequence numbers decide among them.
class posted_table {
 public:
  void post(match_operation& op) noexcept {
    count_in(op);
    table_.insert(op);
  }
  /// post(), unless the table must grow.
  bool try_post(match_operation& op) noexcept {
    if (table_.full()) return false;
    count_in(op);
    table_.insert_without_growing(op);
    return true;
  }
  void remove(match_operation& op) noexcept {
    if (const unsigned pattern = pattern_of(op.key_); pattern != 0) count_out(pattern);
    remove_exact(op);
  }

  /// The oldest operation that wants a message with this key.
  [[nodiscard]] match_operation* find(const match_key& key) const noexcept {
    match_operation* oldest = table_.find(key);
    return wildcards_ == 0 ? oldest : find_among_wildcards(key, oldest);
  }

  // Shortcuts for when no operation has a wildcard.

  [[nodiscard]] bool has_wildcards() const noexcept { return wildcards_ != 0; }
  [[nodiscard]] match_operation* find_exactly(const match_key& key) const noexcept {
    return table_.find(key);
  }
  void remove_exact(match_operation& op) noexcept {
    op.sequence_ = 0;
    table_.erase(op);
  }

  // And for when some have. Mostly all have the same, which leaves one place to look.

  /// Null also if they differ.
  [[nodiscard]] match_operation* find_if_alike(const match_key& key) const noexcept {
    const bool alike = with_pattern_[last_pattern_ - 1] == size();
    return alike ? table_.find(with_wildcards(key, last_pattern_)) : nullptr;
  }
  void remove_alike(match_operation& op) noexcept {
    count_out(last_pattern_);
    remove_exact(op);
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

  void count_in(match_operation& op) noexcept {
    op.sequence_ = ++posts_;
    if ((op.key_.source | op.key_.tag) < 0) [[unlikely]] {
      last_pattern_ = pattern_of(op.key_);
      ++with_pattern_[last_pattern_ - 1];
      ++wildcards_;
    }
  }
  void count_out(std::size_t pattern) noexcept {
    --with_pattern_[pattern - 1];
    --wildcards_;
  }

  [[gnu::noinline]] match_operation* find_among_wildcards(const match_key& key,
                                                          match_operation* oldest) const noexcept {
    for (unsigned pattern = 1; pattern != pattern_count; ++pattern) {
      if (with_pattern_[pattern - 1] == 0) continue;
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
  std::array<std::size_t, pattern_count - 1> with_pattern_{};  // How many of those have each.
  unsigned last_pattern_ = 0;
};

}  // namespace onward::detail
