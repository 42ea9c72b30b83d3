// The blocks of shared memory that collectives and windows take.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include "shm/segment.hpp"

namespace onward::detail::shm {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

/// Two ranks' views of one file, made under this `ulimit -f`.
struct two_ranks {
  explicit two_ranks(rlim_t limit) : file(create_under(limit)) {}

  static unique_fd create_under(rlim_t limit) {
    rlimit before{};
    ::getrlimit(RLIMIT_FSIZE, &before);
    const rlimit lowered{std::min(limit, before.rlim_cur), before.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &lowered);
    unique_fd made = segment::create(2, {});
    ::setrlimit(RLIMIT_FSIZE, &before);
    return made;
  }

  unique_fd file;
  segment one{unique_fd(::dup(file.get())), 2};
  segment other{unique_fd(::dup(file.get())), 2};
};

TEST(blocks, one_that_another_rank_released_comes_back_as_zeros) {
  for (const rlim_t limit : {rlim_t{16 * mebibyte}, RLIM_INFINITY}) {
    two_ranks host(limit);
    constexpr std::size_t size = 10 * mebibyte + 1;
    for (int turn = 0; turn != 40; ++turn) {
      const std::uint64_t block = host.one.allocate(size).value_or(0);
      ASSERT_NE(block, 0U) << "at turn " << turn;
      const mapping memory = host.one.map(block, size);
      EXPECT_EQ(std::exchange(memory.data()[0], std::byte{1}), std::byte{0});
      EXPECT_EQ(std::exchange(memory.data()[size - 1], std::byte{1}), std::byte{0});
      host.other.release(block, size);
    }
  }
}

TEST(blocks, a_refused_request_spoils_no_later_one) {
  two_ranks host(16 * mebibyte);
  EXPECT_FALSE(host.one.allocate(16 * mebibyte));
  EXPECT_FALSE(host.one.allocate(SIZE_MAX));
  EXPECT_TRUE(host.other.allocate(8 * mebibyte));
  EXPECT_FALSE(host.one.allocate(8 * mebibyte));
  EXPECT_TRUE(host.one.allocate(4 * mebibyte));
}

TEST(blocks, the_last_one_lies_within_the_file) {
  two_ranks host(4 * mebibyte);
  std::uint64_t last = 0;
  while (const auto block = host.one.allocate(0)) last = *block;
  EXPECT_EQ(last + ::sysconf(_SC_PAGESIZE), 4 * mebibyte);
}

TEST(block_allocator, takes_the_lowest_run_that_is_free) {
  constexpr std::size_t units = 1000;
  std::vector<block_allocator::word> bitmap(block_allocator::words_for(units));
  block_allocator allocator(bitmap.data(), units);
  std::vector<char> used(units);
  std::vector<std::pair<std::size_t, std::size_t>> runs;
  std::mt19937 dice(1);
  for (int step = 0; step != 5000; ++step) {
    if (dice() % 5 < 2 && !runs.empty()) {
      std::swap(runs[dice() % runs.size()], runs.back());
      const auto [first, count] = runs.back();
      runs.pop_back();
      allocator.give_back(first, count);
      std::fill_n(&used[first], count, 0);
      continue;
    }
    const std::size_t count = (dice() % 200 >> dice() % 6) + 1;
    const std::size_t first = std::search_n(used.begin(), used.end(), count, 0) - used.begin();
    ASSERT_EQ(allocator.take(count).value_or(units), first) << "at step " << step;
    if (first == units) continue;
    runs.emplace_back(first, count);
    std::fill_n(&used[first], count, 1);
  }
}

TEST(block_allocator, a_rank_that_dies_in_it_holds_up_nobody_and_loses_only_its_own_run) {
  constexpr std::size_t run = 1000;
  constexpr std::size_t deaths = 10;
  // Each death leaves at most a run taken, and spoils the gap of less than a run before it.
  constexpr std::size_t units = (2 * deaths + 1) * run;
  const unique_fd file(::memfd_create("bitmap", MFD_CLOEXEC));
  constexpr std::size_t size = (block_allocator::words_for(units) + 1) * 8;
  ASSERT_EQ(::ftruncate(file.get(), size), 0);
  const mapping memory = mapping::shared(file.get(), 0, size);
  auto* turns = reinterpret_cast<block_allocator::word*>(memory.data());
  block_allocator allocator(turns + 1, units);

  for (std::size_t death = 0; death != deaths; ++death) {
    *turns = 0;
    const pid_t child = ::fork();
    ASSERT_NE(child, -1);
    if (child == 0) {
      ::alarm(60);
      for (;; ++*turns) {
        if (const auto first = allocator.take(run)) allocator.give_back(*first, run);
      }
    }
    while (*turns < 100) ::usleep(100);
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
    const std::size_t first = allocator.take(run).value_or(units);
    ASSERT_NE(first, units);
    allocator.give_back(first, run);
  }
}

}  // namespace
}  // namespace onward::detail::shm
