#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "system.hpp"

namespace onward::mpiexec {

/// mpiexec's end of one rank's PMI_FD.
class pmi_channel {
 public:
  /// Returns the rank's end.
  unique_fd open();
  void attach(unique_fd socket);
  void close() { socket_.reset(); }
  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  [[nodiscard]] int descriptor() const { return socket_.get(); }

  /// Returns whether it read anything.
  bool receive();
  /// Throws std::runtime_error if the line is too long.
  std::optional<std::string> next_request() { return lines_.next(); }

  /// Returns false if the rank has left no room. That it has gone is for its exit to report.
  bool send(const std::string& line) const;

  /// A descriptor that turns readable when the process that last wrote has exited; empty if that
  /// process is `except`, or the kernel cannot tell. A wrapper script keeps the socket itself open.
  [[nodiscard]] unique_fd watch_writer(pid_t except) const;

 private:
  unique_fd socket_;
  detail::pmi::line_reader lines_;
  pid_t writer_ = 0;
};

}  // namespace onward::mpiexec
