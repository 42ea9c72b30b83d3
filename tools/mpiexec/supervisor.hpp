#pragma once

#include "plan.hpp"
#include "process/launcher.hpp"
#include "signal_queue.hpp"

namespace onward::mpiexec {

struct job_result {
  int status = 0;
  bool cut_short = false;  // Other hosts must be told to stop.
  bool aborted = false;    // By a rank's own request.
  int signal = 0;          // What mpiexec itself was sent.
};

/// An agent's way to the other hosts. Its rank in `engine` is its host's number in the plan.
struct uplink {
  detail::launcher* engine = nullptr;
  bool (*signal_agents)() = nullptr;  // If the engine can send them stand_down_signal.
  bool read_input_ahead = false;
};

/// Runs this host's ranks to their end. With no engine, they are all the ranks.
job_result supervise(const job_plan& plan, signal_queue& signals, uplink others = {});

}  // namespace onward::mpiexec
