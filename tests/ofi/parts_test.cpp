// Several transports in one process, on the provider that the environment selects.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <optional>

#include "ofi/ofi_transport.hpp"

namespace onward::detail::ofi {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using state = remote_access::state;
using verb = remote_access::verb;

constexpr int job_size = 3;

class test_rank final : public frame_sink {
 public:
  test_rank(int rank, std::vector<std::string>& addresses)
      : peers({.rank = rank, .size = job_size, .host_of = {0, 0, 0}, .host_names = {"here"}},
              {{}, [&addresses](int other, std::string_view) { return addresses[other]; }}),
        carrier(choose_offer(find_offers(), peers.job(), false), peers) {
    addresses[rank] = carrier.address();
    carrier.attach(*this);
  }

  send_result send(int to, std::string_view text, urgency when = urgency::now) {
    const std::uint64_t head = 0;
    return carrier.channel_to(peer_id{to})
        .try_send(std::as_bytes(std::span(&head, 1)), {{text.data(), text.size()}, 0, text.size()},
                  when);
  }

  directory peers;
  ofi_transport carrier;
  std::vector<std::string> frames;
  std::size_t committed = 0;
  std::string failure;

 private:
  void on_frame(peer_id /*peer*/, bytes /*head*/, bytes body) noexcept override {
    frames.emplace_back(reinterpret_cast<const char*>(body.data()), body.size());
  }
  void on_committed(peer_id /*peer*/, std::size_t count) noexcept override { committed += count; }
  void on_failure(peer_id /*peer*/, std::string_view cause) noexcept override { failure = cause; }
  std::span<std::byte> bulk_destination(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {
    return {};
  }
  void on_bulk_received(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {}
  void on_bulk_sent(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {}
  void on_bulk_refused(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override {}
};

class ofi_parts : public testing::Test {
 protected:
  /// Polls the ranks that are not stopped. The test's own time limit ends a hang.
  template <class Predicate>
  void run_until(Predicate holds) {
    while (!holds()) {
      for (int rank = 0; rank != job_size; ++rank) {
        if (ranks[rank] && rank != stopped) ranks[rank]->carrier.poll();
      }
    }
  }
  void run_for(net::clock::duration time) {
    run_until([end = net::clock::now() + time] { return net::clock::now() > end; });
  }
  test_rank& open(int rank) { return ranks[rank].emplace(rank, addresses); }
  void connect(test_rank& from, int to) {
    const std::size_t before = from.committed;
    from.send(to, "hello");
    run_until([&] { return from.committed != before; });
  }
  state perform(test_rank& origin, remote_access& access) {
    origin.carrier.remote()->start(access);
    run_until([&] { return access.outcome != state::pending; });
    return access.outcome;
  }

  std::vector<std::string> addresses{job_size};
  std::array<std::optional<test_rank>, job_size> ranks;
  int stopped = -1;
};

TEST_F(ofi_parts, a_sender_without_the_password_is_not_heard) {
  test_rank& target = open(0);
  test_rank& member = open(1);
  connect(member, 0);
  addresses[0][0] ^= 1;
  connect(open(2), 0);
  connect(member, 0);
  run_until([&] { return target.frames.size() >= 2; });
  run_for(20ms);
  EXPECT_THAT(target.frames, ElementsAre("hello", "hello"));
  EXPECT_EQ(target.failure, "");
}

// The provider completes a stranger's packets, but nothing acknowledges them.
TEST_F(ofi_parts, a_sender_stays_within_reach_of_what_its_receiver_has_read) {
  const test_rank& target = open(0);
  test_rank& member = open(1);
  for (std::uint32_t i = 0; i != 3 * packet_reach; ++i) connect(member, 0);
  run_until([&] { return target.frames.size() == std::size_t{3} * packet_reach; });

  addresses[0][0] ^= 1;
  test_rank& unheard = open(2);
  for (std::uint32_t i = 0; i != packet_reach; ++i) connect(unheard, 0);
  unheard.send(0, "too far");
  run_for(20ms);
  EXPECT_EQ(unheard.committed, packet_reach);
}

TEST_F(ofi_parts, an_access_that_gets_no_answer_is_found) {
  test_rank& origin = open(0);
  std::array<std::byte, 8> part{};
  std::array<std::byte, 8> local{};
  const auto shared = open(1).carrier.remote()->share(part);
  stopped = 1;
  auto& memory = static_cast<rma&>(*origin.carrier.remote());
  remote_access access{.what = verb::get, .peer = peer_id{1}, .key = shared->key, .local = local};
  memory.start(access);
  EXPECT_EQ(memory.find_stuck(), std::nullopt);
  EXPECT_EQ(memory.find_stuck(), peer_id{1});
  stopped = -1;
  run_until([&] { return access.outcome == state::done; });
  EXPECT_EQ(memory.find_stuck(), std::nullopt);
}

TEST_F(ofi_parts, a_rank_with_another_provider_or_none_is_an_obstacle) {
  test_rank& first = open(0);
  open(1);
  const std::string provider(first.carrier.port().kind().provider());
  addresses[1].replace(addresses[1].find(provider), provider.size(), "cxi");
  EXPECT_THAT(first.carrier.obstacle(peer_id{1}), HasSubstr("uses the provider cxi"));
  EXPECT_THAT(first.carrier.obstacle(peer_id{2}), HasSubstr("does not use libfabric"));
}

TEST_F(ofi_parts, a_stopped_peer_holds_up_nobody_else) {
  test_rank& sender = open(0);
  test_rank& slow = open(1);
  open(2);
  connect(sender, 1);
  stopped = 1;
  const std::string longest(sender.carrier.channel_to(peer_id{1}).max_body, 'x');
  std::size_t taken = 0;
  while (sender.send(1, longest) == send_result::queued) ASSERT_LT(++taken, 100U);
  run_for(20ms);
  EXPECT_EQ(sender.committed, 1U);
  connect(sender, 2);
  stopped = -1;
  run_until([&] { return sender.committed == taken + 2 && slow.frames.size() == taken + 1; });
}

TEST_F(ofi_parts, a_frame_wakes_a_sleeper) {
  test_rank& sender = open(0);
  test_rank& sleeper = open(1);
  connect(sender, 1);
  run_until([&] { return !sleeper.frames.empty(); });
  sleeper.carrier.arm();
  sleeper.carrier.poll();
  sender.send(1, "wake up");
  while (sleeper.frames.size() != 2) {
    pollfd watched{sleeper.carrier.descriptor(), POLLIN, 0};
    ASSERT_EQ(::poll(&watched, 1, 10'000), 1);
    sleeper.carrier.poll();
  }
  sleeper.carrier.disarm();
}

TEST_F(ofi_parts, puts_and_gets_of_every_size_arrive) {
  test_rank& origin = open(0);
  std::vector<std::byte> part(9 << 20);
  const auto shared = open(1).carrier.remote()->share(part);
  for (const std::size_t size : {1, 16384, 16385, (8 << 20) + 3}) {
    std::vector<std::byte> out(size);
    std::ranges::generate(out, [at = size]() mutable { return std::byte(++at % 251); });
    remote_access access{.peer = peer_id{1}, .key = shared->key, .offset = 5, .local = out};
    ASSERT_EQ(perform(origin, access), state::done);
    EXPECT_TRUE(std::ranges::equal(out, std::span(part).subspan(5, size)));
    std::vector<std::byte> back(size);
    access.what = verb::get;
    access.local = back;
    ASSERT_EQ(perform(origin, access), state::done);
    EXPECT_TRUE(out == back);
  }
}

TEST_F(ofi_parts, a_revoked_key_writes_nothing) {
  test_rank& origin = open(0);
  std::array<std::byte, 8> part{};
  std::array<std::byte, 8> ones;
  ones.fill(std::byte{1});
  const remote_key key = open(1).carrier.remote()->share(part)->key;
  remote_access access{.peer = peer_id{1}, .key = key, .local = ones};
  EXPECT_EQ(perform(origin, access), state::failed);
  EXPECT_THAT(part, testing::Each(std::byte{}));
}

TEST_F(ofi_parts, severing_ends_what_the_provider_never_would) {
  test_rank& origin = open(0);
  std::vector<std::byte> part(16 << 20);
  std::vector<std::byte> local(part.size());
  const auto shared = open(1).carrier.remote()->share(part);
  open(2);
  connect(origin, 1);
  stopped = 1;
  remote_access access{.what = verb::get, .peer = peer_id{1}, .key = shared->key, .local = local};
  origin.carrier.remote()->start(access);
  origin.send(1, "never committed");
  run_for(20ms);
  ASSERT_EQ(access.outcome, state::pending);

  origin.carrier.channel_to(peer_id{1}).sever();
  EXPECT_EQ(access.outcome, state::failed);
  EXPECT_EQ(origin.send(1, "too late"), send_result::failed);
  connect(origin, 2);
  EXPECT_EQ(origin.committed, 2U);
  EXPECT_EQ(origin.failure, "");
}

TEST_F(ofi_parts, a_send_to_a_closed_endpoint_is_never_committed) {
  test_rank& sender = open(0);
  open(1);
  connect(sender, 1);
  ranks[1].reset();
  sender.send(1, "lost");
  run_for(100ms);
  EXPECT_EQ(sender.committed, 1U);
}

// Only an adapter takes a message while its process is stopped, so this matters most on verbs.
TEST_F(ofi_parts, an_endpoint_closes_with_messages_unread) {
  test_rank& sender = open(0);
  open(1);
  open(2);
  connect(sender, 1);
  stopped = 1;
  for (int i = 0; i != 8; ++i) sender.send(1, "unread");
  run_for(50ms);
  ranks[1].reset();
  sender.send(2, "still here");
  run_until([&] { return !ranks[2]->frames.empty(); });
  EXPECT_THAT(ranks[2]->frames, ElementsAre("still here"));
}

/// Where the provider is `tcp`, and a send finishes in the kernel. The tests above are for
/// providers whose sends finish at the peer.
class ofi_in_kernel : public ofi_parts {
 protected:
  void SetUp() override {
    open(0);
    open(1);
    ASSERT_TRUE(ranks[0]->carrier.port().kind().commits_in_kernel());
    connect(*ranks[0], 1);
    run_until([&] { return !ranks[1]->frames.empty(); });
    stopped = 1;
  }

  /// Both ends of the provider's connection.
  static std::vector<int> sockets() {
    std::vector<int> found;
    for (int descriptor = 3; descriptor != 256; ++descriptor) {
      tcp_info facts{};
      socklen_t size = sizeof facts;
      if (::getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &facts, &size) == 0 &&
          facts.tcpi_state == TCP_ESTABLISHED) {
        found.push_back(descriptor);
      }
    }
    return found;
  }
};

TEST_F(ofi_in_kernel, what_is_committed_to_a_full_socket_arrives_without_its_sender) {
  test_rank& sender = *ranks[0];
  for (const int end : sockets()) {
    for (const auto [buffer, room] : {std::array{SO_SNDBUF, 16384}, {SO_RCVBUF, 65536}}) {
      ASSERT_EQ(::setsockopt(end, SOL_SOCKET, buffer, &room, sizeof room), 0);
    }
  }
  while (sender.send(1, std::string(4000, 'x')) == send_result::queued) sender.carrier.poll();
  run_for(20ms);
  ASSERT_GT(sender.committed, 1U);
  ASSERT_LT(sender.committed, packet_reach / 2) << "the socket never filled";

  stopped = 0;
  run_until([&, end = net::clock::now() + 30s] {
    return ranks[1]->frames.size() >= sender.committed || net::clock::now() > end;
  });
  EXPECT_EQ(ranks[1]->frames.size(), sender.committed);
}

TEST_F(ofi_in_kernel, a_frame_lost_with_its_connection_fails_the_pair) {
  connect(*ranks[0], 1);
  const std::vector<int> ends = sockets();
  run_until([&] {
    return std::ranges::any_of(ends, [](int end) {
      std::string lost(4096, '\0');
      return ::recv(end, lost.data(), lost.size(), MSG_DONTWAIT) > 0 &&
             lost.find("hello") != std::string::npos;
    });
  });
  for (const int end : ends) ::shutdown(end, SHUT_RDWR);
  stopped = -1;
  run_until([&] { return !(ranks[0]->failure + ranks[1]->failure).empty(); });
  EXPECT_THAT(ranks[0]->failure + ranks[1]->failure, HasSubstr("libfabric's tcp"));
  EXPECT_THAT(ranks[1]->frames, ElementsAre("hello"));
}

TEST_F(ofi_in_kernel, so_does_the_loss_of_all_that_is_within_reach) {
  test_rank& sender = *ranks[0];
  while (sender.committed != packet_reach) connect(sender, 1);
  for (const int end : sockets()) {
    std::string lost(65536, '\0');
    while (::recv(end, lost.data(), lost.size(), MSG_DONTWAIT) > 0) {
    }
  }
  for (const int end : sockets()) ::shutdown(end, SHUT_RDWR);
  stopped = -1;
  run_until([&] { return !(sender.failure + ranks[1]->failure).empty(); });
  EXPECT_THAT(sender.failure + ranks[1]->failure, HasSubstr("libfabric's tcp"));
}

TEST_F(ofi_in_kernel, a_peer_is_silent_until_it_confirms_what_was_committed) {
  connect(*ranks[0], 1);
  auto& path = static_cast<link&>(ranks[0]->carrier.channel_to(peer_id{1}));
  path.is_stuck();
  EXPECT_TRUE(path.is_stuck());
  stopped = -1;
  run_until([&] { return !path.is_stuck() && !path.is_stuck(); });
  EXPECT_THAT(ranks[1]->frames, ElementsAre("hello", "hello"));
}

}  // namespace
}  // namespace onward::detail::ofi
