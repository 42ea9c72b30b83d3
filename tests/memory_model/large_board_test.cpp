// How often cache lines cross between cores in a collective on a large board.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

#include "collectives/plans.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {
namespace {

/// A sum of one number from each rank. Like any small payload, it lies in its stamp's line.
struct tree_sum : signal_plan<everyone, everyone> {
  [[nodiscard]] bool any_order() const noexcept { return commutes; }
  static std::size_t payload_size(std::size_t /*round*/) noexcept { return 1; }
  static void write(std::size_t /*round*/, std::byte* payload) noexcept { *payload = std::byte{1}; }
  static void combine(std::span<const std::byte* const> operands, std::byte* out) noexcept {
    unsigned sum = 0;
    for (const std::byte* operand : operands) sum += std::to_integer<unsigned>(*operand);
    *out = static_cast<std::byte>(sum);
  }
  static void read(std::size_t /*round*/, const board& shared) {
    EXPECT_EQ(*shared.top(), static_cast<std::byte>(shared.size()));
  }

  bool commutes = false;
};

/// Each rank has a core and a cache of its own.
class counted_board final : host_memory {
 public:
  explicit counted_board(std::vector<cache_place> places)
      : file_(::memfd_create("board", MFD_CLOEXEC)), places_(std::move(places)) {
    const int ranks = static_cast<int>(places_.size());
    const std::size_t size = board::bytes_for(ranks);
    EXPECT_EQ(::ftruncate(file_.get(), static_cast<off_t>(size)), 0);
    std::vector<int> members(ranks);
    std::iota(members.begin(), members.end(), 0);
    const process_group group(members);
    const mapping setup = map(0, size);
    for (const int rank : members) board::place_of(setup, ranks, rank) = places_[rank];
    for (const int rank : members) {
      mapping memory = map(0, size);
      first_lines_.push_back(reinterpret_cast<std::uintptr_t>(memory.data()) / 64);
      boards_.emplace_back(static_cast<host_memory&>(*this), 0, std::move(memory), group, rank);
    }
  }

  /// The ranks come in any order, and all that wait look again after each arrival.
  template <class Plan>
  std::size_t crossings_in(Plan plan) {
    std::size_t crossings = between_caches = 0;
    int running = 0;
    ordering::on_access = [&](std::uintptr_t line, bool writes) {
      std::set<int>& holders = holders_[line - first_lines_[running]];
      if (writes ? holders != std::set{running} : !holders.contains(running)) ++crossings;
      const auto is_near = [&](int holder) { return places_[holder] == places_[running]; };
      between_caches += writes ? !std::ranges::all_of(holders, is_near)
                               : !holders.empty() && std::ranges::none_of(holders, is_near);
      if (writes) holders.clear();
      holders.insert(running);
    };
    std::vector<int> order(boards_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random_);
    std::map<int, board_rounds> waiting;
    for (const int rank : order) {
      board_rounds rounds(boards_[running = rank], 0);
      if (rounds.blocked(plan)) waiting.emplace(rank, rounds);
      for (auto next = waiting.begin(); next != waiting.end();) {
        running = next->first;
        next = next->second.blocked(plan) ? std::next(next) : waiting.erase(next);
      }
    }
    ordering::on_access = nullptr;
    EXPECT_TRUE(waiting.empty());
    return crossings;
  }

  board& of(int rank) { return boards_[rank]; }

  /// Of those, how many left a cache_place.
  std::size_t between_caches = 0;

 private:
  [[nodiscard]] bool shared_with(peer_id /*peer*/) const noexcept override { return true; }
  std::optional<std::uint64_t> allocate(std::size_t /*size*/) noexcept override { return {}; }
  mapping map(std::uint64_t /*block*/, std::size_t size) noexcept override {
    return mapping::shared(file_.get(), 0, size);
  }
  void release(std::uint64_t /*block*/, std::size_t /*size*/) noexcept override {}
  void wake(peer_id /*peer*/) noexcept override {}

  unique_fd file_;
  std::vector<cache_place> places_;
  std::vector<std::uintptr_t> first_lines_;  // Of each rank's mapping.
  std::deque<board> boards_;
  std::map<std::uintptr_t, std::set<int>> holders_;
  std::mt19937 random_;
};

TEST(large_board, lines_cross_in_proportion_to_the_ranks_in_the_tree_and_to_their_square_without) {
  for (const std::size_t ranks : {16, 100, 128, 256}) {
    counted_board host{std::vector<cache_place>(ranks)};
    host.crossings_in(tree_sum{});
    const std::size_t in_tree = host.crossings_in(tree_sum{});
    const std::size_t flat = host.crossings_in(signal_plan<everyone, everyone>{});
    RecordProperty("tree_" + std::to_string(ranks), static_cast<int>(in_tree));
    RecordProperty("flat_" + std::to_string(ranks), static_cast<int>(flat));
    EXPECT_LE(in_tree, 5 * ranks);
    EXPECT_GE(flat, ranks * (ranks - 1));
  }
}

TEST(large_board, a_leader_that_has_failed_gives_its_host_poison_and_no_data) {
  constexpr int ranks = 16;
  counted_board host{std::vector<cache_place>(ranks)};
  for (const bool spoiled : {false, true, false}) {
    for (int rank = 0; rank != ranks; ++rank) {
      int value = rank;
      broadcast_plan plan({&value, sizeof value}, 0);
      board_rounds rounds(host.of(rank), 0, {}, spoiled && rank == 0);
      ASSERT_FALSE(rounds.blocked(plan));
      EXPECT_EQ(rounds.poisoned(), spoiled);
      EXPECT_EQ(value, spoiled ? rank : 0);
    }
  }
}

/// Consecutive ranks go round the caches, as with --map-by l3cache.
std::vector<cache_place> places_on(const char* topology, int caches, int cores_in_each) {
  ::setenv("HWLOC_SYNTHETIC", topology, 1);
  std::vector<cache_place> places(static_cast<std::size_t>(caches) * cores_in_each);
  for (int rank = 0; cache_place & place : places) {
    place = surroundings(std::to_string(rank % caches * cores_in_each + rank / caches)).place();
    ++rank;
  }
  ::unsetenv("HWLOC_SYNTHETIC");
  return places;
}

TEST(large_board, a_tree_that_may_take_any_order_leaves_each_cache_a_few_times) {
  const std::tuple<const char*, int, int> hosts[] = {{"pack:2 numa:4 l3:2 pu:8", 16, 8},
                                                     {"pack:2 l3:8 pu:6", 16, 6},
                                                     {"pack:2 l3:1 numa:2 pu:28", 4, 28}};
  for (const auto& [topology, caches, cores] : hosts) {
    const std::vector<cache_place> places = places_on(topology, caches, cores);
    ASSERT_EQ(std::ssize(std::set(places.begin(), places.end())), caches) << topology;
    counted_board host(places);
    for (const bool commutes : {false, true}) {
      host.crossings_in(tree_sum{{}, commutes});
      host.crossings_in(tree_sum{{}, commutes});
      RecordProperty(topology + std::string(commutes ? ", by caches" : ", in order"),
                     static_cast<int>(host.between_caches));
      EXPECT_EQ(host.between_caches <= 8U * caches, commutes) << topology;
    }
  }
}

}  // namespace
}  // namespace onward::detail
