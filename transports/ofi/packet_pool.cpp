#include "ofi/packet_pool.hpp"

#include <algorithm>

namespace onward::detail::ofi {
namespace {

/// The most that ofi_rxm sends without a rendezvous of its own.
constexpr std::size_t largest_packet = 16384;
constexpr std::size_t packets_per_slab = 32;
constexpr std::size_t most_outgoing = 256;

}  // namespace

packet_pool::packet_pool(endpoint& port)
    : port_(port), packet_size_(std::min(largest_packet, port.longest_message() / 64 * 64)) {
  while (packets_.size() < port.receive_depth() + packets_per_slab) {
    if (!grow()) check(-errno, "registering the transport's buffers");
  }
}

packet* packet_pool::take(packet_owner& owner, bool essential) noexcept {
  const bool spare = packets_.size() - free_.size() < port_.receive_depth() + most_outgoing;
  if (!(spare || essential) || (free_.empty() && !grow())) return nullptr;
  packet* taken = free_.back();
  free_.pop_back();
  taken->owner = &owner;
  taken->size = 0;
  taken->frames = 0;
  taken->in_flight = false;
  taken->numbered = true;
  return taken;
}

bool packet_pool::grow() noexcept {
  mapping memory = mapping::anonymous(packets_per_slab * packet_size_);
  if (!memory) return false;
  auto registered =
      port_.enrol({memory.data(), memory.size()}, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
  if (!registered) return false;
  for (std::size_t i = 0; i != packets_per_slab; ++i) {
    packet& fresh = packets_.emplace_back();
    fresh.data = memory.data() + i * packet_size_;
    fresh.descriptor = registered->descriptor;
    free_.push_back(&fresh);
  }
  slabs_.push_back({std::move(memory), std::move(registered)});
  return true;
}

void packet_pool::deregister() noexcept {
  for (slab& each : slabs_) each.registered.reset();
}

}  // namespace onward::detail::ofi
