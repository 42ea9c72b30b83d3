#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "ofi/endpoint.hpp"
#include "support/mapping.hpp"

namespace onward::detail::ofi {

/// The registered buffers through which any message can go. The pool grows as they are needed.
class packet_pool {
 public:
  /// Throws `unusable` if it cannot have the receives' packets, and some to send.
  explicit packet_pool(endpoint& port);

  [[nodiscard]] std::size_t packet_size() const noexcept { return packet_size_; }

  /// Null if there is none to spare. Stopped peers may hold all of those, so the pool grows past
  /// its limit for an `essential` one, such as the first that its owner holds.
  packet* take(packet_owner& owner, bool essential) noexcept;
  void give_back(packet& used) noexcept { free_.push_back(&used); }

  /// After this, no packet may be posted.
  void deregister() noexcept;

 private:
  struct slab {
    mapping memory;
    std::unique_ptr<region> registered;
  };

  bool grow() noexcept;

  endpoint& port_;
  std::size_t packet_size_;
  std::vector<slab> slabs_;
  std::deque<packet> packets_;
  std::vector<packet*> free_;
};

}  // namespace onward::detail::ofi
