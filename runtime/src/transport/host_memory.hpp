#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <onward/detail/peer_id.hpp>

#include "support/mapping.hpp"

namespace onward::detail {

/// Bytes in another process.
struct peer_range {
  std::uint64_t address;
  std::size_t size;
};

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

  /// Whether the kernel may copy to and from any memory of a peer that shares this one's.
  virtual bool can_copy(peer_id /*peer*/) noexcept { return false; }
  /// After can_copy(). The local bytes are those of the ranges, end to end. Each returns false if
  /// the kernel refuses or cannot reach a page, and may then have copied some.
  virtual bool read(peer_id /*peer*/, std::span<const peer_range> /*from*/,
                    std::span<std::byte> /*to*/) noexcept {
    return false;
  }
  virtual bool write(peer_id /*peer*/, std::span<const peer_range> /*to*/,
                     std::span<const std::byte> /*from*/) noexcept {
    return false;
  }

 protected:
  ~host_memory() = default;
};

}  // namespace onward::detail
