// The registration cache by itself, on the fake device.

#include <sys/mman.h>
#include <sys/wait.h>

#include <thread>

#include "rig.hpp"
#include "support/mapping.hpp"
#include "verbs/adapter.hpp"

namespace onward::verbs_test {
namespace {

namespace verbs = detail::verbs;
using detail::rights;

class bare_cache : public testing::Test {
 protected:
  void SetUp() override {
    if (!detail::page_watcher()) GTEST_SKIP() << "no userfaultfd, so nothing is cached";
    fake::plug_in({&device});
    ports_ = verbs::find_ports();
    fake::plug_in({});
    domain_ = verbs::own(ibv_alloc_pd(ports_.at(0).context.get()), ibv_dealloc_pd, "ibv_alloc_pd");
  }

  detail::registration_cache make(std::size_t pages, std::size_t count) {
    return {verbs::registrar_for(verbs::load_library(), domain_.get()),
            {pages * page, count, true}};
  }
  std::span<const std::byte> pages(std::size_t first, std::size_t count = 1) const {
    return {memory.data() + first * page, count * page};
  }
  /// Whether it takes no registration.
  bool hit(detail::registration_cache& cache, std::span<const std::byte> buffer) {
    const std::size_t before = device.counted.registrations;
    EXPECT_TRUE(cache.acquire(buffer, rights::source));
    return device.counted.registrations == before;
  }

  const std::size_t page = ::getpagesize();
  detail::mapping memory = detail::mapping::anonymous(400'000 * page);  // Never touched.
  no_wires wires;
  fake::device device{{}, 1, wires};

 private:
  std::vector<verbs::port> ports_;
  verbs::owned<ibv_pd> domain_;
};

TEST_F(bare_cache, stays_within_both_bounds_over_200000_buffers) {
  auto by_count = make(1000, 100);
  for (std::size_t i = 0; i < 200'000; ++i)
    ASSERT_TRUE(by_count.acquire(pages(2 * i), rights::source));
  EXPECT_EQ(device.counted.most_regions, 100U);
  by_count.evict_all();

  auto by_bytes = make(1000, 100);
  for (std::size_t i = 0; i < 2000; ++i)
    ASSERT_TRUE(by_bytes.acquire(pages(50 * i, 50), rights::source));
  EXPECT_EQ(device.counted.most_pinned, 1000 * page);
}

TEST_F(bare_cache, evicts_when_the_kernel_refuses) {
  device.spec.lock_limit = 10 * page;
  auto cache = make(1000, 1000);
  for (std::size_t i = 0; i < 100; ++i) ASSERT_TRUE(cache.acquire(pages(i), rights::source));
}

TEST_F(bare_cache, evicts_the_least_recently_used_and_never_one_in_use) {
  auto cache = make(3, 100);
  const auto held = cache.acquire(pages(0), rights::source);
  for (const int first : {2, 4, 2, 6}) hit(cache, pages(first));
  EXPECT_FALSE(cache.acquire(pages(10, 3), rights::source));
  EXPECT_TRUE(hit(cache, pages(0)));
  EXPECT_TRUE(hit(cache, pages(2)));
  EXPECT_FALSE(hit(cache, pages(4)));
}

TEST_F(bare_cache, serves_parts_and_merges_what_overlaps) {
  auto cache = make(100, 100);
  hit(cache, pages(2));
  hit(cache, pages(0, 6));
  hit(cache, pages(5, 6));
  EXPECT_EQ(device.counted.regions, 1U);
  EXPECT_TRUE(hit(cache, pages(3, 7)));
  hit(cache, pages(10, 2));  // Too small to be worth registering the rest again.
  EXPECT_EQ(device.counted.regions, 2U);
  ASSERT_EQ(::madvise(memory.data() + 10 * page, page, MADV_DONTNEED), 0);
  EXPECT_FALSE(hit(cache, pages(0)));
  EXPECT_EQ(device.counted.regions, 1U);
}

TEST_F(bare_cache, asks_for_larger_messages_where_it_cannot_keep_a_registration) {
  constexpr std::size_t size = 1 << 20;
  void* shared = ::mmap(nullptr, size, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const std::span whole(static_cast<const std::byte*>(shared), size);
  auto cache = make(1000, 100);
  EXPECT_FALSE(cache.pays_for({memory.data(), size / 64}));
  EXPECT_TRUE(cache.pays_for({memory.data(), size / 16}));
  EXPECT_FALSE(cache.pays_for(whole.first(size / 16)));
  EXPECT_TRUE(cache.pays_for(whole));

  // The refusal is remembered, though not for ever.
  ASSERT_EQ(::mmap(shared, size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            shared);
  EXPECT_FALSE(cache.pays_for(whole.first(size / 16)));
  for (int i = 0; i < 1024; ++i) cache.pays_for(whole.first(size / 16));
  EXPECT_TRUE(cache.pays_for(whole.first(size / 16)));
  ::munmap(shared, size);
}

TEST_F(bare_cache, revokes_a_registration_with_its_last_lease) {
  auto cache = make(100, 100);
  auto first = cache.acquire(pages(0), rights::source);
  auto second = cache.acquire(pages(0), rights::source);
  first.revoke();
  EXPECT_EQ(device.counted.regions, 1U);
  second = {};
  EXPECT_EQ(device.counted.regions, 0U);
}

TEST_F(bare_cache, forgets_everything_after_more_changes_than_it_can_list) {
  auto cache = make(100, 100);
  hit(cache, pages(0));
  ASSERT_EQ(::madvise(memory.data(), page, MADV_DONTNEED), 0);
  for (int i = 0; i < 1100; ++i)
    ASSERT_EQ(::madvise(memory.data() + 9 * page, page, MADV_DONTNEED), 0);
  EXPECT_FALSE(hit(cache, pages(0)));
  EXPECT_TRUE(hit(cache, pages(0)));
}

TEST_F(bare_cache, leaves_a_mapping_in_one_piece_for_mremap) {
  auto cache = make(100, 100);
  hit(cache, pages(3));
  const auto elsewhere = detail::mapping::anonymous(9 * page);
  ASSERT_NE(
      ::mremap(memory.data(), 8 * page, 9 * page, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere.data()),
      MAP_FAILED);
  ASSERT_NE(
      ::mmap(memory.data(), 8 * page, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      MAP_FAILED);
}

TEST_F(bare_cache, lets_the_kernel_and_a_child_use_watched_memory) {
  auto cache = make(100, 100);
  hit(cache, pages(0, 4));
  ASSERT_EQ(::madvise(memory.data(), page, MADV_DONTNEED), 0);
  EXPECT_NE(::getcwd(reinterpret_cast<char*>(memory.data()), page), nullptr);
  const pid_t child = ::fork();
  if (child == 0) ::_exit(::munmap(memory.data(), 4 * page));
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// The other thread's call has taken effect, but has not returned, and its event may be unread.
TEST_F(bare_cache, does_not_trust_an_address_that_another_thread_is_replacing) {
  auto cache = make(100, 100);
  for (int round = 0; round < 300; ++round) {
    auto* mark = reinterpret_cast<volatile char*>(memory.data());
    *mark = 1;
    hit(cache, pages(0));
    std::thread other([&] {
      EXPECT_NE(::mmap(memory.data(), page, PROT_READ | PROT_WRITE,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                MAP_FAILED);
    });
    while (*mark == 1) std::this_thread::yield();
    const bool stale = hit(cache, pages(0));
    other.join();
    ASSERT_FALSE(stale) << round;
  }
}

}  // namespace
}  // namespace onward::verbs_test
