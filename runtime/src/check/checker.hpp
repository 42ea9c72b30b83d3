#pragma once

#include <memory>

namespace onward::detail::control {
class control_plane;
}

namespace onward::detail::check {

/// The exit status of a job that would have succeeded, but for the mistakes found in it.
inline constexpr int mistakes_status = 66;

/// ONWARD_CHECK in one process: its recorder and journal, and on rank 0 the referee.
class checker {
 public:
  /// Before the control plane starts. A rank that is `alone` compares nothing with the others.
  checker(control::control_plane& plane, bool alone);
  /// Stops the control plane, which must still exist.
  ~checker();

  /// Before the fence at the end of the job.
  void finish();
  /// After it: sums up, and sees to the exit status.
  void conclude();
  /// Before an error ends the job: the referee gets a moment to say what led to it.
  void linger() noexcept;

 private:
  struct state;

  control::control_plane& plane_;
  std::unique_ptr<state> state_;
};

}  // namespace onward::detail::check
