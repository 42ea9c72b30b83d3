// Rank 0 waits for a late rank, and prints whether it yielded its core meanwhile.

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

#include <onward/collectives.hpp>
#include <onward/job.hpp>

namespace {
std::atomic<int> yields;
}

extern "C" int sched_yield() noexcept {
  ++yields;
  return static_cast<int>(::syscall(SYS_sched_yield));
}

int main() {
  const onward::job job;
  const onward::communicator& world = job.world();
  for (int turn = 0; turn != 20; ++turn) {
    if (world.rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    onward::blocking::barrier(world);
  }
  if (world.rank() == 0) std::puts(yields != 0 ? "yields" : "sleeps");
}
