#include "shm/block_allocator.hpp"

#include <algorithm>
#include <bit>
#include <cassert>

namespace onward::detail::shm {
namespace {

constexpr std::size_t word_bits = 64;

constexpr std::size_t start_of_next_word(std::size_t unit) noexcept {
  return (unit / word_bits + 1) * word_bits;
}

/// The bits of [unit, end) that lie in the word of `unit`.
constexpr std::uint64_t bits_in_word(std::size_t unit, std::size_t end) noexcept {
  const std::size_t count = std::min(end, start_of_next_word(unit)) - unit;
  return UINT64_MAX >> (word_bits - count) << (unit % word_bits);
}

}  // namespace

std::optional<std::size_t> block_allocator::take(std::size_t count) noexcept {
  assert(count != 0);
  for (std::size_t first = 0; count <= units_ - first;) {
    if (const std::optional<std::size_t> used = obstacle(first, first + count)) {
      first = *used + 1;
    } else if (claim(first, first + count)) {
      return first;
    }
  }
  return std::nullopt;
}

void block_allocator::give_back(std::size_t first, std::size_t count) noexcept {
  assert(first + count <= units_);
  for (std::size_t unit = first; unit < first + count; unit = start_of_next_word(unit)) {
    const std::uint64_t bits = bits_in_word(unit, first + count);
    [[maybe_unused]] const std::uint64_t before =
        bitmap_[unit / word_bits].fetch_and(~bits, std::memory_order_release);
    assert((before & bits) == bits);
  }
}

std::optional<std::size_t> block_allocator::obstacle(std::size_t first,
                                                     std::size_t end) const noexcept {
  for (std::size_t unit = first; unit < end; unit = start_of_next_word(unit)) {
    const std::uint64_t taken = bitmap_[unit / word_bits].load(std::memory_order_relaxed);
    if (const std::uint64_t in_way = taken & bits_in_word(unit, end); in_way != 0) {
      // The units in use that follow it in this word are in the way of any later start too.
      const std::size_t highest = std::bit_width(in_way) - 1;
      return unit / word_bits * word_bits + highest + std::countr_one(taken >> highest) - 1;
    }
  }
  return std::nullopt;
}

bool block_allocator::claim(std::size_t first, std::size_t end) noexcept {
  for (std::size_t unit = first; unit < end; unit = start_of_next_word(unit)) {
    word& shared = bitmap_[unit / word_bits];
    const std::uint64_t bits = bits_in_word(unit, end);
    std::uint64_t taken = shared.load(std::memory_order_relaxed);
    do {
      if ((taken & bits) != 0) {
        give_back(first, unit - first);
        return false;
      }
    } while (!shared.compare_exchange_weak(taken, taken | bits, std::memory_order_acquire));
  }
  return true;
}

}  // namespace onward::detail::shm
