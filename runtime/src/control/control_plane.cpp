#include "control/control_plane.hpp"

#include <future>

#include "control/calls.hpp"
#include "support/threads.hpp"

namespace onward::detail::control {

control_plane::control_plane(directory& peers) : calls_(std::make_unique<calls>(peers)) {}

control_plane::~control_plane() { stop(); }

void control_plane::start() {
  thread_ = start_service_thread("onward-control", [this] { calls_->context().run(); });
}

void control_plane::prepare_for_the_end(std::string reason,
                                        std::chrono::milliseconds limit) noexcept {
  if (!calls_->before_the_end || !thread_.joinable()) return;
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> end = done->get_future();
  calls_->spawn(calls_->before_the_end(std::move(reason)), [done] { done->set_value(); });
  end.wait_for(limit);
}

void control_plane::stop() noexcept {
  calls_->context().stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace onward::detail::control
