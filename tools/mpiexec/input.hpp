#pragma once

#include <string>

#include "poll_round.hpp"
#include "system.hpp"

namespace onward::mpiexec {

/// Carries mpiexec's standard input to one rank.
class input_relay {
 public:
  /// Returns the rank's standard input. A file or a pipe is simply handed over. A terminal is
  /// relayed, because the ranks are not in its foreground process group. With `read_ahead`, input
  /// is taken as fast as it comes: Hydra ends a job whose reader falls behind.
  unique_fd open(bool read_ahead);
  void watch(poll_round& round);

 private:
  void read_some();
  void write_some();

  unique_fd target_;
  std::size_t capacity_ = 0;
  std::string queue_;
  std::size_t sent_ = 0;
  bool ended_ = false;
};

}  // namespace onward::mpiexec
