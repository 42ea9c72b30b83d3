#include "control/parent_only.hpp"

#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <vector>

namespace onward::detail::control {
namespace {

struct fork_list {
  std::mutex mutex;
  std::vector<int> descriptors;
};

/// Never destroyed, as a program may fork while it exits.
fork_list& closed_at_fork() {
  static fork_list* const list = [] {
    const auto in_child = [] {
      for (const int fd : closed_at_fork().descriptors) ::close(fd);
      closed_at_fork().descriptors.clear();
      closed_at_fork().mutex.unlock();
    };
    ::pthread_atfork([] { closed_at_fork().mutex.lock(); }, [] { closed_at_fork().mutex.unlock(); },
                     in_child);
    return new fork_list;
  }();
  return *list;
}

}  // namespace

parent_only::parent_only(const std::function<int()>& open) {
  const std::lock_guard hold(closed_at_fork().mutex);
  fd_ = open();
  if (fd_ >= 0) closed_at_fork().descriptors.push_back(fd_);
}

parent_only::~parent_only() {
  const std::lock_guard hold(closed_at_fork().mutex);
  std::erase(closed_at_fork().descriptors, fd_);
}

}  // namespace onward::detail::control
