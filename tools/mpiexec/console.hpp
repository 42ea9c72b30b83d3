// mpiexec's standard output and standard error, where the ranks' output arrives.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "messages.hpp"
#include "options.hpp"
#include "poll_round.hpp"
#include "system.hpp"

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

/// In a label's or a file's pattern, %r is the rank and %R the same padded with zeros, %g the job
/// from 0 and %j from 1, %l the rank after any spawned job's number, %h the host and %p its number,
/// and %t the time, which in a file's name is that of the start.
class console {
 public:
  explicit console(const output_style& style);

  /// Makes the job's files, if the style has any. Throws if it cannot.
  void add_job(int job, const job_plan& plan);
  void write(const reports::output& piece);
  /// Queues text of mpiexec's own for standard output.
  void print(const std::string& text) { sinks_.front().write({{-1, 0}, false}, "", text); }
  /// Prints a line of mpiexec's own, after the output that is already queued.
  void say(const std::string& text);

  /// Writes what can be written now, and returns whether that was all.
  bool flush();
  void watch(poll_round& round);

  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] bool is_full() const;
  /// The errno of a failed write to standard output or a file.
  [[nodiscard]] int error() const {
    return file_error_ != 0 ? file_error_ : sinks_.front().error();
  }

 private:
  struct file {
    unique_fd descriptor;
    output_sink sink;
  };

  [[nodiscard]] std::string expand(std::string_view pattern, rank_id id, bool for_file) const;
  output_sink& open(std::string_view pattern, rank_id id);

  const output_style& style_;
  std::string started_;
  std::deque<output_sink> sinks_;
  std::map<int, job_plan> plans_;  // Only if the style has a pattern.
  std::map<std::string, file> files_;
  int file_error_ = 0;
};

}  // namespace onward::mpiexec
