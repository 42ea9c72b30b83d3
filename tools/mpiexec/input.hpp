// Carries mpiexec's standard input to one rank, a piece at a time, as that rank's agent asks.
#pragma once

#include <string>

#include "poll_round.hpp"
#include "system.hpp"

namespace onward::mpiexec {

/// The supervisor's end.
class input_source {
 public:
  void want_more() { wanted_ = true; }
  /// `pass_on` gets no bytes at the end.
  void watch(poll_round& round, const std::function<void(std::string)>& pass_on);

 private:
  bool wanted_ = false;
};

/// The agent's end.
class input_feed {
 public:
  /// Returns the rank's standard input.
  unique_fd open();
  void feed(const std::string& bytes);
  /// Returns true if it is time to ask for more.
  bool watch(poll_round& round);

 private:
  unique_fd target_;
  std::string queue_;
  bool asked_ = false;
};

}  // namespace onward::mpiexec
