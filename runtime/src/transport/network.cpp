#include "transport/network.hpp"

#include <algorithm>

#include <onward/error.hpp>

namespace onward::detail {

transport& network::transport_for(peer_id peer) {
  return first_of(transports_, peer, nullptr, "no transport reaches it");
}

transport& network::transport_after(const transport& given_up, peer_id peer, std::string cause) {
  const auto place = std::ranges::find(transports_, &given_up);
  return first_of({std::next(place), transports_.end()}, peer, &given_up, std::move(cause));
}

transport* network::last_resort(peer_id peer) {
  const auto last = std::find_if(transports_.rbegin(), transports_.rend(), [&](transport* carrier) {
    return carrier->serves(peer) && carrier->obstacle(peer).empty();
  });
  return last != transports_.rend() ? *last : nullptr;
}

transport& network::first_of(std::span<transport* const> candidates, peer_id peer,
                             const transport* passed_over, std::string cause) {
  for (transport* carrier : candidates) {
    if (!carrier->serves(peer)) continue;
    std::string obstacle = carrier->obstacle(peer);
    if (obstacle.empty()) {
      if (passed_over != nullptr && on_fallback) {
        on_fallback(carrier->name(), passed_over->name(), cause);
      }
      return *carrier;
    }
    if (passed_over != nullptr) continue;
    passed_over = carrier;
    cause = std::move(obstacle);
  }
  throw error(errc::peer_failed, "connect", index_of(peer),
              cause + "; add tcp to ONWARD_TRANSPORTS to fall back on it");
}

host_memory* network::shared_memory() const noexcept {
  for (transport* carrier : transports_) {
    if (host_memory* memory = carrier->shared_memory()) return memory;
  }
  return nullptr;
}

}  // namespace onward::detail
