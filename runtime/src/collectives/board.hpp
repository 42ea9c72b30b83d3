#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include <onward/process_group.hpp>

#include "collectives/board_tree.hpp"
#include "support/mapping.hpp"
#include "support/ordering.hpp"
#include "support/processor.hpp"
#include "transport/host_memory.hpp"

namespace onward::detail {

/// The shared memory in which a communicator's ranks on one host carry out collectives, unmatched.
///
/// All ranks go through the same numbered rounds. In each, a writer fills a slot of its own and
/// stamps it, and readers wait for the stamps. A small payload shares its stamp's cache line. Slots
/// are used in rotation, so a rank that only writes can run ahead, and once it has stamped its slot
/// it owes nothing.
///
/// Where all ranks write and each byte has one reader, large payloads are traded instead: each pair
/// of ranks has two cells, and a rank writes the one that it last read. Those cache lines are with
/// it already, which makes an exchange a fifth faster. For the same reason two ranks share one set
/// of bulk payloads, which turns forwards as the lower rank writes, and backwards for the other.
///
/// - A payload is written before its stamp is stored, and read only after that stamp is loaded.
/// - A slot is written again only when every rank has finished the round that last used it.
/// - A payload of two ranks comes to its writer again after a whole turn, or from its own reading.
/// - A traded round needs no such wait, as the last reader of each cell is its next writer.
class board {
 public:
  /// Every rank may read every slot, which stops being cheap somewhere beyond this.
  static constexpr int max_ranks = 256;
  /// The most that one rank can write in one round.
  static constexpr std::size_t max_payload = std::size_t{64} * 1024;

  using word = ordering::atomic<std::uint64_t>;

  /// The most that one rank can write for each other rank in one round, among two ranks or more.
  static std::size_t max_part(int ranks) noexcept { return max_payload / (ranks - 1) / 64 * 64; }

  static std::size_t bytes_for(int ranks) noexcept {
    return front_size(ranks) + ranks * max_payload * (bulk_depth + 1) +
           2 * board_tree::bytes_for(ranks);
  }
  /// Each rank may set its own, before any makes its board.
  static cache_place& place_of(const mapping& memory, int ranks, int rank) noexcept {
    slot* progress = reinterpret_cast<slot*>(memory.data()) + ranks * slot_depth;
    return *reinterpret_cast<cache_place*>(progress[rank].payload);
  }

  /// `memory` maps `block`, which the last rank to leave gives back.
  board(host_memory& host, std::uint64_t block, mapping memory, process_group group, int rank)
      : host_(host),
        block_(block),
        memory_(std::move(memory)),
        group_(std::move(group)),
        rank_(rank),
        slots_(reinterpret_cast<slot*>(memory_.data())),
        progress_(slots_ + size() * slot_depth),
        bulk_(memory_.data() + front_size(size())),
        cells_(bulk_ + size() * bulk_depth * max_payload),
        in_order_(trees(), size(), tree_path::by_bracketing(size(), rank)) {
    std::vector<cache_place> places(size());
    for (int each = 0; each != size(); ++each) places[each] = place_of(memory_, size(), each);
    if (std::ranges::count(places, places.front()) != size()) {
      by_caches_.emplace(trees() + board_tree::bytes_for(size()), size(),
                         tree_path::by_caches(places, rank));
    }
    ++count_;
  }
  ~board() {
    --count_;
    word& departed = progress_[size() + 1].stamp;
    if (departed.fetch_add(1, std::memory_order_acq_rel) + 1 ==
        static_cast<std::uint64_t>(size())) {
      host_.release(block_, memory_.size());
    }
  }
  board(const board&) = delete;
  board& operator=(const board&) = delete;

  /// How many boards this process has.
  static int count() noexcept { return count_; }

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return group_.size(); }
  [[nodiscard]] peer_id peer_at(int rank) const noexcept { return peer_id{group_.members()[rank]}; }

  /// Begins the next round. Stamps carry `signature`, so ranks that disagree never see each other.
  /// Of two ranks that do not trade only one writes, and `lower_writes` says which.
  void open_round(std::size_t payload_size, std::uint32_t signature, bool tradable,
                  bool lower_writes) noexcept {
    assert(payload_size <= max_payload);
    ++round_;
    stamp_ = (round_ << 32U | signature) << 1U;
    in_bulk_ = payload_size > sizeof(slot::payload);
    traded_ = in_bulk_ && tradable;
    if (traded_) {
      swapped_ = !swapped_;
    } else if (in_bulk_) {
      bulk_index_ = (size() != 2 ? round_ : lower_writes ? turn_++ : --turn_) % bulk_depth;
    }
  }
  /// `all_met`: every rank wrote and read, so each knows that all have finished the round before.
  /// Then progress goes unannounced: a writer can lack room only after rounds of the other sort.
  [[gnu::always_inline]] void close_round(bool all_met) noexcept {
    if (all_met) {
      finished_by_all_ = round_ - 1;
    } else {
      progress_[rank_].stamp.store(round_, std::memory_order_release);
      if (size() == 2 || room_is_wanted()) wake_all();
    }
  }

  /// The round that every rank must have finished before this round's slot is written.
  [[nodiscard]] std::uint64_t round_to_outlive() const noexcept {
    const std::uint64_t depth = in_bulk_ ? bulk_depth : slot_depth;
    return round_ > depth ? round_ - depth : 0;
  }
  [[nodiscard]] bool has_room() const noexcept { return finished_by_all_ >= round_to_outlive(); }
  /// A round that `rank` has finished.
  [[nodiscard]] std::uint64_t progress_of(int rank) const noexcept {
    return progress_[rank].stamp.load(std::memory_order_acquire);
  }
  /// Has every rank that finishes a round wake this one, until note_finished_by_all().
  void ask_for_room() noexcept {
    if (!std::exchange(asks_for_room_, true)) askers().fetch_add(1);
    ordering::full_fence();
  }
  void note_finished_by_all(std::uint64_t round) noexcept {
    finished_by_all_ = round;
    if (std::exchange(asks_for_room_, false)) askers().fetch_sub(1, std::memory_order_relaxed);
  }

  /// Of two ranks. It saves the next writer a look at the other's progress.
  void note_peer_has_posted() noexcept { finished_by_all_ = round_ - 1; }

  /// Among more than two ranks, a tradable round uses part_of() instead.
  [[nodiscard]] std::byte* payload_of(int rank) const noexcept {
    assert(!traded_ || size() == 2);
    if (!in_bulk_) return slot_of(rank, round_).payload;
    if (traded_) return cells_ + (swapped_ ? rank ^ 1 : rank) * max_payload;
    return bulk_ + ((size() == 2 ? 0 : rank) * bulk_depth + bulk_index_) * max_payload;
  }
  [[nodiscard]] std::size_t part_size() const noexcept { return cell_size_; }
  /// Where `from` puts its `length` bytes for `to`.
  [[nodiscard]] std::byte* part_of(int from, int to, std::size_t length) const noexcept {
    assert(from != to && length <= cell_size_);
    if (traded_ && swapped_) std::swap(from, to);
    const int index = to < from ? to : to - 1;
    return traded_ ? cells_ + from * max_payload + index * cell_size_
                   : payload_of(from) + index * length;
  }

  /// With `poisoned`, the payload means nothing.
  void post(bool poisoned) noexcept {
    assert(has_room());
    slot_of(rank_, round_).stamp.store(stamp_ | (poisoned ? poison : 0), std::memory_order_release);
    prefetch_to_write(&slot_of(rank_, round_ + 1));
  }
  [[nodiscard]] bool has_posted(int rank) const noexcept {
    return (slot_of(rank, round_).stamp.load(std::memory_order_acquire) & ~poison) == stamp_;
  }
  /// Of a rank that has posted.
  [[nodiscard]] bool is_poisoned(int rank) const noexcept {
    return slot_of(rank, round_).stamp.load(std::memory_order_relaxed) != stamp_;
  }

  /// After post(), in a round that meets in a tree. That follows the caches, if the result is the
  /// same in `any_order`.
  template <class Combine>
  void climb(bool any_order, Combine combine) noexcept {
    const board_tree& tree = any_order && by_caches_ ? *by_caches_ : in_order_;
    top_ = tree.top();
    const auto posting_of = [this](int rank) {
      return board_tree::posting{&slot_of(rank, round_).stamp, payload_of(rank)};
    };
    if (tree.climb(stamp_, posting_of, combine)) wake_all();
  }
  [[nodiscard]] bool top_is_posted() const noexcept {
    return top_.stamp->load(std::memory_order_acquire) == stamp_;
  }
  [[nodiscard]] const std::byte* top() const noexcept { return top_.payload; }

  void wake(int rank) noexcept { host_.wake(peer_at(rank)); }
  void wake_all() noexcept {
    for (int other = 0; other != size(); ++other) {
      if (other != rank_) wake(other);
    }
  }

 private:
  static constexpr std::size_t slot_depth = 32;
  static constexpr std::size_t bulk_depth = 4;
  static constexpr std::uint64_t poison = 1;

  // Two cache lines, because processors fetch them in pairs.
  struct alignas(128) slot {
    word stamp;
    std::byte payload[120];
  };

  /// The slots, in whole pages. Long buffers mostly start near the start of a page, and a copy is
  /// slower if its stores are a little ahead of its loads within one.
  static std::size_t front_size(std::size_t ranks) noexcept {
    constexpr std::size_t page = 4096;
    return ((ranks * (slot_depth + 1) + 2) * sizeof(slot) + page - 1) / page * page;
  }

  /// Each rank's slots fill a page, in a scattered order. In a regular one, the readers' hardware
  /// would fetch the next slot ahead, and so take it from the rank that is about to write it.
  [[nodiscard]] slot& slot_of(int rank, std::uint64_t round) const noexcept {
    constexpr std::size_t stride = 13;
    return slots_[rank * slot_depth + (round + rank) * stride % slot_depth];
  }

  [[nodiscard]] std::byte* trees() const noexcept { return cells_ + size() * max_payload; }
  [[nodiscard]] word& askers() const noexcept { return progress_[size()].stamp; }
  /// With the fence in ask_for_room(), either this sees the asker or the asker sees the progress.
  [[nodiscard]] bool room_is_wanted() const noexcept {
    ordering::full_fence();
    return askers().load(std::memory_order_relaxed) != 0;
  }

  static inline std::atomic<int> count_ = 0;

  host_memory& host_;
  std::uint64_t block_;
  mapping memory_;
  process_group group_;
  int rank_;
  slot* slots_;
  slot* progress_;  // One for each rank, and then how many want room and have left.
  std::byte* bulk_;
  std::byte* cells_;
  std::size_t cell_size_ = max_part(size());

  std::uint64_t round_ = 0;
  std::uint64_t finished_by_all_ = 0;  // As far as this rank knows.
  std::uint64_t stamp_ = 0;
  std::uint64_t turn_ = 0;
  std::size_t bulk_index_ = 0;
  bool in_bulk_ = false;
  bool traded_ = false;
  bool swapped_ = false;
  bool asks_for_room_ = false;
  board_tree::posting top_{};
  board_tree in_order_;
  std::optional<board_tree> by_caches_;  // Unless all ranks are in one place.
};

}  // namespace onward::detail
