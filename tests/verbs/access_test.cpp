// Remote memory: what the adapter does without the target's processor.

#include <cstring>
#include <set>

#include "rig.hpp"
#include "transport/remote_memory.hpp"

namespace onward::verbs_test {
namespace {

using namespace std::chrono_literals;
using detail::remote_access;
using enum remote_access::verb;
using outcome = remote_access::state;

remote_access on_word(remote_access::verb what, std::uint64_t operand, std::uint64_t expected = 0) {
  return {.what = what, .offset = 8, .local = {}, .operand = operand, .expected = expected};
}

/// Rank 1 shares `memory`.
class shared_window {
 public:
  explicit shared_window(const std::vector<host>& hosts, const job_shape& shape = {})
      : test(hosts, shape), region(remote(1).share(memory)) {}

  detail::remote_memory& remote(int rank) { return *test.fabric.transport(rank).remote(); }

  remote_access& start(int origin, remote_access access) {
    access.peer = detail::peer_id{1};
    access.key = key_;
    remote(origin).start(accesses_.emplace_back(access));
    return accesses_.back();
  }
  /// Stops as soon as the access is over, so that what it promises can be checked.
  remote_access& run(int origin, const remote_access& access) {
    remote_access& started = start(origin, access);
    while (started.outcome == outcome::pending && test.job().step()) {
    }
    return started;
  }
  std::uint64_t word(std::size_t offset) {
    std::uint64_t value = 0;
    std::memcpy(&value, &memory[offset], sizeof value);
    return value;
  }

  std::vector<std::byte> memory = std::vector<std::byte>(3 * mib);
  std::vector<std::byte> local = std::vector<std::byte>(3 * mib);

 private:
  std::deque<remote_access> accesses_;

 public:
  rig test;
  std::unique_ptr<detail::remote_region> region;

 private:
  detail::remote_key key_ = region->key;
};

void expect_put_and_get(shared_window& window) {
  ASSERT_EQ(window.run(0, {.what = get, .local = std::span(window.local).first(8)}).outcome,
            outcome::done);
  window.test.job().settle();
  window.test.job().freeze(1);
  for (const std::size_t size : {std::size_t{1}, std::size_t{300}, 20 * kib, 2 * mib + 1}) {
    SCOPED_TRACE(size);
    const std::span local = std::span(window.local).first(size);
    const std::span remote = std::span(window.memory).subspan(5, size);
    fill(local, size);
    EXPECT_EQ(window.run(0, {.what = put, .offset = 5, .local = local}).outcome, outcome::done);
    EXPECT_TRUE(holds(remote, size));
    fill(remote, size + 1);
    EXPECT_EQ(window.run(0, {.what = get, .offset = 5, .local = local}).outcome, outcome::done);
    EXPECT_TRUE(holds(local, size + 1));
  }
}

TEST(put_and_get, need_nothing_from_the_target_on_any_adapter) {
  for (const char* adapter : {"mlx5", "mlx5_roce", "mlx4", "cxgb4"}) {
    SCOPED_TRACE(adapter);
    shared_window window(std::vector<host>(2, {fake::profile(adapter), {}}));
    expect_put_and_get(window);
  }
}

TEST(put_and_get, are_copied_by_an_origin_that_has_little_of_everything) {
  host cramped{{.max_qp_wr = 2, .max_inline = 0}, {}};
  cramped.settings.pin_limit = 256 * kib;
  shared_window window({cramped, host{}});
  expect_put_and_get(window);
}

TEST(a_long_put, leaves_room_for_messages_whether_it_is_pinned_or_copied) {
  for (const bool pinned : {true, false}) {
    shared_window window(std::vector<host>(2, {{.max_message = 64 * kib}, {}}));
    window.run(0, {.what = get, .local = std::span(window.local).first(8)});
    window.test.fabric.device(0).spec.refuses_registration = [=](std::size_t) { return !pinned; };
    const std::size_t before = window.test.counted(0).work_requests;
    const remote_access& access = window.start(0, {.what = put, .local = window.local});
    EXPECT_EQ(window.test.counted(0).work_requests - before, pinned ? 4U : 16U);
    EXPECT_TRUE(window.test.send(0, 1, 4 * kib).done());
    window.test.receive(1, 0, 4 * kib);
    EXPECT_TRUE(window.test.finish());
    EXPECT_EQ(access.outcome, outcome::done);
  }
}

TEST(regions, count_against_the_pin_limit) {
  host each;
  each.settings.pin_limit = 8 * mib;
  rig test(2, each);
  ASSERT_TRUE(test.transfer(0, 1, 2 * mib));  // The cache keeps this, and must make way.
  std::vector<std::byte> memory(4 * mib);
  detail::remote_memory& remote = *test.fabric.transport(0).remote();
  auto first = remote.share(memory);
  EXPECT_TRUE(first && !remote.share(memory));
  EXPECT_LE(test.counted(0).most_pinned, 8 * mib);
  EXPECT_TRUE(mentions(test.fabric.notes(0).at(0), "allows 8 MiB). Such windows go by messages"));
  first.reset();
  EXPECT_TRUE(remote.share(memory));
}

TEST(many_puts, share_the_reads_that_confirm_them) {
  shared_window window({host{}, host{}});
  fill(window.local, 1);
  window.run(0, {.what = put, .local = std::span(window.local).first(8)});
  const remote_access* last = nullptr;
  for (std::size_t at = 0; at < 800; at += 8) {
    last = &window.start(
        0, {.what = put, .offset = at, .local = std::span(window.local).subspan(at, 8)});
  }
  window.test.job().settle();
  EXPECT_EQ(last->outcome, outcome::done);
  EXPECT_TRUE(holds(std::span(window.memory).first(800), 1));
  EXPECT_LE(window.test.counted(0).fetches, 3U);
}

TEST(atomics, all_go_through_the_targets_adapter) {
  shared_window window(std::vector<host>(3));
  std::vector<const remote_access*> adds;
  adds.reserve(300);
  for (int i = 0; i < 300; ++i) {
    adds.push_back(&window.start(i % 3, on_word(fetch_add, 1)));
  }
  window.test.job().settle();
  std::set<std::uint64_t> seen;
  for (const remote_access* each : adds) seen.insert(each->before);
  EXPECT_EQ(seen.size(), 300U);
  EXPECT_EQ(window.word(8), 300U);
  EXPECT_EQ(window.test.counted(1).fetches, 100U);

  window.test.job().freeze(1);
  EXPECT_EQ(window.run(0, on_word(compare_swap, 7, 1)).before, 300U);
  EXPECT_EQ(window.word(8), 300U);
  window.run(0, on_word(compare_swap, 7, 300));
  EXPECT_EQ(window.word(8), 7U);
}

TEST(an_access, is_pending_again_when_it_is_started_again) {
  shared_window window(std::vector<host>(2));
  remote_access& add = window.run(0, on_word(fetch_add, 1));
  window.remote(0).start(add);
  EXPECT_EQ(add.outcome, outcome::pending);
  window.test.job().settle();
  EXPECT_EQ(add.outcome, outcome::done);
  EXPECT_EQ(add.before, 1U);
}

TEST(an_access, is_refused_where_it_cannot_be_made) {
  shared_window plain({host{}, {{.atomics = false}, {}}});
  EXPECT_EQ(plain.run(0, on_word(fetch_add, 1)).outcome, outcome::refused);
  for (const bool has_fallback : {true, false}) {
    shared_window apart({{{.island = 1}, {}}, host{}}, {.has_fallback = has_fallback});
    const remote_access& access = apart.start(0, on_word(fetch_add, 1));
    apart.test.wait(15s);
    EXPECT_EQ(access.outcome, outcome::refused);
    EXPECT_EQ(apart.start(0, on_word(fetch_add, 1)).outcome, outcome::refused);
  }
}

TEST(an_access, fails_once_the_key_is_revoked_or_the_link_is_lost) {
  for (const bool revoked : {true, false}) {
    shared_window window({host{}, host{}});
    ASSERT_EQ(window.run(0, on_word(fetch_add, 1)).outcome, outcome::done);
    revoked ? window.region.reset() : window.test.fabric.cut(1);
    EXPECT_EQ(window.run(0, on_word(fetch_add, 1)).outcome, outcome::failed);
    EXPECT_EQ(window.word(8), 1U);
  }
}

}  // namespace
}  // namespace onward::verbs_test
