#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "communicator/table.hpp"
#include "control/control_plane.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::control {

/// Finds the deaths that no transport would, under any launcher. The ranks form a ring, in which
/// each holds one idle connection to the next that is alive. Only the kernel's word counts as
/// evidence, so a rank that is stopped or slow is never taken for dead.
class liveness final : private event_source {
 public:
  /// Before the control plane starts. Unless `job_outlives_ranks`, a launcher is about to end the
  /// job and say why, so a death is reported only after a moment's grace.
  liveness(control_plane& plane, communicator_table& table, bool job_outlives_ranks);
  ~liveness();
  liveness(const liveness&) = delete;
  liveness& operator=(const liveness&) = delete;

  /// Ranks may now exit because the job is over. The grace lets this rank find that out first.
  void expect_departures() noexcept { hasty_ = false; }

 private:
  struct ring;  // Its coroutines, which run on the control plane's thread.

  void report(int rank, std::string cause);
  bool poll() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return bell_.get(); }

  control_plane& plane_;
  communicator_table& table_;
  std::atomic<bool> hasty_;
  unique_fd bell_;
  std::atomic<bool> has_news_ = false;
  std::mutex mutex_;
  std::vector<std::pair<peer_id, std::string>> found_dead_;
};

}  // namespace onward::detail::control
