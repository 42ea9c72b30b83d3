#pragma once

#include "engine/engine.hpp"
#include "protocol/protocol.hpp"

namespace onward::detail {

/// An engine with the protocol on it. Every engine is one: the base is apart because polling, lanes
/// and the lock need to know nothing of messages.
class message_engine final : public engine {
 public:
  /// `peers` and `net` outlive it.
  message_engine(directory& peers, network& net, const protocol_limits& limits = {})
      : engine(peers.job().crowded), protocol_(*this, peers, net, limits) {}

  /// Needs the lock.
  protocol& messages() noexcept { return protocol_; }

 private:
  protocol protocol_;
};

inline protocol& messages_of(engine& owner) noexcept {
  return static_cast<message_engine&>(owner).messages();
}

}  // namespace onward::detail
