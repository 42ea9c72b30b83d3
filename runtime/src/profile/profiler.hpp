#pragma once

#include <memory>

#include "control/control_plane.hpp"

namespace onward::detail {
class message_engine;
}

namespace onward::detail::profile {

/// Records a rank, and brings the records of a job together over the control plane, which needs no
/// help from the application. The first live rank writes the profile: at the end, when the job is
/// about to be ended, and now and then in case it is killed outright.
class profiler {
 public:
  /// Before the control plane starts. Both outlive it. Throws onward::error if the profile could
  /// not be written. A spawned job adds its name to that of the files.
  profiler(control::control_plane& plane, message_engine& owner, bool spawned);
  ~profiler();

  /// Once every rank has come to the end of the job. It returns when the profile is written.
  void finish();

 private:
  class state;

  control::control_plane& plane_;
  std::unique_ptr<state> state_;
};

}  // namespace onward::detail::profile
