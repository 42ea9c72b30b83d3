#pragma once

// Every rank runs every test, in the same order. A test's body is a task.

#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <vector>

#include <onward/onward.hpp>

using namespace std::chrono_literals;

/// A communicator of the test's own, and this rank's neighbours in a ring.
struct ring {
  onward::communicator comm;
  int rank;
  int next;
  int previous;
};

onward::job& this_job();
ring new_ring();

#define TASK_TEST(suite, name)                                   \
  static onward::task<> suite##_##name(ring r);                  \
  TEST(suite, name) { onward::run(suite##_##name(new_ring())); } \
  static onward::task<> suite##_##name([[maybe_unused]] ring r)

/// Larger than any transport sends eagerly.
inline constexpr std::size_t large = 1U << 20U;
