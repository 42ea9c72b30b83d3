#pragma once

// Cross-memory attach: the kernel copies between two processes, while one of them does nothing.
//
// The kernel knows the other process only by its number, which names a stranger in another pid
// namespace, or once the process has died and the number is reused. A check before the copy could
// be out of date by the time of the copy. So each process maps a guard page at a random address,
// and every copy begins with that page, in the same system call. A stranger has nothing there, so
// the kernel stops before it touches anything.

#include <array>
#include <cstdint>
#include <span>

#include "support/mapping.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

struct process_identity {
  std::int32_t pid;  // 0 if it offers no attach.
  std::uint64_t guard_address;
  std::uint64_t nonce;  // What its guard page starts with.
};

/// A process's parent, that one's parent, and so on short of process 1; then zeros.
using lineage = std::array<std::int32_t, 8>;
lineage own_lineage();
/// The nearest process that is in all of them, or 0.
std::int32_t common_ancestor(std::span<const lineage> all) noexcept;

/// While this lives, the ranks of the host may attach to this process.
class attach_offer {
 public:
  /// It also names `ancestor`, or else the parent, as this process's ptracer, so that Yama admits
  /// that one's other descendants.
  explicit attach_offer(std::int32_t ancestor = 0) noexcept;

  [[nodiscard]] const process_identity& identity() const noexcept { return identity_; }

 private:
  mapping guard_;
  process_identity identity_{};
};

/// Whether the number still means that process, and the kernel lets this one read it.
bool can_attach(const process_identity& other) noexcept;

enum class attach_result : std::uint8_t {
  copied,
  bad_page,  ///< The kernel cannot reach a page of one of the two buffers. Others may do.
  refused,   ///< The kernel forbids it, or the process is gone.
};

/// After a failure, any part of the destination may have been written.
attach_result write_to_process(const process_identity& other, std::uint64_t address,
                               bytes data) noexcept;
attach_result read_from_process(const process_identity& other, std::uint64_t address,
                                std::span<std::byte> to) noexcept;
/// The same for many ranges, in order.
attach_result write_to_process(const process_identity& other, std::span<const peer_range> ranges,
                               bytes data) noexcept;
attach_result read_from_process(const process_identity& other, std::span<const peer_range> ranges,
                                std::span<std::byte> to) noexcept;

}  // namespace onward::detail::shm
