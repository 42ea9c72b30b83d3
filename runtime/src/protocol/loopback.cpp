#include "protocol/loopback.hpp"

#include <cstring>

namespace onward::detail {
namespace {

struct frame_sizes {
  std::size_t head;
  std::size_t body;
};

}  // namespace

send_result loopback::try_send(bytes head, const frame_body& body, urgency /*when*/) noexcept {
  const std::size_t start = frames_.size();
  if (start >= 4 * max_body) return send_result::full;
  const frame_sizes sizes{head.size(), body.size};
  frames_.resize(start + sizeof sizes + sizes.head + sizes.body);
  std::byte* to = frames_.data() + start;
  std::memcpy(to, &sizes, sizeof sizes);
  std::memcpy(to + sizeof sizes, head.data(), sizes.head);
  body.copy_to(to + sizeof sizes + sizes.head);
  busy_ = true;
  return send_result::committed;
}

bool loopback::poll() noexcept {
  if (frames_.empty()) return false;
  // With the answers too, so that one poll settles the cancellation of a send.
  while (!frames_.empty()) deliver();
  return true;
}

void loopback::deliver() noexcept {
  // The sink may answer a frame at once, so its answers go to the other buffer.
  delivering_.swap(frames_);
  busy_ = false;
  for (bytes rest = delivering_; !rest.empty();) {
    frame_sizes sizes{};
    std::memcpy(&sizes, rest.data(), sizeof sizes);
    rest = rest.subspan(sizeof sizes);
    sink_->on_frame(self_, rest.first(sizes.head), rest.subspan(sizes.head, sizes.body));
    rest = rest.subspan(sizes.head + sizes.body);
  }
  delivering_.clear();
}

}  // namespace onward::detail
