// Cross-memory attach to children of this process.

#include "shm/attach.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include <gtest/gtest.h>

namespace onward::detail::shm {
namespace {

/// Every child has this at the same address, as the ranks of one program may.
std::array<std::byte, 100> attached_buffer{};
const auto attached_address = reinterpret_cast<std::uintptr_t>(attached_buffer.data());

/// A child that offers attach, and waits to be killed.
class offering_child {
 public:
  offering_child() {
    std::array<int, 2> ends{};
    EXPECT_EQ(::pipe(ends.data()), 0);
    pid_ = ::fork();
    if (pid_ == 0) {
      const attach_offer offer;
      ::alarm(60);
      if (::write(ends[1], &offer.identity(), sizeof identity) > 0) ::pause();
      ::_exit(0);
    }
    ::close(ends[1]);
    EXPECT_EQ(::read(ends[0], &identity, sizeof identity), ssize_t{sizeof identity});
    ::close(ends[0]);
  }
  ~offering_child() { end(); }
  offering_child(const offering_child&) = delete;
  offering_child& operator=(const offering_child&) = delete;

  void end() {
    if (pid_ <= 0) return;
    ::kill(pid_, SIGKILL);
    ::waitpid(std::exchange(pid_, 0), nullptr, 0);
  }

  process_identity identity{};

 private:
  pid_t pid_;
};

class attach : public testing::Test {
 protected:
  void SetUp() override {
    if (!can_attach(peer.identity)) GTEST_SKIP() << "attach is refused";
    message.fill(std::byte{7});
  }
  /// No copy succeeds, even without a check before it, and `stranger` keeps its zeros.
  void expect_untouched(const process_identity& stale, const offering_child& stranger) {
    EXPECT_FALSE(can_attach(stale));
    EXPECT_EQ(write_to_process(stale, attached_address, message), attach_result::refused);
    EXPECT_EQ(read_from_process(stale, attached_address, message), attach_result::refused);
    EXPECT_EQ(message.front(), std::byte{7});
    ASSERT_EQ(read_from_process(stranger.identity, attached_address, message),
              attach_result::copied);
    EXPECT_EQ(message, attached_buffer);
  }

  offering_child peer;
  std::array<std::byte, 100> message{};
};

TEST_F(attach, a_bad_page_on_either_side_spoils_only_its_own_copy) {
  const mapping closed = mapping::anonymous(message.size());
  ASSERT_EQ(::mprotect(closed.data(), closed.size(), PROT_NONE), 0);
  EXPECT_EQ(write_to_process(peer.identity, 8, message), attach_result::bad_page);
  EXPECT_EQ(read_from_process(peer.identity, attached_address, {closed.data(), closed.size()}),
            attach_result::bad_page);

  std::array<std::byte, 100> back{};
  EXPECT_EQ(write_to_process(peer.identity, attached_address, message), attach_result::copied);
  EXPECT_EQ(read_from_process(peer.identity, attached_address, back), attach_result::copied);
  EXPECT_EQ(back, message);
}

TEST_F(attach, a_dead_peer_is_refused) {
  peer.end();
  EXPECT_FALSE(can_attach(peer.identity));
  EXPECT_EQ(write_to_process(peer.identity, attached_address, message), attach_result::refused);
}

TEST_F(attach, a_new_process_with_a_dead_peers_number_is_never_touched) {
  peer.end();
  const offering_child heir;
  process_identity stale = peer.identity;
  stale.pid = heir.identity.pid;
  expect_untouched(stale, heir);
}

TEST_F(attach, nor_is_a_child_that_the_peer_forked) {
  const attach_offer own;
  const offering_child heir;
  process_identity stale = own.identity();
  stale.pid = heir.identity.pid;
  expect_untouched(stale, heir);
}

TEST(ancestors, ranks_behind_wrappers_of_their_own_share_the_launcher) {
  EXPECT_EQ(common_ancestor(std::array{lineage{21, 7, 3}, lineage{22, 7, 3}, lineage{7, 3}}), 7);
  EXPECT_EQ(common_ancestor(std::array{lineage{21, 7}, lineage{22, 8}}), 0);
}

TEST(ancestors, a_childs_are_this_process_and_its_own) {
  lineage expected = own_lineage();
  std::shift_right(expected.begin(), expected.end(), 1);
  expected[0] = ::getpid();
  EXPECT_EXIT(::_exit(own_lineage() == expected ? 0 : 1), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace onward::detail::shm
