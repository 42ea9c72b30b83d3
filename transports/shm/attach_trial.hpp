#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <chrono>
#include <cstddef>

#include "observe/thresholds.hpp"

namespace onward::detail::shm {

/// Finds out whether one peer's long messages arrive sooner by attach or through the ring.
///
/// One copy by the kernel beats two through the ring on some processors, and takes three times as
/// long on others. So this times the messages themselves, in classes of size, and now and then
/// gives the loser another turn. Transfers that overlap share a way and a timing.
class attach_trial {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  static constexpr std::size_t least_size = threshold::attach_on_trial;

  /// Returns whether this transfer, of at least least_size, should go by attach.
  bool begin(std::size_t size, time_point now) noexcept {
    assert(size >= least_size);
    if (open_++ == 0) {
      class_ = std::min<std::size_t>(std::bit_width(size / least_size), records_.size()) - 1;
      attaching_ = records_[class_].choose();
      since_ = now;
      bytes_ = 0;
    }
    bytes_ += size;
    return attaching_;
  }
  void end(time_point now) noexcept {
    assert(open_ != 0);
    if (--open_ != 0) return;
    const std::chrono::duration<double> took = now - since_;
    records_[class_].note(attaching_, took.count() / static_cast<double>(bytes_));
  }

 private:
  class record {
   public:
    bool choose() noexcept {
      // Two turns each to begin with, since the first pays for page faults.
      constexpr unsigned opening_turns = 4;
      constexpr unsigned turns_between_retrials = 64;
      const unsigned turn = turns_++;
      if (turn < opening_turns) return turn % 2 != 0;
      // Attach wins a near tie: it leaves the caches to the program, which no timing here sees.
      const bool attach_wins = by_attach_ < 1.25 * by_ring_;
      return turn % turns_between_retrials == 0 ? !attach_wins : attach_wins;
    }
    /// A late or interrupted peer only ever adds time. So a lower cost is taken as it is, and a
    /// higher one raises the estimate by at most a quarter.
    void note(bool attached, double cost) noexcept {
      double& known = attached ? by_attach_ : by_ring_;
      known = known == 0 ? cost : std::min(cost, known * 1.25);
    }

   private:
    double by_ring_ = 0;  // Seconds for a byte, or 0 before the first timing.
    double by_attach_ = 0;
    unsigned turns_ = 0;
  };

  std::array<record, 6> records_;  // One for each doubling of the size.
  std::size_t open_ = 0;
  std::size_t class_ = 0;
  std::size_t bytes_ = 0;
  time_point since_;
  bool attaching_ = false;
};

}  // namespace onward::detail::shm
