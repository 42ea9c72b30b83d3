// The allocator of shared blocks.

#include <array>
#include <optional>

#include <gtest/gtest.h>

#include "explorer.hpp"
#include "shm/block_allocator.hpp"

namespace onward::memory_model {
namespace {

using detail::shm::block_allocator;

/// Two ranks take runs, use them and give them back. Runs span words of the bitmap, and
/// there is room for both whatever the other does, so neither may be refused.
verdict share_units(weakening control = {}) {
  constexpr std::size_t units = 320;
  std::array<block_allocator::word, block_allocator::words_for(units)> bitmap;
  std::array<std::byte, units> blocks{};
  const auto rank = [&](std::size_t count, int times) {
    block_allocator allocator(bitmap.data(), units);
    while (times-- != 0) {
      const std::size_t first = allocator.take(count).value_or(units);
      require(first + count <= units);
      writes(&blocks[first], count);
      allocator.give_back(first, count);
    }
  };
  return explore({[] {}, {[&] { rank(70, 1); }, [&] { rank(40, 2); }}}, control);
}

TEST(block_allocator, never_gives_a_unit_to_two_ranks) { EXPECT_EQ(share_units(), verdict::sound); }

TEST(block_allocator, needs_its_release_and_acquire) {
  EXPECT_EQ(share_units({"give_back", access::update}), verdict::data_race);
  EXPECT_EQ(share_units({"claim", access::update}), verdict::data_race);
}

TEST(block_allocator, two_ranks_that_collide_keep_different_runs) {
  constexpr std::size_t units = 320;
  std::array<block_allocator::word, block_allocator::words_for(units)> bitmap;
  std::array<std::byte, units> blocks{};
  const auto rank = [&](std::size_t count) {
    block_allocator allocator(bitmap.data(), units);
    for (const std::size_t wanted : {std::size_t{30}, count}) {
      const std::size_t first = allocator.take(wanted).value_or(units);
      require(first + wanted <= units);
      writes(&blocks[first], wanted);
    }
  };
  EXPECT_EQ(explore({[] {}, {[&] { rank(70); }, [&] { rank(10); }}}), verdict::sound);
}

}  // namespace
}  // namespace onward::memory_model
