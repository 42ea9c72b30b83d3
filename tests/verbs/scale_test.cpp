// Resources follow the peers in use, whatever the size of the job.

#include <algorithm>

#include "rig.hpp"

namespace onward::verbs_test {
namespace {

using namespace std::chrono_literals;

/// How many of its sends complete while the receiver does not run: the connection's credits.
int open_window(rig& test, int from, int to) {
  constexpr int plenty = 140;
  test.job().freeze(to);
  std::vector<const operation*> sends(plenty);
  for (int tag = 0; tag < plenty; ++tag) sends[tag] = &test.send(from, to, 0, tag);
  test.job().settle();
  const auto done = static_cast<int>(std::ranges::count_if(sends, &operation::done));
  test.job().thaw(to);
  for (int tag = 0; tag < plenty; ++tag) test.receive(to, from, 0, tag);
  EXPECT_TRUE(test.finish());
  return done;
}

void stream(rig& test, int from, int to, int count, std::size_t size = 8) {
  for (int tag = 0; tag < count; ++tag) {
    test.receive(to, from, size, tag);
    test.send(from, to, size, tag);
  }
  EXPECT_TRUE(test.finish());
}

std::size_t eager_window(rig& test, int at, int peer) {
  return test.job().engine(at).messages().peers().find(detail::peer_id{peer})->window;
}

TEST(a_window, grows_while_it_is_busy_and_serves_another_peer_when_idle) {
  rig test(3, host{});
  for (const int from : {1, 2}) ASSERT_TRUE(test.transfer(from, 0, 8));
  const std::size_t at_first = test.counted(0).pinned;
  EXPECT_LE(open_window(test, 1, 0), 4);
  stream(test, 1, 0, 300);
  EXPECT_GT(open_window(test, 1, 0), 64);
  const std::size_t with_one_deep = test.counted(0).pinned;
  EXPECT_GT(with_one_deep, at_first);

  test.wait(20s);
  stream(test, 2, 0, 300);
  EXPECT_GT(open_window(test, 2, 0), 64);
  EXPECT_EQ(test.counted(0).pinned, with_one_deep);
  EXPECT_LE(open_window(test, 1, 0), 4);
}

struct footprint {
  std::vector<std::size_t> eager_windows;
  std::vector<std::size_t> frame_sizes;
  std::vector<bool> deep_windows;
  std::size_t pinned;
  std::size_t queue_entries;

  bool operator==(const footprint&) const = default;
};

/// Of rank 0, after each of its 26 neighbours has streamed to it.
footprint stencil_in_job_of(int ranks, std::size_t pin_limit) {
  host each{fake::profile("mlx5"), {}};
  each.settings.pin_limit = pin_limit;
  rig test(27, each, {.absent_ranks = ranks - 27});
  test.fabric.traffic_takes_time = false;  // Or windows would lapse at random.
  footprint found{};
  for (int from = 1; from <= 26; ++from) {
    stream(test, from, 0, 100);
    found.eager_windows.push_back(eager_window(test, 0, from));
    found.frame_sizes.push_back(
        test.fabric.transport(from).channel_to(detail::peer_id{0}).max_body);
    found.deep_windows.push_back(open_window(test, from, 0) > 4);
  }
  found.pinned = test.counted(0).pinned;
  found.queue_entries = test.counted(0).queue_entries;
  return found;
}

TEST(a_rank_with_26_neighbours, has_the_same_in_a_job_of_100000_as_in_one_of_27) {
  for (const std::size_t pin_limit : {1024 * mib, 8 * mib}) {
    const footprint small = stencil_in_job_of(27, pin_limit);
    const footprint large = stencil_in_job_of(100'000, pin_limit);
    EXPECT_EQ(large.pinned, small.pinned);
    EXPECT_TRUE(large == small);
    EXPECT_GT(large.eager_windows.back(), 512 * kib);
    EXPECT_EQ(large.frame_sizes.back(), 8 * kib);
    EXPECT_TRUE(large.deep_windows.front());
  }
}

TEST(eager_credit, passes_from_idle_peers_to_busy_ones) {
  rig test(29, host{}, {.absent_ranks = 5000});
  for (int from = 1; from <= 27; ++from) stream(test, from, 0, 10, kib);
  EXPECT_GT(eager_window(test, 0, 26), 512 * kib);
  EXPECT_EQ(eager_window(test, 0, 27), 4 * kib);
  stream(test, 28, 0, 200, kib);
  EXPECT_GT(eager_window(test, 0, 28), 512 * kib);
  EXPECT_EQ(eager_window(test, 0, 1), 4 * kib);

  int buffered = 0;
  for (int tag = 0; tag < 20; ++tag) {
    const operation& send = test.send(28, 0, 8 * kib, tag);
    test.job().settle();
    buffered += send.done() ? 1 : 0;
  }
  EXPECT_EQ(buffered, 20);
  for (int tag = 0; tag < 20; ++tag) test.receive(0, 28, 8 * kib, tag);
  EXPECT_TRUE(test.finish());
}

TEST(an_all_to_all, finishes_with_a_quarter_of_the_queue_pairs_that_it_needs) {
  constexpr int ranks = 24;
  constexpr int per_host = 4;
  for (const bool others_use_half : {false, true}) {
    std::vector<host> hosts;
    for (int first = 0; first < ranks; first += per_host) {
      host each{fake::profile("mlx5"), {}};
      each.device.max_qp = per_host * (ranks - 1) / 4;
      each.device.live_queue_pairs =
          std::make_shared<int>(others_use_half ? each.device.max_qp / 2 : 0);
      hosts.insert(hosts.end(), per_host, each);
    }
    rig test(hosts, {.has_fallback = true, .ranks_per_host = per_host});
    for (const std::size_t size : {std::size_t{8}, 40 * kib, std::size_t{100}})
      test.all_to_all(size);
    test.wait(10s);
    ASSERT_TRUE(test.finish());
    int on_verbs = 0;
    for (int pair = 0; pair < ranks * ranks; ++pair) {
      if (pair / ranks < pair % ranks)
        on_verbs += test.on_verbs(pair / ranks, pair % ranks) ? 1 : 0;
    }
    EXPECT_GT(on_verbs, 0);
    if (others_use_half) continue;
    EXPECT_TRUE(mentions(test.fabric.notes(0).at(0), "has used its share of 4"));
  }
}

TEST(a_gather, from_more_peers_than_the_shared_queue_serves_finishes) {
  rig test(40, {{.max_srq_wr = 127}, {}}, {.has_fallback = true});
  for (int from = 1; from < 40; ++from) stream(test, from, 0, 10);
  EXPECT_TRUE(test.on_verbs(0, 1));
  EXPECT_FALSE(test.on_verbs(0, 39));
}

TEST(a_small_message, passes_a_long_write_or_read) {
  for (const int reader : {0, 1}) {  // Whoever posts the pieces also sends the small message.
    rig test(2, {{.responder_depth = 16 * reader}, {}});
    ASSERT_TRUE(test.transfer(0, 1, 8));
    test.send(0, 1, 16 * mib, 1);
    const operation& large = test.receive(1, 0, 16 * mib, 1);
    const auto pieces = [&] {
      return test.counted(1).fetches + test.counted(0).bytes_written / mib;
    };
    while (pieces() == 0) test.job().step();
    test.send(reader, 1 - reader, 8, 2);
    const operation& small = test.receive(1 - reader, reader, 8, 2);
    EXPECT_LE(pieces(), 4U);
    while (!small.done()) test.job().step();
    EXPECT_FALSE(large.done());
    EXPECT_TRUE(test.finish());
  }
}

TEST(a_burst_of_64, takes_at_most_8_doorbells_and_as_few_posts_of_receives) {
  rig test(2, {fake::profile("mlx5"), {}});
  stream(test, 0, 1, 300);
  test.job().engine(0).on_burst_queued = [] {};
  const std::size_t doorbells = test.counted(0).doorbells;
  const std::size_t posts = test.counted(1).receive_posts;
  const std::size_t bytes = test.counted(0).bytes_sent;
  std::array<std::uint64_t, 64> values{};
  std::array<std::uint64_t, 64> copies{};
  std::deque<send_operation> sends;
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = i;
    sends.emplace_back(test.job().world(0).send({&values[i], 8}, 1)).start_in_burst();
    test.receive(1, 0, std::as_writable_bytes(std::span(&copies[i], 1)));
  }
  EXPECT_FALSE(sends.back().done()) << "it is not posted yet";
  EXPECT_TRUE(test.finish());
  EXPECT_TRUE(std::ranges::all_of(sends, &operation::done));
  EXPECT_EQ(copies, values);
  EXPECT_LE(test.counted(0).doorbells - doorbells, 8U);
  EXPECT_LE(test.counted(1).receive_posts - posts, 8U);
  EXPECT_EQ(test.counted(0).bytes_sent - bytes, 64 * 32U) << "each fits a completion entry";
}

}  // namespace
}  // namespace onward::verbs_test
