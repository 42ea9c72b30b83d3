#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "observe/thresholds.hpp"

namespace onward::detail::shm {

/// The ways of a long message.
enum class bulk_way : std::uint8_t {
  ring,    ///< Two copies, which overlap if the sender has nothing else to do.
  pull,    ///< The receiver copies it all by attach, which suits an exchange.
  halves,  ///< Each rank copies half by attach.
};

/// Finds out by which way one peer's long messages arrive soonest.
///
/// One copy by the kernel beats two through the ring on some processors, and takes three times as
/// long on others. So this times the messages themselves, in classes of size, and now and then
/// gives a loser another turn. Transfers that overlap share a way and a timing.
class attach_trial {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  static constexpr std::size_t least_size = threshold::attach_on_trial;

  /// For a transfer of at least least_size.
  bulk_way begin(std::size_t size, time_point now) noexcept {
    assert(size >= least_size);
    if (open_++ == 0) {
      class_ = std::min<std::size_t>(std::bit_width(size / least_size), records_.size()) - 1;
      way_ = records_[class_].choose(size >= threshold::attach_in_halves ? 3 : 2);
      since_ = now;
      bytes_ = 0;
    }
    bytes_ += size;
    return static_cast<bulk_way>(way_);
  }
  void end(time_point now) noexcept {
    assert(open_ != 0);
    if (--open_ != 0) return;
    const std::chrono::duration<float> took = now - since_;
    records_[class_].note(way_, took.count() / static_cast<float>(bytes_));
  }

 private:
  class record {
   public:
    /// Among the first so many ways.
    unsigned choose(unsigned ways) noexcept {
      constexpr unsigned turns_between_retrials = 64;
      const unsigned turn = turns_++;
      // Two turns each to begin with, since the first pays for page faults.
      if (turn < 2 * ways) return turn % ways;
      const auto best = static_cast<unsigned>(
          std::min_element(costs_.begin(), costs_.begin() + ways) - costs_.begin());
      if (turn % turns_between_retrials != 0) return best;
      return (best + 1 + turn / turns_between_retrials % (ways - 1)) % ways;
    }
    /// A late or interrupted peer only ever adds time. So a lower cost is taken as it is, and a
    /// higher one raises the estimate by at most a quarter.
    void note(unsigned way, float cost) noexcept {
      float& known = costs_[way];
      known = known == 0 ? cost : std::min(cost, known * 1.25F);
    }

   private:
    std::array<float, 3> costs_{};  // Seconds for a byte, or 0 before the first timing.
    unsigned turns_ = 0;
  };

  std::array<record, 9> records_;  // One for each doubling of the size.
  std::size_t open_ = 0;
  std::size_t class_ = 0;
  std::size_t bytes_ = 0;
  time_point since_;
  unsigned way_ = 0;
};

}  // namespace onward::detail::shm
