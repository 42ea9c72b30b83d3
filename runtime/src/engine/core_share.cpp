#include "engine/core_share.hpp"

#include <sched.h>

#include <algorithm>
#include <array>

namespace onward::detail {
namespace {

using namespace std::chrono_literals;
constexpr auto relaxed = std::memory_order_relaxed;

/// The shortest time slice that Linux gives on two cores or more.
constexpr auto long_yield = 1400us;
/// Each short yield takes one point of evidence away. Beside a busy thread a quarter or more are
/// long; a few also are while a job starts.
constexpr int points_for_a_long_yield = 8;
constexpr int proof = 5 * points_for_a_long_yield;
/// Each new try costs a time slice, so the pauses between them grow.
constexpr std::array pauses{4ms, 32ms, 256ms};
constexpr unsigned yields_between_samples = 4;

}  // namespace

bool core_share::try_yield() noexcept {
  if (rationed_) return false;
  const int evidence = evidence_.load(relaxed);
  const unsigned count = yields_.load(relaxed);
  yields_.store(count + 1, relaxed);
  if (evidence == 0 && count % yields_between_samples != 0) {
    ::sched_yield();
    return true;
  }

  const clock::time_point before = clock::now();
  if (before < declines_until_.load(relaxed)) return false;
  ::sched_yield();
  if (const clock::time_point after = clock::now(); after - before >= long_yield) {
    note_long_yield(after);
  } else if (evidence != 0) {
    evidence_.store(evidence - 1, relaxed);
    if (evidence == 1) relapses_.store(0, relaxed);
  }
  return true;
}

void core_share::note_long_yield(clock::time_point now) noexcept {
  const int evidence = std::min(proof, evidence_.load(relaxed) + points_for_a_long_yield);
  evidence_.store(evidence, relaxed);
  if (evidence <= proof - points_for_a_long_yield) return;
  const int relapses = relapses_.load(relaxed);
  declines_until_.store(now + pauses[relapses], relaxed);
  relapses_.store(std::min<int>(relapses + 1, pauses.size() - 1), relaxed);
}

}  // namespace onward::detail
