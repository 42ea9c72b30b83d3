#pragma once

// Cross-memory attach: the kernel copies between two processes, while one of them does nothing.

#include <cstdint>

#include "transport/transport.hpp"

namespace onward::detail::shm {

/// A process, and how to tell that the number means that process here too: in another pid
/// namespace it may name a stranger.
struct process_identity {
  std::int32_t pid;
  std::uint64_t nonce_address;
  std::uint64_t nonce;
};

/// This process's identity. It also lets the launcher's other children attach, as Yama requires.
process_identity offer_attach() noexcept;

bool can_attach(const process_identity& other) noexcept;

/// These return false if the kernel refused any of it.
bool write_to_process(const process_identity& other, std::uint64_t address, bytes data) noexcept;
bool read_from_process(const process_identity& other, std::uint64_t address,
                       std::span<std::byte> to) noexcept;

}  // namespace onward::detail::shm
