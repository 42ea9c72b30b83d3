#pragma once

#include <csignal>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace onward::bench {

struct invocation {
  std::vector<std::string> arguments;
  std::vector<std::string> environment = {};  ///< NAME=value, added to this process's own.
  bool isolated = false;  ///< In a network namespace of its own that holds only loopback.
};

struct ending {
  bool hung = false;
  int status = 0;      ///< As a shell gives it: 128 and up for a signal.
  double seconds = 0;  ///< From exec to exit.
  std::string output;  ///< The start of what it printed, less the lines that were taken.

  [[nodiscard]] bool succeeded() const { return !hung && status == 0; }
};

/// Thrown once the user's signal has ended the program that was running.
struct interrupted : std::runtime_error {
  explicit interrupted(int number) : runtime_error("interrupted"), signal(number) {}
  int signal;
};

/// Runs programs one at a time, and sees to it that none of their descendants outlives its turn:
/// a rank left spinning would spoil every later figure. While it exists, it takes the signals that
/// would end this process.
class supervisor {
 public:
  /// Returns true to take the line as a sign of progress.
  using line_handler = std::function<bool(std::string_view line)>;

  supervisor();
  ~supervisor();
  supervisor(const supervisor&) = delete;
  supervisor& operator=(const supervisor&) = delete;

  /// The program counts as hung, and is ended, after `patience` seconds without progress.
  ending run(const invocation& program, double patience, const line_handler& on_line = {});

  /// Whether this user may make network namespaces.
  static bool can_isolate();

 private:
  sigset_t taken_{};
  sigset_t previous_{};
};

}  // namespace onward::bench
