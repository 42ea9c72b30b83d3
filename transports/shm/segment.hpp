#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "shm/attach.hpp"
#include "shm/block_allocator.hpp"
#include "shm/doorbell.hpp"
#include "shm/mailbox.hpp"
#include "shm/ring.hpp"
#include "shm/sleep_flag.hpp"
#include "support/mapping.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::shm {

/// What the ranks of a host know about one of them. It changes rarely, so reading it is free.
struct alignas(2 * line_size) rank_record {
  sleep_flag asleep;
  bell_address bell;
  process_identity process;
};

/// What the first rank has found out about all the ranks of the host.
struct host_facts {
  std::int32_t ancestor;  // The nearest process from which they all descend, or 0.
  bool have_membarrier;
  std::array<std::byte, 3> padding{};  // valgrind reports a write of bytes that are unset.
};

/// All the memory that the ranks of a host share: one sparse memfd, which needs no room in
/// /dev/shm and vanishes with its last user. It holds a record and a mailbox for each rank,
/// two rings and a pair_memory for each pair, and then blocks for collectives and windows, after
/// their bitmap. Only what is touched takes memory. Ranks are numbered within the host here.
class segment {
 public:
  /// Makes the file, for the first rank to hand to the others.
  static unique_fd create(int ranks, const host_facts& facts);
  segment(unique_fd file, int ranks);

  [[nodiscard]] rank_record& record(int rank) const noexcept { return records_[rank]; }
  [[nodiscard]] mailbox mailbox_of(int reader) const noexcept {
    return {front_.data() + mailbox_offset(ranks_, reader), ranks_};
  }
  [[nodiscard]] const host_facts& facts() const noexcept { return header_->facts; }

  /// Whether the ranks are so few that every pair can have its rings.
  [[nodiscard]] bool rings_for_all() const noexcept { return rings_for_all(ranks_); }
  [[nodiscard]] std::uint32_t ring_data_size() const noexcept { return data_size_for(ranks_); }
  [[nodiscard]] mapping map_ring(int writer, int reader) const noexcept;
  [[nodiscard]] mapping map_pair(int one, int other) const noexcept;

  std::optional<std::uint64_t> allocate(std::size_t size) noexcept;
  [[nodiscard]] mapping map(std::uint64_t block, std::size_t size) const noexcept;
  void release(std::uint64_t block, std::size_t size) noexcept;

 private:
  struct alignas(2 * line_size) header {
    host_facts facts;
  };

  static bool rings_for_all(int ranks) noexcept {
    return static_cast<unsigned>(ranks) <= threshold::rings_to_a_rank + 1;
  }
  static std::uint32_t data_size_for(int ranks) noexcept {
    return rings_for_all(ranks) ? threshold::large_ring : threshold::small_ring;
  }
  static std::uint64_t mailbox_offset(int ranks, int reader) noexcept;
  static std::uint64_t front_size(int ranks) noexcept { return mailbox_offset(ranks, ranks); }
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

  mapping bitmap_;
  block_allocator blocks_;
  std::uint64_t blocks_begin_ = 0;
  std::uint64_t unit_size_ = 0;
};

}  // namespace onward::detail::shm
