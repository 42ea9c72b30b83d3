#include "one_sided/part_locks.hpp"

#include <thread>

#include <gtest/gtest.h>

namespace onward::detail {
namespace {

TEST(part_locks, after_a_death_every_way_to_take_the_mutex_fails_and_none_blocks) {
  part_locks locks{};
  locks.initialise();
  EXPECT_TRUE(update_lock(locks, std::try_to_lock));
  std::thread([&locks] { ::pthread_mutex_lock(&locks.updating); }).join();
  for (int turn = 0; turn != 2; ++turn) {
    EXPECT_FALSE(update_lock(locks, std::try_to_lock));
    EXPECT_FALSE(update_lock(locks, std::try_to_lock));
    EXPECT_THROW(update_lock(locks).require(), error);
  }
}

}  // namespace
}  // namespace onward::detail
