#pragma once

// Where a deadlock cannot be proved, time stands in for the proof, and the job is left to live.
//
// Each rank counts how long nothing has moved or computed in it. One that has been still for a
// while calls the rank before it; if no earlier rank answers, it leads. The leader asks all for
// their counts, and reports once the least is long enough. A rank with ties to other jobs asks
// those too, and takes their work for its own. So a job at work sends nothing, and a stopped rank
// hides nothing.

#include <chrono>
#include <memory>

#include "control/control_plane.hpp"

namespace onward::detail {
class communicator_table;
}

namespace onward::detail::diagnosis {

class work_meter;

class suspicion {
 public:
  /// Before the control plane starts. What it refers to outlives it. `silenced` is read on the
  /// plane's thread.
  suspicion(control::control_plane& plane, communicator_table& table, work_meter& meter,
            std::chrono::milliseconds limit, const bool& silenced);
  ~suspicion();

 private:
  class state;

  control::control_plane& plane_;
  std::unique_ptr<state> state_;
};

}  // namespace onward::detail::diagnosis
