#include "pool_plan.hpp"

#include <algorithm>

namespace onward::detail::verbs {
namespace {

/// Halves the larger window, unless both are down to `floor`.
bool narrow_windows(pool_plan& plan, unsigned floor) noexcept {
  if (plan.wide.credits <= floor) return false;
  plan.wide.credits /= 2;
  plan.narrow.credits = std::min(plan.narrow.credits, plan.wide.credits);
  return true;
}

/// Gives up depth first, then the size of a frame, and last of all pipelining.
bool shrink(pool_plan& plan) noexcept {
  const std::size_t body = plan.buffer_size - max_overhead;
  if (!narrow_windows(plan, body > 512 ? 4 : 1)) {
    if (body <= 512) return false;
    plan.buffer_size = body / 2 + max_overhead;
  }
  plan.send_buffers = std::size_t{2} * plan.wide.credits;
  plan.send_slots = std::min(plan.send_slots, 2 * plan.send_buffers);
  return true;
}

}  // namespace

std::size_t pool_plan::receive_buffers(std::size_t connected) const noexcept {
  const std::size_t first = std::min(connected, wide_peers);
  return first * wide.buffers() + (connected - first) * narrow.buffers();
}

std::size_t pool_plan::queue_bytes() const noexcept {
  constexpr std::size_t page = 4096;
  constexpr std::size_t send_entry = 256;
  constexpr std::size_t completion_entry = 64;
  return 4 * page + peers * (page + send_slots * (send_entry + completion_entry)) +
         receive_buffers(peers) * 2 * completion_entry;
}

pool_plan pool_plan::fit(std::size_t peers, const ibv_device_attr& device, std::size_t pin_limit) {
  pool_plan plan;
  plan.peers = std::max<std::size_t>(peers, 1);
  const auto queue_depth = static_cast<std::size_t>(device.max_qp_wr);
  plan.send_slots = std::min(plan.send_slots, queue_depth);

  // Every posted receive needs a place in its queue, and one for its completion.
  const bool shared = device.max_srq > 0;
  const auto receives = static_cast<std::size_t>(
      shared ? std::min(device.max_cqe, device.max_srq_wr) : device.max_cqe);
  while (plan.receive_buffers(plan.peers) > receives ||
         (!shared && plan.wide.buffers() > queue_depth)) {
    if (!narrow_windows(plan, 1)) {
      plan.peers = std::min(plan.peers, receives / plan.narrow.buffers());
      break;
    }
  }
  while (plan.bytes(plan.peers) + plan.queue_bytes() > pin_limit / 2 && shrink(plan)) {
  }
  return plan;
}

}  // namespace onward::detail::verbs
