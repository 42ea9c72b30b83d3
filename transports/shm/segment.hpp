#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "shm/attach.hpp"
#include "shm/block_allocator.hpp"
#include "shm/doorbell.hpp"
#include "shm/ring.hpp"
#include "shm/sleep_flag.hpp"
#include "support/mapping.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::shm {

/// What the ranks of a host know about one of them. It changes rarely, so reading it is free.
struct alignas(2 * line_size) rank_record {
  sleep_flag asleep;
  std::atomic<std::uint32_t> writers;  // How many ranks have opened a ring to this one.
  bell_address bell;
  process_identity process;
};

/// All the memory that the ranks of a host share: one sparse memfd, which needs no room in
/// /dev/shm and vanishes with its last user. It holds a record and a list of writers for each rank,
/// two rings and a pair_memory for each pair, and then blocks for collectives and windows, after
/// their bitmap. Only what is touched takes memory. Ranks are numbered within the host here.
class segment {
 public:
  /// Makes the file, for the first rank to hand to the others.
  static unique_fd create(int ranks, fenced_by wake_ups);
  segment(unique_fd file, int ranks);

  [[nodiscard]] rank_record& record(int rank) const noexcept { return records_[rank]; }
  /// The n-th rank to open a ring to `reader`, plus 1; or 0 if it has not said yet.
  [[nodiscard]] std::atomic<std::uint32_t>& writer_entry(int reader,
                                                         std::uint32_t n) const noexcept {
    return writer_lists_[static_cast<std::size_t>(reader) * static_cast<std::size_t>(ranks_) + n];
  }
  [[nodiscard]] fenced_by wake_ups() const noexcept { return header_->wake_ups; }

  [[nodiscard]] std::uint32_t ring_data_size() const noexcept { return data_size_for(ranks_); }
  [[nodiscard]] mapping map_ring(int writer, int reader) const noexcept;
  [[nodiscard]] mapping map_pair(int one, int other) const noexcept;

  std::optional<std::uint64_t> allocate(std::size_t size) noexcept;
  [[nodiscard]] mapping map(std::uint64_t block, std::size_t size) const noexcept;
  void release(std::uint64_t block, std::size_t size) noexcept;

 private:
  struct alignas(2 * line_size) header {
    fenced_by wake_ups;
  };

  static std::uint32_t data_size_for(int ranks) noexcept;
  static std::uint64_t front_size(int ranks) noexcept;
  static std::uint64_t ring_offset(int ranks, std::uint64_t index) noexcept;
  static std::uint64_t pair_offset(int ranks, int lower, int higher) noexcept;
  static std::uint64_t bitmap_offset(int ranks) noexcept { return pair_offset(ranks, 0, ranks); }

  /// Divides the rest of the file into units for blocks.
  void lay_out_blocks();
  [[nodiscard]] std::size_t units_for(std::size_t size) const noexcept;

  unique_fd file_;
  int ranks_;
  mapping front_;
  header* header_;
  rank_record* records_;
  std::atomic<std::uint32_t>* writer_lists_;

  mapping bitmap_;
  block_allocator blocks_;
  std::uint64_t blocks_begin_ = 0;
  std::uint64_t unit_size_ = 0;
};

}  // namespace onward::detail::shm
