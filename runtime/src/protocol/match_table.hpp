#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>

#include <onward/detail/list.hpp>
#include <onward/message.hpp>

#include "support/processor.hpp"

namespace onward::detail {

/// A pattern says which fields of a key are wildcards: bit 0 the source, bit 1 the tag.
inline constexpr unsigned pattern_count = 4;

constexpr unsigned pattern_of(const match_key& key) noexcept {
  return (key.source < 0 ? 1U : 0U) | (key.tag < 0 ? 2U : 0U);
}
constexpr match_key with_wildcards(const match_key& key, unsigned pattern) noexcept {
  return {key.context, (pattern & 1U) != 0 ? any_source : key.source,
          (pattern & 2U) != 0 ? any_tag : key.tag};
}

/// A key's source and tag, as they lie in memory.
inline std::uint64_t address_word(const match_key& key) noexcept {
  return std::bit_cast<std::uint64_t>(std::array{loaded_alone(key.source), loaded_alone(key.tag)});
}

/// An intrusive hash table in which entries with one key keep the order of their insertion.
/// `KeyOf{}(entry)` is an entry's key. There are at least as many buckets as entries, so a long
/// run of one key lies in another key's way too rarely to matter.
template <class Entry, class KeyOf>
class match_table {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  void insert(Entry& entry) noexcept {
    if (full()) [[unlikely]] {
      grow();
    }
    insert_without_growing(entry);
  }
  [[nodiscard]] bool full() const noexcept { return size_ == capacity_; }
  /// Requires that it is not full.
  void insert_without_growing(Entry& entry) noexcept {
    ++size_;
    bucket(KeyOf{}(entry)).push_back(entry);
  }
  void erase(Entry& entry) noexcept {
    entry.unlink();
    --size_;
  }

  /// The oldest entry with this key that `accept` takes.
  template <class Filter>
  [[nodiscard]] Entry* find(const match_key& key, Filter accept) const noexcept {
    for (Entry& entry : bucket(key)) {
      if (KeyOf{}(entry) == key && accept(entry)) return &entry;
    }
    return nullptr;
  }
  [[nodiscard]] Entry* find(const match_key& key) const noexcept {
    return find(key, [](const Entry&) { return true; });
  }

  template <class Visitor>
  void for_each(Visitor visit) const {
    for (std::size_t i = 0; i != capacity_; ++i) {
      for (Entry& entry : buckets_[i]) visit(entry);
    }
  }

 private:
  static constexpr unsigned first_bits = 4;

  [[nodiscard]] list<Entry>& bucket(const match_key& key) const noexcept {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    return buckets_[((key.context * golden + address_word(key)) * golden) >> shift_];
  }

  [[gnu::noinline]] void grow() noexcept {
    const std::size_t old_capacity = std::exchange(capacity_, 2 * capacity_);
    --shift_;
    const auto old = std::exchange(buckets_, std::make_unique<list<Entry>[]>(capacity_));
    for (std::size_t i = 0; i != old_capacity; ++i) {
      while (!old[i].empty()) {
        Entry& entry = old[i].pop_front();
        bucket(KeyOf{}(entry)).push_back(entry);
      }
    }
  }

  std::size_t size_ = 0;
  std::size_t capacity_ = std::size_t{1} << first_bits;
  unsigned shift_ = 64 - first_bits;
  std::unique_ptr<list<Entry>[]> buckets_ = std::make_unique<list<Entry>[]>(capacity_);
};

}  // namespace onward::detail
