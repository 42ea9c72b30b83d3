#pragma once

#include <cstddef>

#include "library.hpp"
#include "wire.hpp"

namespace onward::detail::verbs {

/// What a rank asks of a port.
struct demand {
  std::size_t peers = 1;
  std::size_t ranks_on_host = 1;
  std::size_t pin_limit = 0;
  bool shared_queue = true;
};

/// The sizes of a rank's buffers and queues, fitted to its device and its pin limit. Beyond a few
/// peers, the size of the job changes nothing that is allocated.
struct pool_plan {
  /// The best plan that starts within half the limit, or else the smallest there is.
  static pool_plan fit(const demand& wanted, const ibv_device_attr& device);

  /// The buffers that are pinned while so many are promised to peers.
  [[nodiscard]] std::size_t buffer_bytes(std::size_t promised) const noexcept {
    return (send_buffers + repost_batch + promised) * buffer_size;
  }
  /// Those, and an estimate of what a real adapter locks for the queues.
  [[nodiscard]] std::size_t bytes(std::size_t promised, std::size_t connections) const noexcept;
  [[nodiscard]] std::size_t prepaid_buffers() const noexcept {
    return prepaid_peers * first.buffers();
  }
  [[nodiscard]] std::size_t first_bytes() const noexcept {
    return bytes(prepaid_buffers(), prepaid_peers);
  }

  bool shared_queue = true;
  std::size_t buffer_size = 8192 + max_overhead;
  std::size_t send_buffers = 64;
  std::size_t send_slots = 128;  // For each connection.
  std::size_t send_entries = 0;  // Of the completion queue.
  std::size_t receives = 0;      // The most that can be posted.
  std::size_t repost_batch = 0;  // So many receives may wait to be posted together.

  credit_window first{4};
  credit_window widest{128};
  /// The buffers of so many peers are pinned at start-up, and nothing else may have them.
  std::size_t prepaid_peers = 0;
  /// The buffers that all credit windows together may have beyond their first.
  std::size_t lendable = 0;

  /// Once ample_bytes are in use, new peers get one credit; at most_bytes, no connection.
  std::size_t ample_bytes = 0;
  std::size_t most_bytes = 0;
  /// This rank's share of the device's queue pairs.
  std::size_t most_connections = 0;
};

}  // namespace onward::detail::verbs
