// What a host of many ranks costs, by counting. Each rank is the product's whole transport, and all
// take turns on one thread.

#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <map>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include "observe/counters.hpp"
#include "shm/shm_transport.hpp"

namespace onward::detail::shm {
namespace {

std::uint64_t count_of(counter which) { return counter_values[static_cast<std::size_t>(which)]; }

/// Its frames to each peer are numbered, and it checks those that it gets.
class modelled_rank final : frame_sink {
 public:
  modelled_rank(int rank, int size, std::map<int, std::string>& cards)
      : sent_(size),
        received_(size),
        peers_({.rank = rank, .size = size, .host_of = std::vector<int>(size)},
               {[&cards, rank](std::string_view, std::string_view card) { cards[rank] = card; },
                [&cards](int owner, std::string_view) { return cards.at(owner); }}),
        carrier_(peers_) {
    carrier_.attach(*this);
  }

  shm_transport& carrier() { return carrier_; }
  [[nodiscard]] std::uint64_t received_from(int peer) const { return received_[peer]; }

  bool try_send(int to, std::size_t size) {
    const std::vector body(size, static_cast<std::byte>(sent_[to]));
    const send_result result = carrier_.channel_to(peer_id{to})
                                   .try_send(std::as_bytes(std::span(&sent_[to], 1)),
                                             {{body.data(), size}, 0, size}, urgency::now);
    if (result == send_result::committed) ++sent_[to];
    return result == send_result::committed;
  }
  std::size_t lines_of_an_idle_poll() {
    while (carrier_.poll()) {
    }
    std::set<std::uintptr_t> lines;
    ordering::on_access = [&](std::uintptr_t line, bool /*writes*/) { lines.insert(line); };
    carrier_.poll();
    ordering::on_access = nullptr;
    return lines.size();
  }

 private:
  void on_frame(peer_id peer, bytes head, bytes body) noexcept override {
    const std::uint64_t number = received_[index_of(peer)]++;
    const std::vector expected(body.size(), static_cast<std::byte>(number));
    EXPECT_EQ(std::memcmp(head.data(), &number, sizeof number), 0);
    EXPECT_EQ(std::memcmp(body.data(), expected.data(), body.size()), 0);
  }
  void on_failure(peer_id /*peer*/, std::string_view cause) noexcept override {
    ADD_FAILURE() << cause;
  }
  std::span<std::byte> bulk_destination(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {
    return {};
  }
  void on_bulk_received(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {}
  void on_bulk_sent(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {}
  void on_bulk_refused(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {}
  void on_committed(peer_id /*peer*/, std::size_t /*count*/) noexcept override {}

  std::vector<std::uint64_t> sent_;
  std::vector<std::uint64_t> received_;
  directory peers_;
  shm_transport carrier_;
};

class modelled_host {
 public:
  explicit modelled_host(int size) {
    for (int rank = 0; rank != size; ++rank) ranks.emplace_back(rank, size, cards_);
    for (modelled_rank& rank : ranks) rank.carrier().join();
  }

  void send(int from, int to, std::size_t size, int times = 1) {
    while (times-- != 0) {
      while (!ranks[from].try_send(to, size)) ASSERT_TRUE(ranks[to].carrier().poll());
    }
  }
  void alltoall(std::size_t size) {
    const int count = static_cast<int>(ranks.size());
    for (int from = 0; from != count; ++from) {
      for (int step = 1; step != count; ++step) send(from, (from + step) % count, size);
    }
  }

  std::deque<modelled_rank> ranks;

 private:
  std::map<int, std::string> cards_;
};

bool is_ringing(const shm_transport& carrier) {
  pollfd bell{carrier.descriptor(), POLLIN, 0};
  return ::poll(&bell, 1, 0) == 1;
}

/// The memory that the host's file takes.
std::size_t shared_bytes() {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    struct stat file {};
    const bool found = std::filesystem::read_symlink(entry).string().starts_with("/memfd:onward");
    if (found && ::stat(entry.path().c_str(), &file) == 0) return file.st_blocks * 512;
  }
  return SIZE_MAX;
}

TEST(large_host, an_alltoall_leaves_one_line_to_poll_and_takes_memory_for_ranks_and_not_pairs) {
  for (const int size : {17, 128, 256}) {
    modelled_host host(size);
    host.alltoall(1024);
    EXPECT_LT(shared_bytes() / size, 400 * threshold::kib) << size;
    for (modelled_rank& rank : host.ranks) ASSERT_EQ(rank.lines_of_an_idle_poll(), 1U) << size;
  }
}

TEST(large_host, an_idle_poll_reads_no_more_lines_however_many_have_written_however_much) {
  for (const int size : {16, 128, 256}) {
    modelled_host host(size);
    for (int from = 1; from != size; ++from) host.send(from, 0, 8, 100);
    // The mailbox and the next slot of each ring; and then each baton that this rank has passed.
    EXPECT_EQ(host.ranks[0].lines_of_an_idle_poll(), 16U) << size;
    for (int from = 1; from != size; ++from) {
      EXPECT_EQ(host.ranks[0].received_from(from), 100U);
      host.send(0, from, 8, 100);
    }
    EXPECT_EQ(host.ranks[0].lines_of_an_idle_poll(), 31U) << size;
  }
}

TEST(large_host, neighbours_get_rings_even_after_many_alltoalls) {
  constexpr int size = 48;
  modelled_host host(size);
  for (int turn = 0; turn != 20; ++turn) host.alltoall(1024);
  const auto halo = [&](int turns) {
    for (int from = 0; from != size * turns; ++from) {
      for (const int step : {1, 4, 12, 36, 44, 47})
        host.send(from % size, (from + step) % size, 64);
    }
  };
  halo(40);
  const std::uint64_t letters = count_of(counter::mailbox_frames);
  halo(1);
  EXPECT_EQ(count_of(counter::mailbox_frames), letters);
}

TEST(large_host, a_rank_that_does_not_read_holds_up_only_frames_to_itself) {
  modelled_host host(20);
  const std::size_t size = host.ranks[0].carrier().channel_to(peer_id{1}).max_body;
  for (int to = 1; to != 19; ++to) {
    while (host.ranks[0].try_send(to, size)) {
    }
  }
  EXPECT_TRUE(host.ranks[0].try_send(19, size));

  host.ranks[0].carrier().arm();
  EXPECT_FALSE(is_ringing(host.ranks[0].carrier()));
  host.ranks[1].carrier().poll();
  EXPECT_TRUE(is_ringing(host.ranks[0].carrier()));
  EXPECT_TRUE(host.ranks[0].try_send(1, size));
}

TEST(large_host, only_a_sleep_after_a_long_time_awake_takes_a_membarrier) {
  constexpr int size = 20;
  modelled_host host(size);
  shm_transport& sleeper = host.ranks[0].carrier();
  const auto membarriers_in = [&](int sleeps, int frames_between) {
    const std::uint64_t before = count_of(counter::sleep_membarriers);
    while (sleeps-- != 0) {
      host.send(1, 0, 8, frames_between);
      host.ranks[0].lines_of_an_idle_poll();
      sleeper.arm();
      host.send(1, 0, 8);
      EXPECT_TRUE(is_ringing(sleeper));
      sleeper.disarm();
    }
    return count_of(counter::sleep_membarriers) - before;
  };
  EXPECT_EQ(membarriers_in(100, 100), 0U);
  const bool allowed = membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
  EXPECT_EQ(membarriers_in(2, threshold::vain_fences * size), allowed ? 2U : 0U);
}

}  // namespace
}  // namespace onward::detail::shm
