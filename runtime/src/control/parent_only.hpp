#pragma once

namespace onward::detail::control {

/// While it lives, a child made by fork closes this descriptor. The child's copy of a socket would
/// otherwise keep it open, and so hide the death of its parent.
class parent_only {
 public:
  explicit parent_only(int fd);
  ~parent_only();
  parent_only(const parent_only&) = delete;
  parent_only& operator=(const parent_only&) = delete;

 private:
  int fd_;
};

}  // namespace onward::detail::control
