#pragma once

#include <cstddef>

#include "library.hpp"
#include "wire.hpp"

namespace onward::detail::verbs {

/// The sizes of a rank's buffers and queues, fitted to its job, its device and its pin limit.
struct pool_plan {
  /// The first peers to connect are likely the busiest, and get the wide window.
  static constexpr std::size_t wide_peers = 16;
  /// Buffers for this many are pinned at start-up; for any more, when they connect.
  static constexpr std::size_t prepaid_peers = 64;

  /// The best plan within half the limit, or else the smallest there is.
  static pool_plan fit(std::size_t peers, const ibv_device_attr& device, std::size_t pin_limit);

  [[nodiscard]] window window_for(std::size_t nth_peer) const noexcept {
    return nth_peer < wide_peers ? wide : narrow;
  }
  [[nodiscard]] std::size_t receive_buffers(std::size_t connected) const noexcept;
  /// The pool's size with this many peers connected.
  [[nodiscard]] std::size_t bytes(std::size_t connected) const noexcept {
    return (send_buffers + receive_buffers(connected)) * buffer_size;
  }
  /// Its size at start-up.
  [[nodiscard]] std::size_t first_bytes() const noexcept {
    return bytes(peers < prepaid_peers ? peers : prepaid_peers);
  }
  /// An estimate of what a real adapter locks for the queues.
  [[nodiscard]] std::size_t queue_bytes() const noexcept;

  /// How many can connect: fewer than asked if the device's queues are short.
  std::size_t peers = 0;
  std::size_t buffer_size = 8192 + max_overhead;
  std::size_t send_buffers = 64;
  std::size_t send_slots = 64;  // For each connection.
  window wide{32};
  window narrow{8};
};

}  // namespace onward::detail::verbs
