#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <onward/communicator.hpp>

#include "engine/access.hpp"
#include "protocol/context.hpp"

namespace onward::detail {

class communicator_table;
/// What the collectives remember about one communicator; they define it.
struct collective_state;

/// What changes in it needs the engine's lock.
struct communicator_state : communicator_view {
  communicator_table* table = nullptr;
  /// Both groups of an intercommunicator, in an order that both know. Otherwise, `group`.
  process_group everyone;
  /// Only an intercommunicator has these two. `local_half` is a communicator of `group` alone.
  process_group remote;
  communicator local_half;
  /// Null until second_order_of() has made it.
  communicator second_order;
  /// While it only serves a call on another communicator: that one's context. A rank that revokes
  /// that one may never join this one, so it is revoked too.
  std::optional<std::uint64_t> revoked_with;

  std::vector<peer_id> failed;  // In the order in which this rank learned of them.
  std::size_t acknowledged = 0;
  /// Why no collective can finish any more: errc::peer_failed or errc::revoked. Once set, it stays.
  errc broken{};
  peer_id culprit = peer_id::any;

  std::shared_ptr<collective_state> collectives;
  /// What the program calls it, or the window or file that it serves; for reports.
  std::string name;
  /// How many blocking collectives the profile has seen on it.
  std::uint32_t profiled_collectives = 0;

  /// The group that the ranks in sends and receives refer to.
  [[nodiscard]] const process_group& addressed() const noexcept {
    return local_half ? remote : group;
  }
  [[nodiscard]] bool is_broken() const noexcept { return broken != errc{}; }
  /// Throws if it is broken.
  void require_intact(const char* operation) const {
    if (is_broken()) throw breakage(operation);
  }
  [[nodiscard]] error breakage(const char* operation) const;
};

inline communicator_state& state_of(const communicator& comm) noexcept {
  return static_cast<communicator_state&>(access::view(comm));
}

inline peer_id peer_at(const communicator& comm, int rank) noexcept {
  return peer_id{state_of(comm).peers[rank]};
}

}  // namespace onward::detail
