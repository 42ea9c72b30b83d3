#pragma once

#include "bootstrap/launcher.hpp"
#include "plan.hpp"
#include "signal_queue.hpp"

namespace onward::mpiexec {

struct job_result {
  int status = 0;
  bool cut_short = false;  // Other hosts must be told to stop.
  int signal = 0;          // What mpiexec itself was sent.
};

/// Runs this host's ranks to their end. With no `engine`, they are all the ranks. Otherwise the
/// engine has started one supervisor on each host, and its rank is the host's number in the plan.
job_result supervise(const job_plan& plan, signal_queue& signals, detail::launcher* engine);

}  // namespace onward::mpiexec
