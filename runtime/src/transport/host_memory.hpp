#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <onward/detail/peer_id.hpp>

#include "support/mapping.hpp"

namespace onward::detail {

/// Memory that the ranks of one host can all map, for collectives and windows. One rank allocates
/// a block and tells the others its number, in any ordinary message.
class host_memory {
 public:
  /// Whether `peer` can map this rank's blocks. True for this rank itself.
  [[nodiscard]] virtual bool shared_with(peer_id peer) const noexcept = 0;

  /// A block of zeros, which takes up memory only where it is touched; or none, if there is no
  /// room.
  virtual std::optional<std::uint64_t> allocate(std::size_t size) noexcept = 0;
  /// An empty mapping if the block cannot be mapped.
  virtual mapping map(std::uint64_t block, std::size_t size) noexcept = 0;
  /// Gives the pages back. Any one rank may call it, once no rank will touch the block again.
  virtual void release(std::uint64_t block, std::size_t size) noexcept = 0;

  /// Call after a store that `peer` may be waiting for. Only a sleeping peer costs a system call.
  virtual void wake(peer_id peer) noexcept = 0;

 protected:
  ~host_memory() = default;
};

}  // namespace onward::detail
