#pragma once

#include <csignal>

#include "system.hpp"

namespace onward::mpiexec {

/// Turns the signals that mpiexec acts on into reads. Make it before any thread exists.
class signal_queue {
 public:
  signal_queue();

  [[nodiscard]] int descriptor() const { return fd_.get(); }
  [[nodiscard]] const sigset_t& original_mask() const { return original_mask_; }
  /// 0 if none is pending.
  int next();

  /// Takes the signal's default action: dies, or stops until continued.
  static void suffer(int number);

 private:
  sigset_t original_mask_{};
  unique_fd fd_;
};

/// "signal 11 (SIGSEGV)".
std::string describe_signal(int number);

}  // namespace onward::mpiexec
