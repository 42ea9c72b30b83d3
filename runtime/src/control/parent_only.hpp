#pragma once

#include <functional>
#include <utility>

namespace onward::detail::control {

/// While it lives, a child made by fork closes this descriptor. The child's copy of a socket would
/// otherwise keep it open, and so hide the death of its parent.
class parent_only {
 public:
  /// No thread can fork while `open` runs. It returns the descriptor, which must stay open for
  /// longer than this lives; or -1.
  explicit parent_only(const std::function<int()>& open);
  parent_only(parent_only&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~parent_only();

 private:
  int fd_ = -1;
};

}  // namespace onward::detail::control
