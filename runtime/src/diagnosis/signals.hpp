#pragma once

// The signals that Onward catches, each only if the program has left it at its default. A handler
// takes the thread's return addresses and no more. The control plane's thread does the rest, since
// it has a heap of its own, and holds none of the locks that the interrupted code may.

#include <sys/types.h>

#include <memory>
#include <vector>

#include <onward/detail/source.hpp>

#include "control/control_plane.hpp"

namespace onward::detail::diagnosis {

/// Prints the backtrace of a crash. If the plane has work before_the_end, a crash, SIGTERM, SIGINT
/// and SIGHUP wait for that. The process then ends by the signal, as it would have.
class signal_reporter {
 public:
  /// Before the control plane starts, and after before_the_end is set. There is one in a process.
  explicit signal_reporter(control::control_plane& plane);
  ~signal_reporter();

 private:
  class state;

  control::control_plane& plane_;
  std::unique_ptr<state> state_;
};

/// Where a thread of the application is, by SIGURG; empty if the program uses that. It is for a
/// job that is about to be ended: a thread that slept stays in the handler for two seconds, so that
/// it does not go on as if its sleep were over.
std::vector<source_frame> interrupt_for_frames(pid_t thread);

}  // namespace onward::detail::diagnosis
