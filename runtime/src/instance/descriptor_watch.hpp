#pragma once

#include <poll.h>

#include "engine/engine.hpp"

namespace onward::detail {

/// Lets a wait end when a descriptor of somebody else's turns readable.
class descriptor_watch final : public event_source {
 public:
  descriptor_watch(engine& owner, int fd) : engine_(owner), fd_(fd) {
    const engine::guard hold(engine_);
    engine_.add_source(*this);
  }
  descriptor_watch(const descriptor_watch&) = delete;
  descriptor_watch& operator=(const descriptor_watch&) = delete;
  ~descriptor_watch() {
    const engine::guard hold(engine_);
    engine_.remove_source(*this);
  }

  bool poll() noexcept override {
    pollfd watched{fd_, POLLIN, 0};
    seen_ = ::poll(&watched, 1, 0) > 0;
    return false;
  }
  [[nodiscard]] int descriptor() const noexcept override { return fd_; }
  [[nodiscard]] bool seen() const noexcept { return seen_; }

 private:
  engine& engine_;
  int fd_;
  bool seen_ = false;
};

}  // namespace onward::detail
