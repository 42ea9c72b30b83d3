#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "transport/transport.hpp"

namespace onward::detail {

/// The transports of one rank, the best first, and the choice among them.
class network {
 public:
  network() = default;
  explicit network(transport& only) { add(only); }

  /// It has joined, and outlives the network.
  void add(transport& carrier) { transports_.push_back(&carrier); }
  [[nodiscard]] std::span<transport* const> transports() const noexcept { return transports_; }

  /// The first that reaches another process, so both ends choose the same. Throws onward::error if
  /// there is none.
  transport& transport_for(peer_id peer);
  /// Likewise, among those after one that has turned out not to reach it.
  transport& transport_after(const transport& given_up, peer_id peer, std::string cause);
  /// The last that reaches it, or null.
  transport* last_resort(peer_id peer);
  /// Null unless shared memory is in use.
  [[nodiscard]] host_memory* shared_memory() const noexcept;

  /// Told when a peer gets a worse transport than it should have.
  std::function<void(std::string_view used, std::string_view instead_of, const std::string& cause)>
      on_fallback;

 private:
  transport& first_of(std::span<transport* const> candidates, peer_id peer,
                      const transport* passed_over, std::string cause);

  std::vector<transport*> transports_;
};

}  // namespace onward::detail
