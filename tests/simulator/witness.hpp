#pragma once

#include "diagnosis/analysis.hpp"
#include "diagnosis/capture.hpp"
#include "simulator/trial.hpp"

namespace onward::simulator {

/// What the rank's control plane would answer.
inline detail::diagnosis::snapshot observe(trial& t, int rank) {
  using enum detail::wait_kind;
  const execution::position& at = t.process.position_of(rank);
  const bool finished = at.now == execution::phase::finished;
  const bool waits = finished || at.now == execution::phase::blocked;
  const detail::blocked_wait wait(at.awaited,
                                  finished ? finish
                                  : at.any ? any
                                           : all,
                                  {finished ? "finish" : "wait"});
  const detail::blocked_wait* const only = &wait;

  const detail::engine::guard hold(t.job.engine(rank));
  return detail::diagnosis::take_snapshot(t.job.table(rank), {&only, waits ? 1U : 0U}, !waits, {});
}

/// Every rank that can answer, at one instant.
inline detail::diagnosis::survey observe_all(trial& t) {
  detail::diagnosis::survey all;
  for (int rank = 0; rank < t.job.size(); ++rank) {
    if (!t.job.frozen(rank)) all[rank] = observe(t, rank);
  }
  return all;
}

}  // namespace onward::simulator
