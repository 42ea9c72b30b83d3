#pragma once

#include <atomic>
#include <chrono>

namespace onward::detail {

/// Learns from the length of its yields whether other work wants this rank's core.
///
/// Ranks that only wait hand a core round in microseconds, and then a yield is the cheapest wait.
/// Any other thread keeps the core for its whole time slice, however soon the answer comes, whereas
/// a sleeper that is woken takes the core back. So after a few long yields this declines for a
/// while, and then tries again. Threads may lose each other's updates here, which does no harm.
class core_share {
 public:
  /// Under a quota that the ranks could use up, even an idle core is not free to spin on.
  explicit core_share(bool rationed) noexcept : rationed_(rationed) {}

  /// Yields; or returns false if the caller had better sleep.
  bool try_yield() noexcept;

 private:
  using clock = std::chrono::steady_clock;

  void note_long_yield(clock::time_point now) noexcept;

  const bool rationed_;
  std::atomic<unsigned> yields_ = 0;
  std::atomic<int> evidence_ = 0;
  std::atomic<int> relapses_ = 0;
  std::atomic<clock::time_point> declines_until_{};
};

}  // namespace onward::detail
