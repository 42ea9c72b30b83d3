#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "system.hpp"

namespace onward::mpiexec {

/// mpiexec's end of one rank's PMI_FD. A program whose wrapper has closed that descriptor comes to
/// the rank's door instead, a socket that listens under an abstract name.
class pmi_channel {
 public:
  /// Returns the rank's end.
  unique_fd open();
  void attach(unique_fd socket);
  void close() { *this = pmi_channel(); }
  [[nodiscard]] bool is_open() const { return socket_ || door_; }
  [[nodiscard]] int descriptor() const { return guest_ ? guest_.get() : socket_.get(); }

  [[nodiscard]] int door() const { return door_.get(); }
  [[nodiscard]] std::string door_name() const;
  /// With `admit`, a caller of the same user takes the place of PMI_FD until it hangs up.
  void answer_door(bool admit);

  /// Returns whether it read anything.
  bool receive();
  /// Throws std::runtime_error if the line is too long.
  std::optional<std::string> next_request() { return lines_.next(); }

  /// Returns false if the rank has left no room. That it has gone is for its exit to report.
  bool send(const std::string& line) const;

  /// A descriptor that turns readable when the process that last wrote has exited; empty if that
  /// process is `except`, or the kernel cannot tell. A wrapper script keeps the socket itself open.
  [[nodiscard]] unique_fd watch_writer(pid_t except) const;
  [[nodiscard]] pid_t writer() const { return writer_; }

 private:
  unique_fd socket_;
  unique_fd door_;
  unique_fd guest_;
  detail::pmi::line_reader lines_;
  pid_t writer_ = 0;
};

}  // namespace onward::mpiexec
