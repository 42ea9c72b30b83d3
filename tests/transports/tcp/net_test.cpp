#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <map>

#include <onward/error.hpp>

#include "process/switchboard.hpp"

namespace onward::detail::net {
namespace {

using progress = handshake::progress;

endpoint at(const std::string& text, std::uint16_t port = 0) {
  endpoint result = endpoint::parse(text).value_or(endpoint{});
  result.port = port;
  return result;
}

std::vector<interface_address> a_host() {
  return {{"lo", at("127.0.0.1"), 8},
          {"docker0", at("172.17.0.1"), 16},
          {"eth0", at("10.1.2.3"), 20},
          {"ib0", at("10.9.0.3"), 24},
          {"eth0", at("fd00::3"), 64}};
}

std::string selected(std::string_view choice,
                     const std::vector<interface_address>& all = a_host()) {
  try {
    std::string text;
    for (const auto& one : select_interfaces(all, choice)) text += one.address.text() + ' ';
    return text;
  } catch (const error& refusal) {
    return refusal.what();
  }
}

bool mentions(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST(interfaces, are_chosen_by_name_or_subnet) {
  EXPECT_EQ(selected(""), "172.17.0.1 10.1.2.3 10.9.0.3 fd00::3 ");
  EXPECT_EQ(selected("ib0, eth*,ib0"), "10.9.0.3 10.1.2.3 fd00::3 ");
  EXPECT_EQ(selected("10.1.0.0/22,fd00::/8"), "10.1.2.3 fd00::3 ");
  EXPECT_EQ(selected("^docker0,::/0"), "10.1.2.3 10.9.0.3 ");
  EXPECT_EQ(selected("lo"), "127.0.0.1 ");
  EXPECT_EQ(selected("", {a_host()[0]}), "127.0.0.1 ");
}

TEST(interfaces, a_bad_choice_names_its_cause) {
  EXPECT_PRED2(mentions, selected("10.1.0.0/23"), "eth0 10.1.2.3/20");
  EXPECT_PRED2(mentions, selected("^*"), "leaves no address");
  EXPECT_PRED2(mentions, selected("eth0,^ib0"), "goes first");
  for (const char* subnet : {"10.1.0.0/33", "10.1.0.0/", "10.1/16", "eth0/8", "10.1.0.0/8x"}) {
    EXPECT_PRED2(mentions, selected(subnet), "is not a subnet");
  }
}

TEST(addresses, survive_encoding_and_are_tried_likeliest_first) {
  std::vector found{at("172.17.0.1", 1), at("fd77::9", 65535), at("10.9.0.4", 300)};
  const std::string bytes = encode(found);
  EXPECT_EQ(decode(bytes), found);
  EXPECT_FALSE(decode(bytes.substr(0, bytes.size() - 1)));

  const std::vector ranked{found[2], found[1], found[0]};
  rank_candidates(found, a_host());
  EXPECT_EQ(found, ranked);
}

using message = std::vector<std::byte>;

message said_by(handshake& speaker) {
  const auto bytes = speaker.output();
  return {bytes.begin(), bytes.end()};
}

progress tell(handshake& listener, const message& bytes) {
  progress result = progress::waiting;
  for (const std::byte byte : bytes) {
    if (result != progress::waiting) break;
    listener.input().front() = byte;
    result = listener.received(1);
  }
  return result;
}

constexpr job_secret ours{std::byte{1}, std::byte{2}, std::byte{3}, std::byte{4}, std::byte{5}};
constexpr job_secret theirs{std::byte{9}};

/// Returns the whole conversation if both ends are satisfied, with byte `spoiled` of it changed.
message converse(handshake dialler, handshake acceptor, std::size_t spoiled = SIZE_MAX) {
  message all;
  const auto pass = [&](handshake& from, handshake& to) {
    message bytes = said_by(from);
    if (spoiled - all.size() < bytes.size()) bytes[spoiled - all.size()] ^= std::byte{4};
    all.insert(all.end(), bytes.begin(), bytes.end());
    return tell(to, bytes);
  };
  const bool proven = pass(dialler, acceptor) == progress::waiting &&
                      pass(acceptor, dialler) == progress::proven &&
                      pass(dialler, acceptor) == progress::proven;
  return proven ? all : message{};
}

handshake dialler() { return handshake::dial(ours, service::data, 5, 2); }
handshake acceptor() { return handshake::accept(ours, service::data, 2); }

TEST(handshake, admits_only_the_right_job_rank_and_service) {
  const message talk = converse(dialler(), acceptor());
  ASSERT_FALSE(talk.empty());
  EXPECT_TRUE(std::search(talk.begin(), talk.end(), ours.begin(), ours.begin() + 5) == talk.end());
  EXPECT_TRUE(converse(dialler(), handshake::accept(theirs, service::data, 2)).empty());
  EXPECT_TRUE(converse(dialler(), handshake::accept(ours, service::control, 2)).empty());
  EXPECT_TRUE(converse(dialler(), handshake::accept(ours, service::data, 3)).empty());
  for (std::size_t byte = 0; byte < talk.size(); ++byte) {
    EXPECT_TRUE(converse(dialler(), acceptor(), byte).empty()) << byte;
  }
}

TEST(handshake, a_recording_proves_nothing) {
  handshake first = dialler();
  handshake second = acceptor();
  const message hello = said_by(first);
  tell(second, hello);
  const message challenge = said_by(second);
  tell(first, challenge);

  handshake later_acceptor = acceptor();
  EXPECT_EQ(tell(later_acceptor, hello), progress::waiting);
  EXPECT_EQ(tell(later_acceptor, said_by(first)), progress::rejected);
  handshake later_dialler = dialler();
  EXPECT_EQ(tell(later_dialler, challenge), progress::rejected);
}

/// One rank of a job of two on this host.
struct party final : switchboard::client {
  explicit party(int rank, const job_secret& secret = ours)
      : peers({rank, 2, secret, {0, 0}, {"here"}, false}), board(peers, service::data) {}

  void on_connected(peer_id /*peer*/, unique_fd socket) override {
    sockets.push_back(std::move(socket));
  }
  void on_unreachable(peer_id /*peer*/, const std::string& cause) override { failure = cause; }

  void turn() {
    pollfd readable{board.descriptor(), POLLIN, 0};
    if (::poll(&readable, 1, 1) > 0) board.poll(*this);
  }
  [[nodiscard]] endpoint address() const {
    return decode(board.addresses()).value_or(std::vector<endpoint>{}).at(0);
  }

  directory peers;
  switchboard board;
  std::vector<unique_fd> sockets;
  std::string failure;
};

int read_byte(const unique_fd& socket, int patience_ms = 20'000) {
  pollfd readable{socket.get(), POLLIN, 0};
  char byte = 0;
  if (::poll(&readable, 1, patience_ms) <= 0) return -2;
  return ::recv(socket.get(), &byte, 1, 0) == 1 ? byte : -1;
}

void expect_one_connection(party& low, party& high) {
  while ((low.sockets.empty() || high.sockets.empty()) && (low.failure + high.failure).empty()) {
    low.turn();
    high.turn();
  }
  while (low.board.answering() || high.board.answering()) {
    low.turn();
    high.turn();
  }
  ASSERT_EQ(low.failure + high.failure, "");
  ASSERT_EQ(low.sockets.size() + high.sockets.size(), 2U);
  ASSERT_EQ(::send(low.sockets[0].get(), "a", 1, MSG_NOSIGNAL), 1);
  ASSERT_EQ(::send(high.sockets[0].get(), "b", 1, MSG_NOSIGNAL), 1);
  EXPECT_EQ(read_byte(high.sockets[0]), 'a');
  EXPECT_EQ(read_byte(low.sockets[0]), 'b');
}

TEST(switchboard, a_job_on_one_host_listens_on_loopback_only) {
  const party alone(0);
  EXPECT_EQ(decode(alone.board.addresses()), std::vector{at("127.0.0.1", alone.address().port)});
}

TEST(switchboard, simultaneous_dials_give_one_connection_in_every_order) {
  for (unsigned order = 0; order < 256; ++order) {
    party low(0);
    party high(1);
    low.board.dial(peer_id{1}, high.board.addresses());
    high.board.dial(peer_id{0}, low.board.addresses());
    for (unsigned step = 0; step < 8; ++step) {
      party& next = (order >> step & 1U) != 0 ? low : high;
      next.board.poll(next);
    }
    expect_one_connection(low, high);
  }
}

TEST(switchboard, gets_past_addresses_that_are_silent_or_another_job) {
  party low(0);
  party high(1);
  const party never_polled(0);
  party other_job(0, theirs);
  high.board.dial(peer_id{0},
                  encode(std::vector{other_job.address(), never_polled.address(), low.address()}));
  for (int turn = 0; turn < 5; ++turn) {
    high.turn();
    other_job.turn();
  }
  expect_one_connection(low, high);
  EXPECT_TRUE(other_job.sockets.empty());
}

TEST(switchboard, a_failure_lists_what_was_tried) {
  endpoint closed = at("127.0.0.1");
  const unique_fd reserved(::socket(AF_INET, SOCK_STREAM, 0));  // Bound, but not listening.
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t length = closed.store(storage);
  ASSERT_EQ(::bind(reserved.get(), address, length), 0);
  ::getsockname(reserved.get(), address, &length);
  closed = endpoint::from(address).value_or(closed);

  party low(0);
  party other_job(1, theirs);
  low.board.dial(peer_id{1}, encode(std::vector{closed, other_job.address()}));
  while (low.failure.empty()) {
    low.turn();
    other_job.turn();
  }
  EXPECT_PRED2(mentions, low.failure, closed.text() + ": Connection refused");
  EXPECT_PRED2(mentions, low.failure, other_job.address().text() + ": closed by the other end");
}

TEST(switchboard, strangers_are_dropped_without_a_word) {
  party low(0);
  party high(1);
  std::vector<unique_fd> silent(100);
  for (unique_fd& each : silent) each = start_connect(low.address());
  const unique_fd talker = start_connect(low.address());
  pollfd writable{talker.get(), POLLOUT, 0};
  ::poll(&writable, 1, -1);
  ASSERT_EQ(::send(talker.get(), "GET / HTTP/1.0\r\n\r\n", 18, MSG_NOSIGNAL), 18);

  high.board.dial(peer_id{0}, low.board.addresses());
  expect_one_connection(low, high);
  EXPECT_EQ(read_byte(talker), -1);
  EXPECT_EQ(read_byte(silent.front()), -1);  // Only so many are kept.
  EXPECT_EQ(read_byte(silent.back(), 0), -2);
}

TEST(switchboard, silence_is_dropped_in_time_and_a_slow_rank_calls_again) {
  ::setenv("ONWARD_TCP_TIMEOUT", "3", 1);
  party low(0);
  party high(1);
  ::unsetenv("ONWARD_TCP_TIMEOUT");
  high.board.dial(peer_id{0}, low.board.addresses());
  const unique_fd silent = start_connect(low.address());
  while (read_byte(silent, 5) == -2) low.turn();
  expect_one_connection(low, high);
}

}  // namespace
}  // namespace onward::detail::net
