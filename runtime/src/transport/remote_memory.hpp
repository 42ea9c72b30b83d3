#pragma once

// The optional part of the contract: access to another process's memory, in which that process
// takes no part if the device can do without it. Windows use it. Calls are made inside the engine.

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include <onward/detail/peer_id.hpp>

namespace onward::detail {

/// A transport's own name for a region, which means the same to every rank of the job.
using remote_key = std::array<std::uint64_t, 2>;

/// Memory that peers may read, write and update. Destroying it revokes the key.
class remote_region {
 public:
  virtual ~remote_region() = default;

  remote_key key{};
};

/// One access. It stays where it is, and so does `local`, for as long as it is pending.
struct remote_access {
  enum class verb : std::uint8_t { put, get, fetch_add, compare_swap };
  enum class state : std::uint8_t {
    pending,
    done,     ///< It has taken effect at the target, for every later access by anybody.
    refused,  ///< Nothing was done: no path, or `local` cannot be registered. Use messages.
    failed,   ///< The peer or the path has failed. It may have taken effect in part.
  };

  verb what = verb::put;
  state outcome = state::pending;
  peer_id peer{};
  remote_key key{};
  std::uint64_t offset = 0;    ///< In the region. The caller has checked the range.
  std::span<std::byte> local;  ///< Of a put or a get: of any size but 0. A put only reads it.

  // The atomics work on one aligned 64-bit word, in the host's byte order.
  std::uint64_t operand = 0;   ///< What is added, or swapped in.
  std::uint64_t expected = 0;  ///< Of compare_swap.
  std::uint64_t before = 0;    ///< What the word held, once it is done.
};

class remote_memory {
 public:
  /// Null if the memory cannot be registered. It is not empty, and outlives the region.
  virtual std::unique_ptr<remote_region> share(std::span<std::byte> memory) noexcept = 0;

  /// Whether fetch_add and compare_swap work. They are atomic against each other, from whichever
  /// rank, but not against any processor. So the owner of a region uses them too: a transport that
  /// has them takes its own process as a peer, and never refuses an atomic to it.
  [[nodiscard]] virtual bool has_atomics() const noexcept = 0;

  /// Takes on the access, and waits for a connection and for queue room by itself. It sets
  /// `outcome` here, or in a later poll, which then returns true. The peer is any rank of the job
  /// whose region came from a transport of this name, even one whose frames go another way.
  /// Accesses are not ordered with each other, or with frames. One that has ended may start again.
  virtual void start(remote_access& access) noexcept = 0;

  /// The peer has failed, by other evidence: every access to it fails, now.
  virtual void abandon(peer_id peer) noexcept = 0;

 protected:
  ~remote_memory() = default;
};

}  // namespace onward::detail
