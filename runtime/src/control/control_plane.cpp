#include "control/control_plane.hpp"

#include "control/calls.hpp"
#include "support/threads.hpp"

namespace onward::detail::control {

control_plane::control_plane(directory& peers) : calls_(std::make_unique<calls>(peers)) {}

control_plane::~control_plane() { stop(); }

void control_plane::start() {
  thread_ = start_service_thread("onward-control", [this] { calls_->context().run(); });
}

void control_plane::stop() noexcept {
  calls_->context().stop();
  if (thread_.joinable()) thread_.join();
}

}  // namespace onward::detail::control
