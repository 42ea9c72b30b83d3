#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "shm/attach.hpp"
#include "shm/doorbell.hpp"
#include "shm/ring.hpp"
#include "support/mapping.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::shm {

/// Why a rank sleeps.
enum wake_reason : std::uint32_t { for_frames = 1, for_room = 2 };

/// What the ranks of a host know about one of them. It changes rarely, so reading it is free.
struct alignas(2 * line_size) rank_board {
  /// The wake_reasons. Whoever clears it rings the bell, so a sleep costs others one system call.
  std::atomic<std::uint32_t> asleep;
  std::atomic<std::uint32_t> writers;  // How many ranks have opened a ring to this one.
  bell_address bell;
  process_identity process;
};

/// All the memory that the ranks of a host share: one sparse memfd, which needs no room in
/// /dev/shm and vanishes with its last user. It holds a board and a list of writers for each rank,
/// two rings and a pair_memory for each pair, and then blocks for collectives and windows. Only
/// what is touched takes memory. Ranks are numbered within the host here.
class segment {
 public:
  /// Makes the file, for the first rank to hand to the others.
  static unique_fd create(int ranks, bool senders_fence);
  segment(unique_fd file, int ranks);

  [[nodiscard]] rank_board& board(int rank) const noexcept { return boards_[rank]; }
  /// The n-th rank to open a ring to `reader`, plus 1; or 0 if it has not said yet.
  [[nodiscard]] std::atomic<std::uint32_t>& writer_entry(int reader,
                                                         std::uint32_t n) const noexcept {
    return writer_lists_[static_cast<std::size_t>(reader) * static_cast<std::size_t>(ranks_) + n];
  }
  /// Whether some rank lacks membarrier, so that senders must pay for the sleeper's fence.
  [[nodiscard]] bool senders_fence() const noexcept { return header_->senders_fence; }

  [[nodiscard]] std::uint32_t ring_data_size() const noexcept { return data_size_for(ranks_); }
  [[nodiscard]] mapping map_ring(int writer, int reader) const noexcept;
  [[nodiscard]] mapping map_pair(int one, int other) const noexcept;

  std::optional<std::uint64_t> allocate(std::size_t size) noexcept;
  [[nodiscard]] mapping map(std::uint64_t block, std::size_t size) const noexcept;
  void release(std::uint64_t block, std::size_t size) const noexcept;

 private:
  struct alignas(2 * line_size) header {
    std::atomic<std::uint64_t> blocks_end;
    std::uint64_t file_size;
    bool senders_fence;
  };

  static std::uint32_t data_size_for(int ranks) noexcept;
  static std::uint64_t front_size(int ranks) noexcept;
  static std::uint64_t ring_offset(int ranks, std::uint64_t index) noexcept;
  static std::uint64_t pair_offset(int ranks, int lower, int higher) noexcept;

  unique_fd file_;
  int ranks_;
  mapping front_;
  header* header_;
  rank_board* boards_;
  std::atomic<std::uint32_t>* writer_lists_;
};

}  // namespace onward::detail::shm
