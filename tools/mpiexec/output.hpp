#pragma once

#include <string>

#include "poll_round.hpp"
#include "system.hpp"

namespace onward::mpiexec {

/// Reads one rank's standard output or standard error, and passes it on in whole lines.
class output_stream {
 public:
  /// An unfinished line is held for `patience`.
  output_stream(clock::duration patience, std::function<void(std::string)> pass_on)
      : patience_(patience), pass_on_(std::move(pass_on)) {}

  /// Makes the channel, and returns the rank's end. Given a size, that is a terminal, so that the
  /// rank's C library flushes each line.
  unique_fd open(int rows = -1, int columns = 0);
  [[nodiscard]] bool is_open() const { return static_cast<bool>(source_); }
  void watch(poll_round& round);

  /// Takes all that has been written so far.
  void drain();

  /// The last few hundred bytes.
  [[nodiscard]] const std::string& tail() const { return tail_; }

 private:
  bool read_some();
  void release(std::size_t count);

  clock::duration patience_;
  std::function<void(std::string)> pass_on_;
  unique_fd source_;
  std::string held_;
  clock::time_point release_at_;
  std::string tail_;
};

}  // namespace onward::mpiexec
