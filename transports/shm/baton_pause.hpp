#pragma once

#include <utility>

#include "observe/thresholds.hpp"

namespace onward::detail::shm {

/// Learns how long to leave a baton alone after passing it.
///
/// A look that comes before the peer has written its answer takes the line away from it, which
/// doubles the time of a round trip. How soon that is depends on the distance between the two
/// cores. So the pause grows while answers keep coming just after the first look, and otherwise
/// shrinks slowly. It so settles on the quickest answers that the program gets.
///
/// An answer counts only if its writer had to wait too. Otherwise the writer's own pause may have
/// delayed it, and the two pauses would drive each other up.
class baton_pause {
 public:
  void note_vain_poll() noexcept { ++vain_polls_; }

  [[nodiscard]] bool has_waited() const noexcept { return vain_polls_ != 0; }
  void note_answer(bool writer_had_waited) noexcept { counts_ = writer_had_waited; }

  /// How many times to relax, now that a baton has been passed again.
  int next() noexcept {
    constexpr unsigned polls_of_a_prompt_answer = 24;
    constexpr unsigned misses_to_grow = 3;
    constexpr unsigned passes_to_shrink = 256;
    const unsigned vain = std::exchange(vain_polls_, 0);
    misses_ = counts_ && vain != 0 && vain <= polls_of_a_prompt_answer ? misses_ + 1 : 0;
    if (misses_ == misses_to_grow) {
      misses_ = passes_ = 0;
      if (pauses_ != threshold::most_baton_pauses) ++pauses_;
    } else if (++passes_ == passes_to_shrink) {
      passes_ = 0;
      if (pauses_ != threshold::fewest_baton_pauses) --pauses_;
    }
    return pauses_;
  }

 private:
  unsigned vain_polls_ = 0;
  bool counts_ = false;
  unsigned misses_ = 0;  // In a row.
  unsigned passes_ = 0;
  int pauses_ = threshold::fewest_baton_pauses;
};

}  // namespace onward::detail::shm
