// The five faults that docs/verbs.md lists under Tests, in its order.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "memory/page_watcher.hpp"
#include "rig.hpp"
#include "support/mapping.hpp"

namespace onward::verbs_test {
namespace {

using detail::mapping;

// 1. Registered memory runs out.

/// Both sides post all their sends, and only then their receives. Each send has its own pages.
void exchange_all(rig& test, int count, std::size_t size) {
  for (int tag = 0; tag < count; ++tag) {
    for (const int rank : {0, 1}) test.send(rank, 1 - rank, size, tag);
  }
  test.job().settle();
  for (int tag = 0; tag < count; ++tag) {
    for (const int rank : {0, 1}) test.receive(rank, 1 - rank, size, tag);
  }
  EXPECT_TRUE(test.finish());
}

/// A small message that this host registers, rather than copies.
std::size_t registered_size() { return detail::page_watcher() ? 64 * kib : always_registered; }

host limited_to(std::size_t bytes) {
  host limited;
  limited.device.lock_limit = limited.settings.pin_limit = bytes;
  limited.settings.pin_limit_name = "ulimit -l";
  return limited;
}

TEST(pinned_memory_runs_out, with_64_sends_of_4_mib_under_128_mib) {
  rig test(2, limited_to(128 * mib));
  exchange_all(test, 64, 4 * mib);
  EXPECT_GT(test.counted(0).bytes_by_rdma() + test.counted(1).bytes_by_rdma(), 0U);
}

TEST(pinned_memory_runs_out, down_to_the_pool_alone) {
  for (const std::size_t limit : {8 * mib, 2 * mib, 512 * kib, 64 * kib}) {
    SCOPED_TRACE(limit);
    rig test(2, limited_to(limit));
    exchange_all(test, 64, limit / 16 + registered_size());
    for (const int rank : {0, 1}) {
      ASSERT_EQ(test.fabric.notes(rank).size(), 1U);
      EXPECT_TRUE(mentions(test.fabric.notes(rank)[0],
                           "ulimit -l allows " + detail::verbs::size_text(limit)));
    }
  }
}

TEST(pinned_memory_runs_out, on_one_side_only) {
  rig test(2, host{});
  test.fabric.device(1).spec.refuses_registration = [](std::size_t) { return true; };
  exchange_all(test, 64, registered_size());
  EXPECT_EQ(test.counted(0).bytes_by_rdma() + test.counted(1).bytes_by_rdma(), 0U);
  EXPECT_EQ(test.fabric.notes(0).size(), 0U);
  EXPECT_EQ(test.fabric.notes(1).size(), 1U);
}

TEST(pinned_memory_runs_out, at_the_nth_call) {
  for (std::size_t refused = 1; refused <= 12; ++refused) {
    SCOPED_TRACE(refused);
    host unlucky;
    unlucky.device.refuses_registration = [=](std::size_t nth) { return nth == refused; };
    rig test(2, unlucky, {refused});
    exchange_all(test, 8, registered_size());
    EXPECT_GT(test.counted(0).registrations, refused);
  }
}

TEST(pinned_memory_runs_out, sooner_than_the_limit_says) {
  host misled;
  misled.device.lock_limit = 300 * kib;  // As if another library held the rest.
  rig test(2, misled);
  exchange_all(test, 16, 64 * kib);
}

// 2. A cache that grows without bound, or goes stale.

class registration_cache : public testing::Test {
 protected:
  static constexpr std::size_t size = 256 * kib;

  void SetUp() override {
    if (!detail::page_watcher()) GTEST_SKIP() << "no userfaultfd, so nothing is cached";
  }

  /// Sends new bytes from `source` to `target`, and returns how many registrations that took.
  std::size_t carry(std::byte* source, std::byte* target) {
    const auto registrations = [&] {
      return test.counted(0).registrations + test.counted(1).registrations;
    };
    const std::size_t before = registrations();
    const std::size_t written = test.counted(0).bytes_by_rdma();
    fill({source, size}, ++round_);
    test.send(0, 1, {source, size});
    test.receive(1, 0, {target, size});
    EXPECT_TRUE(test.finish());
    EXPECT_TRUE(holds({target, size}, round_)) << "stale pages were used";
    EXPECT_EQ(test.counted(0).bytes_by_rdma(), written + size);
    return registrations() - before;
  }

  /// `replace` gives an address new pages: first the sender's, then the receiver's.
  void expect_new_bytes(std::byte* source, std::byte* target,
                        const std::function<void(std::byte*)>& replace) {
    carry(source, target);
    for (std::byte* buffer : {source, target}) {
      ASSERT_EQ(carry(source, target), 0U) << "nothing was cached, so nothing can go stale";
      for (const int rank : {0, 1}) test.fabric.device(rank).detach_pages(buffer, size);
      replace(buffer);
      EXPECT_EQ(carry(source, target), 1U);
    }
  }
  void expect_new_bytes(const std::function<void(std::byte*)>& replace) {
    expect_new_bytes(first.data(), second.data(), replace);
  }

  static void map_at(std::byte* at, std::size_t length, int sharing = MAP_PRIVATE) {
    ASSERT_EQ(::syscall(SYS_mmap, at, length, PROT_READ | PROT_WRITE,
                        MAP_FIXED | MAP_ANONYMOUS | sharing, -1, 0),
              reinterpret_cast<long>(at));
  }

  mapping first = mapping::anonymous(size);
  mapping second = mapping::anonymous(size);
  rig test{2, host{}};

 private:
  std::uint64_t round_ = 0;
};

TEST_F(registration_cache, sees_munmap_by_raw_system_call) {
  expect_new_bytes([](std::byte* at) {
    ASSERT_EQ(::syscall(SYS_munmap, at, size), 0);
    map_at(at, size);
  });
}

TEST_F(registration_cache, sees_map_fixed_over_one_page) {
  expect_new_bytes([](std::byte* at) { map_at(at + size / 2, ::getpagesize()); });
}

TEST_F(registration_cache, sees_mremap) {
  const mapping elsewhere = mapping::anonymous(size);
  expect_new_bytes([&](std::byte* at) {
    ASSERT_NE(
        ::syscall(SYS_mremap, at, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, elsewhere.data()), -1);
    map_at(at, size);
  });
}

TEST_F(registration_cache, sees_madv_dontneed) {
  expect_new_bytes([](std::byte* at) { ASSERT_EQ(::madvise(at, size, MADV_DONTNEED), 0); });
}

TEST_F(registration_cache, sees_malloc_trim) {
  if (::mallopt(M_MMAP_THRESHOLD, 16 * size) == 0) GTEST_SKIP() << "this is not glibc's malloc";
  std::unique_ptr<std::byte[]> block(new std::byte[3 * size]);
  std::byte* const middle = block.get() + size;
  carry(middle, second.data());
  ASSERT_EQ(carry(middle, second.data()), 0U);

  test.fabric.device(0).detach_pages(middle, size);
  block.reset();
  ::malloc_trim(0);
  // Whichever block the allocator now puts there has new pages.
  std::vector<std::vector<std::byte>> blocks;
  blocks.reserve(64);
  const auto covers = [&](const std::vector<std::byte>& each) {
    return each.data() <= middle && middle + size <= each.data() + each.size();
  };
  while (blocks.size() < 64 && !covers(blocks.emplace_back(3 * size))) {
  }
  if (!covers(blocks.back())) GTEST_SKIP() << "the allocator did not use the address again";
  EXPECT_GE(carry(middle, second.data()), 1U);
}

TEST_F(registration_cache, keeps_no_shared_memory) {
  map_at(first.data(), size, MAP_SHARED);
  carry(first.data(), second.data());
  EXPECT_EQ(carry(first.data(), second.data()), 1U);
}

TEST_F(registration_cache, takes_a_read_only_source_without_copying) {
  fill({first.data(), size}, 7);
  ASSERT_EQ(::mprotect(first.data(), size, PROT_READ), 0);
  test.send(0, 1, {first.data(), size});
  test.receive(1, 0, {second.data(), size});
  EXPECT_TRUE(test.finish());
  EXPECT_TRUE(holds({second.data(), size}, 7));
  EXPECT_EQ(test.counted(0).bytes_by_rdma(), size);
}

TEST_F(registration_cache, does_not_receive_through_a_source_registration) {
  carry(first.data(), second.data());
  test.send(1, 0, size);
  test.receive(0, 1, {first.data(), size});
  EXPECT_TRUE(test.finish());
}

// 3. Peer credits mistaken for local slots.

/// Everyone sends a burst of 0 to 4 bytes each to everyone else, ahead of any receive.
void burst(rig& test, int count) {
  const int ranks = test.job().size();
  for (const bool sending : {true, false}) {
    for (int tag = 0; tag < count; ++tag) {
      for (int pair = 0; pair < ranks * ranks; ++pair) {
        const int a = pair / ranks;
        const int b = pair % ranks;
        const auto size = static_cast<std::size_t>(tag % 5);
        if (a != b) sending ? test.send(a, b, size, tag) : test.receive(a, b, size, tag);
      }
    }
    test.job().settle();
  }
  EXPECT_TRUE(test.finish());
}

TEST(short_queues, mean_waiting) {
  for (const int depth : {2, 4, 16}) {
    for (const int ranks : {4, 16}) {
      SCOPED_TRACE(std::to_string(ranks) + " ranks, depth " + std::to_string(depth));
      host shallow;
      shallow.device.max_qp_wr = depth;
      rig test(ranks, shallow);
      test.fabric.late_completions = true;
      burst(test, ranks == 4 ? 200 : 40);
    }
  }
}

TEST(short_queues, of_64_completions_survive_all_to_all) {
  for (const bool shared_queues : {true, false}) {
    host shallow;
    shallow.device.max_cqe = 64;
    shallow.device.shared_queues = shared_queues;
    shallow.settings.max_inline = shared_queues ? 220 : 0;
    rig test(16, shallow);
    test.fabric.late_completions = true;
    burst(test, 20);
  }
}

TEST(short_queues, of_completions_hold_back_a_rank_that_does_not_poll) {
  host shallow;
  shallow.device.max_cqe = 16;
  shallow.settings.max_inline = 0;
  rig test({shallow, host{}});
  ASSERT_TRUE(test.transfer(0, 1, 1));
  test.job().freeze(0);
  for (int tag = 0; tag < 100; ++tag) test.send(0, 1, 1, tag);
  for (int tag = 0; tag < 100; ++tag) test.receive(1, 0, 1, tag);
  test.job().settle();
  test.job().thaw(0);
  EXPECT_TRUE(test.finish());
}

TEST(credits, keep_many_senders_from_overrunning_a_sleeper) {
  rig test(8, host{});
  for (int from = 1; from < 8; ++from) ASSERT_TRUE(test.transfer(from, 0, 1));
  test.job().freeze(0);
  for (int i = 0; i < 7 * 200; ++i) test.send(1 + i % 7, 0, 100, i);
  test.job().settle();
  test.job().thaw(0);
  for (int i = 0; i < 7 * 200; ++i) test.receive(0, 1 + i % 7, 100, i);
  EXPECT_TRUE(test.finish());
}

// 4. No inline space.

TEST(little_inline_space, still_returns_credits) {
  for (const std::uint32_t limit : {0, 1, 7, 8, 31, 101}) {
    for (const bool by_device : {false, true}) {
      SCOPED_TRACE(limit);
      host narrow;
      (by_device ? narrow.device.max_inline : narrow.settings.max_inline) = limit;
      rig test(2, narrow);
      // In one direction only, so that every credit has to travel alone.
      for (int tag = 0; tag < 300; ++tag) test.send(0, 1, tag % 100 == 0 ? 64 * kib : 4, tag);
      for (int tag = 0; tag < 300; ++tag) test.receive(1, 0, tag % 100 == 0 ? 64 * kib : 4, tag);
      EXPECT_TRUE(test.finish());
      EXPECT_EQ(test.counted(1).inlined != 0, limit >= (by_device ? 31U : 8U));
    }
  }
}

TEST(a_failed_post, ends_the_operations_and_names_the_call) {
  for (const int unlucky : {0, 1}) {  // Rank 1 posts nothing but credits.
    rig test(2, host{});
    ASSERT_TRUE(test.transfer(0, 1, 1));
    const std::size_t before = test.counted(unlucky).doorbells;
    test.fabric.device(unlucky).spec.refuses_post = [](std::size_t) { return true; };
    const operation* last_send = nullptr;
    for (int tag = 0; tag < 100; ++tag) last_send = &test.send(0, 1, 4, tag);
    const operation& last_receive = test.receive(1, 0, 4, 99);
    test.wait(std::chrono::seconds(15));

    ASSERT_TRUE(last_send->done() && last_send->failed());
    ASSERT_TRUE(last_receive.done() && last_receive.failed());
    EXPECT_TRUE(mentions((unlucky == 0 ? *last_send : last_receive).error().what(),
                         "ibv_post_send failed"));
    EXPECT_EQ(test.counted(unlucky).doorbells, before + 1) << "it was retried";
  }
}

// 5. Early completion.

/// The sender never runs again after the last of its sends is done.
void expect_delivery_without_sender(rig& test, int count, std::size_t size) {
  std::vector<const operation*> sends;
  for (int tag = 0; tag < count; ++tag) {
    sends.push_back(&test.send(0, 1, size, tag));
    test.receive(1, 0, size, tag);
  }
  const auto freeze_if_done = [&](int /*rank*/) {
    if (std::ranges::all_of(sends, &operation::done)) test.job().freeze(0);
    return false;
  };
  freeze_if_done(0);
  test.job().application = freeze_if_done;
  EXPECT_TRUE(test.finish());
  test.job().application = nullptr;
  test.job().thaw(0);
}

TEST(a_completed_send, needs_nothing_more_from_its_sender) {
  for (const auto& [depth, reads] : {std::pair(2, 0), {64, 0}, {2, 16}, {64, 16}}) {
    for (const std::size_t size : {std::size_t{8}, 4 * kib, 20 * kib, 100 * kib}) {
      if (reads != 0 && size < 100 * kib) continue;
      SCOPED_TRACE(size);
      host each;
      each.device.responder_depth = reads;
      each.device.max_qp_wr = depth;
      each.device.max_message = 32 * kib;
      rig test(2, each);
      // The first message to a peer; then the credits and one more; then far more.
      for (const int count : {1, 33, 100}) expect_delivery_without_sender(test, count, size);
    }
  }
}

}  // namespace
}  // namespace onward::verbs_test
