#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <thread>

#include "process/directory.hpp"

namespace onward::detail::control {

class calls;

/// A thread that talks to the other ranks apart from the data path, and so needs neither its
/// credits nor any help from the launcher. This header keeps Asio from those who only own it.
class control_plane {
 public:
  /// A fence must follow before start(): a rank that does not listen counts as dead. Throws
  /// onward::error if it cannot listen.
  explicit control_plane(directory& peers);
  ~control_plane();

  /// For those who add their work before start(). They must stop() it before they go.
  [[nodiscard]] calls& work() const noexcept { return *calls_; }
  void start();
  void stop() noexcept;
  /// Has calls::before_the_end run, and waits for it at most so long. Any thread may.
  void prepare_for_the_end(std::string reason, std::chrono::milliseconds limit) noexcept;

 private:
  std::unique_ptr<calls> calls_;
  std::thread thread_;
};

}  // namespace onward::detail::control
