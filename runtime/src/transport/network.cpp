#include "transport/network.hpp"

#include <onward/error.hpp>

namespace onward::detail {

transport& network::transport_for(peer_id peer) {
  const transport* passed_over = nullptr;
  std::string cause = "no transport reaches it";
  for (transport* carrier : transports_) {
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
