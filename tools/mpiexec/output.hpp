// Carries the ranks' output to mpiexec's own, in whole lines.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "poll_round.hpp"
#include "system.hpp"

namespace onward::mpiexec {

/// Where standard output or standard error leads. If both lead to one file they share a sink.
/// It writes only what the file is ready for, so a stalled reader cannot stall signals or PMI.
class output_sink {
 public:
  explicit output_sink(int fd);

  /// Queues `text`. Another author's unfinished line is ended first.
  void write(const void* author, std::string_view label, std::string_view text);
  void end_line();
  void watch(poll_round& round);

  [[nodiscard]] bool is_terminal() const { return is_terminal_; }
  [[nodiscard]] bool is_empty() const { return sent_ == queue_.size(); }
  [[nodiscard]] bool is_full() const;
  /// The errno of a failed write, after which output is dropped.
  [[nodiscard]] int error() const { return error_; }

 private:
  void flush();

  int fd_;
  bool is_terminal_;
  bool may_block_ = true;
  std::string queue_;
  std::size_t sent_ = 0;
  const void* open_line_author_ = nullptr;
  int error_ = 0;
};

/// One rank's standard output or standard error.
class output_stream {
 public:
  /// With `whole_lines` false, bytes pass as they come.
  output_stream(output_sink& sink, std::string label, bool whole_lines);

  /// Makes the channel, and returns the rank's end. With `imitate_terminal` that is a terminal if
  /// the sink is one, so that the rank's C library flushes each line.
  unique_fd open(bool imitate_terminal);
  void watch(poll_round& round);

  /// Takes all that has been written so far, even if the sink is full.
  void drain();

  /// The last few hundred bytes.
  [[nodiscard]] const std::string& tail() const { return tail_; }

 private:
  bool read_some();
  void release(std::size_t count);

  output_sink& sink_;
  std::string label_;
  bool whole_lines_;
  unique_fd source_;
  std::string held_;
  clock::time_point release_at_;
  std::string tail_;
};

/// mpiexec's standard output and standard error.
class console {
 public:
  console();

  output_sink& out() { return sinks_.front(); }
  output_sink& err() { return sinks_.back(); }

  /// Prints a line of mpiexec's own, after the output that is already queued.
  void say(const std::string& text);
  void watch(poll_round& round);
  [[nodiscard]] bool is_flushed() const;

 private:
  std::deque<output_sink> sinks_;
};

}  // namespace onward::mpiexec
