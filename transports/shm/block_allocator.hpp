#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "support/ordering.hpp"

namespace onward::detail::shm {

/// Hands out runs of numbered units to the ranks of a host, from a bitmap that they share.
///
/// A bit is set while its unit belongs to a run, or to a rank that is in the middle of claiming
/// one. There is no lock, so a rank that stops or dies here holds up nobody, and at worst keeps the
/// units that it was claiming. Any rank may give a run back.
class block_allocator {
 public:
  using word = ordering::atomic<std::uint64_t>;

  static constexpr std::size_t words_for(std::size_t units) noexcept { return (units + 63) / 64; }

  block_allocator() = default;
  /// `bitmap` begins as zeros.
  block_allocator(word* bitmap, std::size_t units) noexcept : bitmap_(bitmap), units_(units) {}

  /// The first unit of the lowest free run of `count`, which is at least 1. A refusal changes
  /// nothing.
  std::optional<std::size_t> take(std::size_t count) noexcept;
  /// What the caller did to the run happens before what its next taker does.
  void give_back(std::size_t first, std::size_t count) noexcept;

 private:
  /// If any of [first, end) is in use: a unit in use, at or before which no such run can start.
  [[nodiscard]] std::optional<std::size_t> obstacle(std::size_t first,
                                                    std::size_t end) const noexcept;
  /// Sets all the bits of [first, end), or none if another rank gets one of them first.
  bool claim(std::size_t first, std::size_t end) noexcept;

  word* bitmap_ = nullptr;
  std::size_t units_ = 0;
};

}  // namespace onward::detail::shm
