// mpiexec's standard output and standard error, where the ranks' output arrives.
#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "messages.hpp"
#include "options.hpp"
#include "poll_round.hpp"

namespace onward::mpiexec {

/// Where standard output or standard error leads. If both lead to one file they share a sink.
/// It writes only what the file is ready for, so a stalled reader cannot stall signals or PMI.
class output_sink {
 public:
  /// One rank's standard output or standard error.
  using author = std::pair<rank_id, bool>;

  explicit output_sink(int fd);

  /// Queues `text`. Another author's unfinished line is ended first.
  void write(author from, std::string_view label, std::string_view text);
  void flush();

  [[nodiscard]] int descriptor() const { return fd_; }
  [[nodiscard]] std::size_t queued() const { return queue_.size() - sent_; }
  /// The errno of a failed write, after which output is dropped.
  [[nodiscard]] int error() const { return error_; }

 private:
  int fd_;
  bool may_block_ = true;
  std::string queue_;
  std::size_t sent_ = 0;
  std::optional<author> open_line_author_;
  int error_ = 0;
};

class console {
 public:
  explicit console(const output_style& style);

  void write(const reports::output& piece);
  /// Prints a line of mpiexec's own, after the output that is already queued.
  void say(const std::string& text);

  /// Writes what can be written now, and returns whether that was all.
  bool flush();
  void watch(poll_round& round);

  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] int error() const { return sinks_.front().error(); }

 private:
  const output_style& style_;
  std::deque<output_sink> sinks_;
};

}  // namespace onward::mpiexec
