// The steps of a transfer by attach, in orders that two processes rarely meet. Both ends are in
// this one, which may always attach itself.

#include <cstdlib>
#include <map>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "shm/shm_transport.hpp"

namespace onward::detail::shm {
namespace {

using noticeboard = std::map<int, std::string>;
using testing::ElementsAre;

class one_end final : frame_sink {
 public:
  one_end(int rank, noticeboard& cards)
      : peers_({.rank = rank, .size = 2, .host_of = {0, 0}},
               {[&cards, rank](std::string_view, std::string_view card) { cards[rank] = card; },
                [&cards](int owner, std::string_view) { return cards.at(owner); }}) {
    carrier.emplace(peers_).attach(*this);
  }
  channel& join() {
    carrier->join();
    return carrier->channel_to(peer_id{1 - peers_.job().rank});
  }

  std::optional<shm_transport> carrier;
  std::map<std::uint64_t, std::vector<std::byte>> buffers;
  std::vector<std::uint64_t> finished;

 private:
  std::span<std::byte> bulk_destination(peer_id /*peer*/, std::uint64_t id) noexcept override {
    return buffers[id];
  }
  void on_bulk_received(peer_id /*peer*/, std::uint64_t id) noexcept override {
    finished.push_back(id);
  }
  void on_bulk_sent(peer_id /*peer*/, std::uint64_t id) noexcept override {
    finished.push_back(id);
  }
  void on_bulk_refused(peer_id /*peer*/, std::uint64_t /*id*/) noexcept override { ADD_FAILURE(); }
  void on_frame(peer_id /*peer*/, bytes /*head*/, bytes /*body*/) noexcept override {
    ADD_FAILURE();
  }
  void on_committed(peer_id /*peer*/, std::size_t /*count*/) noexcept override { ADD_FAILURE(); }
  void on_failure(peer_id /*peer*/, std::string_view cause) noexcept override {
    ADD_FAILURE() << cause;
  }

  directory peers_;
};

class shared_attach : public testing::Test {
 protected:
  static void SetUpTestSuite() { ::setenv("ONWARD_SHM_ATTACH", "always", 1); }

  /// Transfers 1 to 3, whose first halves the receiver has yet to read.
  void SetUp() override {
    for (const std::uint64_t id : {1, 2, 3}) {
      sender.buffers[id].assign(100, static_cast<std::byte>(id));
      receiver.buffers[id].resize(100);
      const region_token token = back.expose(id, receiver.buffers[id]).value_or(region_token{});
      if (!forth.start_bulk(id, id, token, sender.buffers[id])) GTEST_SKIP() << "attach is refused";
    }
  }
  void answer(std::uint64_t id) {
    const bulk_note note{bulk_note::step::pulled, id, id};
    ASSERT_EQ(back.try_send({}, {{&note, sizeof note}, 0, sizeof note}, urgency::now),
              send_result::committed);
  }
  void settle() {
    while (receiver.carrier->poll() || sender.carrier->poll()) {
    }
  }

  noticeboard cards;
  one_end sender{0, cards};
  one_end receiver{1, cards};
  channel& forth = sender.join();
  channel& back = receiver.join();
};

TEST_F(shared_attach, answers_may_come_in_any_order) {
  for (const std::uint64_t id : {2, 3, 1}) answer(id);
  while (sender.carrier->poll()) {
  }
  EXPECT_THAT(sender.finished, ElementsAre(2, 3, 1));
}

TEST_F(shared_attach, a_recalled_transfer_is_never_reported_and_the_others_are) {
  EXPECT_TRUE(forth.recall_bulk(2));
  settle();
  EXPECT_THAT(sender.finished, ElementsAre(1, 3));
  EXPECT_THAT(receiver.finished, ElementsAre(1, 3));
  EXPECT_EQ(receiver.buffers[3], sender.buffers[3]);
  EXPECT_FALSE(forth.recall_bulk(3));
}

TEST_F(shared_attach, a_transfer_whose_last_note_finds_no_room_can_be_recalled) {
  const bulk_note stale{bulk_note::step::pulled, 9, 9};
  while (forth.try_send({}, {{&stale, sizeof stale}, 0, sizeof stale}, urgency::now) ==
         send_result::committed) {
  }
  answer(1);
  while (sender.carrier->poll()) {
  }
  EXPECT_THAT(sender.finished, ElementsAre());
  EXPECT_TRUE(forth.recall_bulk(1));
  settle();
  EXPECT_THAT(receiver.finished, ElementsAre(2, 3));
}

}  // namespace
}  // namespace onward::detail::shm
