#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "transport/host_memory.hpp"

namespace onward::detail {

/// What a rank has attached to a dynamic window, for the other ranks of its host to see. It lies in
/// shared memory, begins as zeros, and needs the part's update lock. A region that finds it full is
/// left out, so only the owner can tell that an access is a stray one.
class region_list {
 public:
  void add(peer_range region) noexcept {
    if (count_ == regions_.size()) return;
    const auto place = regions_.begin() + starting_up_to(region.address);
    std::copy_backward(place, regions_.begin() + count_, regions_.begin() + count_ + 1);
    *place = region;
    ++count_;
  }
  void remove(std::uint64_t address) noexcept {
    const std::size_t after = starting_up_to(address);
    if (after == 0 || regions_[after - 1].address != address) return;
    std::copy(regions_.begin() + after, regions_.begin() + count_, regions_.begin() + after - 1);
    --count_;
  }
  /// Whether the range lies in one region.
  [[nodiscard]] bool holds(peer_range range) const noexcept {
    const std::size_t after = starting_up_to(range.address);
    return after != 0 &&
           range.address + range.size <= regions_[after - 1].address + regions_[after - 1].size;
  }

 private:
  [[nodiscard]] std::size_t starting_up_to(std::uint64_t address) const noexcept {
    const std::span used(regions_.data(), count_);
    return std::ranges::upper_bound(used, address, {}, &peer_range::address) - used.begin();
  }

  std::size_t count_;
  std::array<peer_range, 16384> regions_;  // In the order of their addresses.
};

}  // namespace onward::detail
