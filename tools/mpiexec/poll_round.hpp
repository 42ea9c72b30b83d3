#pragma once

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace onward::mpiexec {

using clock = std::chrono::steady_clock;
inline constexpr auto never = clock::time_point::max();

/// One turn of the event loop. Each part says afresh what it is ready for, which makes
/// back-pressure a matter of not asking. Parts act on their deadlines when they next say so.
class poll_round {
 public:
  /// Ignores a closed descriptor.
  void watch(int fd, short events, std::function<void()> on_ready) {
    if (fd < 0) return;
    descriptors_.push_back({fd, events, 0});
    handlers_.push_back(std::move(on_ready));
  }

  void wake_by(clock::time_point deadline) { deadline_ = std::min(deadline_, deadline); }

  /// Whether `deadline` has come, in which case it is cleared and this round does not sleep.
  bool reached(clock::time_point& deadline) {
    wake_by(deadline);
    if (deadline == never || clock::now() < deadline) return false;
    deadline = never;
    return true;
  }

  /// Sleeps until something is ready, and runs the handlers in the order they were given.
  void run() {
    using std::chrono::milliseconds;
    const auto left = std::chrono::ceil<milliseconds>(deadline_ - clock::now()).count();
    const int timeout = static_cast<int>(std::max<milliseconds::rep>(left, 0));
    if (::poll(descriptors_.data(), descriptors_.size(), timeout) <= 0) return;
    for (std::size_t i = 0; i < descriptors_.size(); ++i) {
      if (descriptors_[i].revents != 0) handlers_[i]();
    }
  }

 private:
  std::vector<pollfd> descriptors_;
  std::vector<std::function<void()>> handlers_;
  clock::time_point deadline_ = clock::now() + std::chrono::hours(1);
};

}  // namespace onward::mpiexec
