#include "pool_plan.hpp"

#include <algorithm>
#include <bit>

namespace onward::detail::verbs {
namespace {

constexpr std::size_t most_prepaid_peers = 16;
constexpr std::size_t most_receives = 16383;
constexpr std::size_t most_lent = 2048;

std::size_t count_of(int limit) noexcept { return static_cast<std::size_t>(std::max(limit, 0)); }

/// Gives up depth first, then the size of a frame, and last of all pipelining.
bool shrink(pool_plan& plan) noexcept {
  const std::size_t body = plan.buffer_size - max_overhead;
  if (plan.send_buffers > 8) {
    plan.send_buffers /= 2;
  } else if (body > 512) {
    plan.buffer_size = body / 2 + max_overhead;
  } else if (plan.send_buffers > 2) {
    plan.send_buffers /= 2;
    plan.first.credits = std::max<std::uint8_t>(plan.first.credits / 2, 1);
  } else {
    return false;
  }
  plan.send_slots = std::min(plan.send_slots, 2 * plan.send_buffers);
  return true;
}

/// Every posted receive needs a place in its queue, and one for its completion.
std::size_t receive_limit(const pool_plan& plan, const ibv_device_attr& device) noexcept {
  const std::size_t completions = std::min(most_receives, count_of(device.max_cqe));
  return plan.shared_queue ? std::min(completions, count_of(device.max_srq_wr)) : completions;
}

void size_queues(pool_plan& plan, const demand& wanted, const ibv_device_attr& device) noexcept {
  plan.receives = std::clamp(wanted.pin_limit / plan.buffer_size, plan.prepaid_buffers(),
                             receive_limit(plan, device));
  const std::size_t spare = plan.receives - plan.prepaid_buffers();
  plan.repost_batch = plan.shared_queue ? std::min(plan.send_buffers, spare) / 4 : 0;
  plan.send_entries = std::min(2 * plan.prepaid_peers * plan.send_slots, count_of(device.max_cqe));
}

void set_bounds(pool_plan& plan, const demand& wanted, const ibv_device_attr& device) noexcept {
  plan.ample_bytes = std::max(wanted.pin_limit / 2, plan.first_bytes());
  // Half of what is left may widen credit windows. The other half is for peers yet to come.
  const std::size_t spare = std::min(plan.receives - plan.repost_batch - plan.prepaid_buffers(),
                                     (plan.ample_bytes - plan.first_bytes()) / plan.buffer_size);
  plan.lendable = std::min(most_lent, spare / 2);

  const std::size_t everybody = wanted.peers + 1;  // Atomics take a connection to oneself.
  const std::size_t all_buffers =
      everybody * plan.first.buffers() + std::min(plan.lendable, everybody * plan.widest.credits);
  plan.most_bytes = std::min(plan.bytes(all_buffers, everybody), wanted.pin_limit / 4 * 3);
  plan.most_bytes = std::max(plan.most_bytes, plan.first_bytes());

  // The kernel and other jobs need some, and each rank one for its datagrams.
  const std::size_t share = count_of(device.max_qp - device.max_qp / 8) / wanted.ranks_on_host;
  plan.most_connections = std::max<std::size_t>(share, 1) - 1;
}

}  // namespace

std::size_t pool_plan::bytes(std::size_t promised, std::size_t connections) const noexcept {
  constexpr std::size_t page = 4096;
  constexpr std::size_t send_entry = 512;  // On mlx5, with 220 bytes inline.
  constexpr std::size_t completion_entry = 64;
  return buffer_bytes(promised) + 4 * page + connections * (page + send_slots * send_entry) +
         (send_entries + 2 * receives) * completion_entry;
}

pool_plan pool_plan::fit(const demand& wanted, const ibv_device_attr& device) {
  pool_plan plan;
  plan.shared_queue = wanted.shared_queue;
  const std::size_t depth = count_of(device.max_qp_wr);
  // A deep send queue locks as much as a peer's buffers do.
  const std::size_t affordable = std::max<std::size_t>(std::bit_floor(wanted.pin_limit >> 19U), 16);
  plan.send_slots = std::min({plan.send_slots, depth, affordable});
  while (!plan.shared_queue && plan.widest.credits > 1 && plan.widest.buffers() > depth) {
    plan.widest.credits /= 2;
  }
  plan.first.credits = std::min(plan.first.credits, plan.widest.credits);

  const std::size_t receives = receive_limit(plan, device);
  plan.prepaid_peers = std::clamp<std::size_t>(wanted.peers, 1, most_prepaid_peers);
  while (plan.first.credits > 1 && plan.prepaid_buffers() > receives) plan.first.credits /= 2;
  plan.prepaid_peers = std::min(plan.prepaid_peers, receives / plan.first.buffers());

  do {
    size_queues(plan, wanted, device);
  } while (plan.first_bytes() > wanted.pin_limit / 2 && shrink(plan));
  set_bounds(plan, wanted, device);
  return plan;
}

}  // namespace onward::detail::verbs
