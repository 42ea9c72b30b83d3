#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

namespace onward::mpiexec {

/// mpiexec's own exit statuses. The last three follow timeout(1) and the shell.
namespace exit_status {
inline constexpr int failed = 1;
inline constexpr int usage = 2;
inline constexpr int timed_out = 124;
inline constexpr int cannot_execute = 126;
inline constexpr int not_found = 127;
}  // namespace exit_status

/// Ends mpiexec with one line that gives the cause and the cure.
class failure : public std::runtime_error {
 public:
  explicit failure(const std::string& text, int status = exit_status::usage)
      : std::runtime_error(text), status_(status) {}
  [[nodiscard]] int status() const noexcept { return status_; }

 private:
  int status_;
};

/// Passes on the result of a system call, or throws if it failed.
template <class Result>
Result checked(Result result, const char* action) {
  if (result >= 0) return result;
  const int error = errno;
  throw failure(std::string("cannot ") + action + ": " + std::strerror(error) +
                    (error == EMFILE   ? "; raise ulimit -n"
                     : error == EAGAIN ? "; raise ulimit -u"
                                       : ""),
                exit_status::failed);
}

}  // namespace onward::mpiexec
