// Long messages that their receiver reads.

#include <algorithm>

#include "rig.hpp"

namespace onward::verbs_test {
namespace {

/// Two connected ranks that keep no registration, so that what is pinned is what is in use.
class a_lent_source : public testing::Test {
 protected:
  static host uncached() {
    host each;
    each.settings.cache = false;
    each.settings.pin_limit = 64 * mib;
    return each;
  }
  void SetUp() override {
    ASSERT_TRUE(test.transfer(0, 1, 8));
    pool = test.counted(0).pinned;
    fill(source, 3);
  }
  send_operation& start_send(completion level = completion::committed) {
    sends.emplace_back(test.job().world(0).send({source.data(), source.size()}, 1, 0, level))
        .start();
    test.job().settle();
    return sends.back();
  }
  [[nodiscard]] bool lent() { return test.counted(0).pinned > pool; }

  std::vector<std::byte> source = std::vector<std::byte>(mib);
  std::vector<std::byte> target = std::vector<std::byte>(mib);
  rig test{2, uncached()};
  std::deque<send_operation> sends;
  std::size_t pool = 0;
};

TEST_F(a_lent_source, is_read_while_its_sender_does_not_run) {
  for (const completion level :
       {completion::committed, completion::delivered, completion::matched}) {
    const send_operation& send = start_send(level);
    test.job().freeze(0);
    std::ranges::fill(target, std::byte{});
    test.receive(1, 0, target);
    EXPECT_TRUE(test.finish() && holds(target, 3));
    EXPECT_FALSE(send.done());

    test.job().freeze(1);  // A receive that has completed owes nothing.
    test.job().thaw(0);
    test.job().settle();
    EXPECT_TRUE(send.done() && !send.failed() && !lent());
    test.job().thaw(1);
  }
}

TEST_F(a_lent_source, is_given_back_by_a_receive_that_cannot_read_it) {
  test.fabric.device(1).spec.refuses_registration = [](std::size_t) { return true; };
  const send_operation& send = start_send();
  ASSERT_TRUE(lent());
  test.receive(1, 0, target);
  EXPECT_TRUE(test.finish() && holds(target, 3));
  EXPECT_TRUE(send.done() && !lent());
}

TEST_F(a_lent_source, is_given_back_when_its_send_is_cancelled) {
  send_operation& send = start_send();
  ASSERT_TRUE(lent());
  send.cancel();
  test.job().settle();
  EXPECT_TRUE(send.done() && send.error_code() == errc::cancelled && !lent());
}

TEST_F(a_lent_source, is_given_back_for_a_copy_unless_it_is_being_read) {
  const std::vector<std::byte> copy = source;
  for (const bool taken : {false, true}) {
    source = copy;
    send_operation& send = start_send();
    std::ranges::fill(target, std::byte{});
    if (taken) test.receive(1, 0, target);
    EXPECT_FALSE(send.continue_from({copy.data(), copy.size()}));
    test.job().settle();
    EXPECT_EQ(send.done(), taken);
    EXPECT_TRUE(send.continue_from({copy.data(), copy.size()}) && !lent());
    fill(source, 4);
    if (!taken) test.receive(1, 0, target);
    EXPECT_TRUE(test.finish() && send.done() && holds(target, 3));
  }
}

TEST_F(a_lent_source, is_one_of_few_and_the_others_are_written) {
  for (int tag = 0; tag < 24; ++tag) test.send(0, 1, mib, tag);
  test.job().settle();
  EXPECT_LE(test.counted(0).pinned, pool + 17 * mib);
  for (int tag = 0; tag < 24; ++tag) test.receive(1, 0, mib, tag);
  EXPECT_TRUE(test.finish());
  EXPECT_GT(test.counted(0).bytes_written, 0U);
  EXPECT_EQ(test.counted(0).bytes_by_rdma(), 24 * mib);
}

TEST_F(a_lent_source, counts_as_on_its_way_while_it_is_read) {
  const auto counts = [&](int at) {
    return test.job().engine(at).messages().peers().find(detail::peer_id{1 - at});
  };
  start_send();
  test.receive(1, 0, target);
  EXPECT_GT(counts(0)->frames_sent, counts(1)->frames_consumed) << "this looks like a deadlock";
  EXPECT_TRUE(test.finish());
  EXPECT_EQ(counts(0)->frames_sent, counts(1)->frames_consumed);
}

}  // namespace
}  // namespace onward::verbs_test
