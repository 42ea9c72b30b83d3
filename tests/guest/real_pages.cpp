// What only a real driver can show: that pinned pages, the pin limit and empty writes behave as
// the fake device says. A job of two ranks, which run the cases named on the command line.

#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include <onward/job.hpp>

namespace {

using words = std::span<std::uint64_t>;
constexpr std::size_t size = std::size_t{512} << 10;
constexpr std::size_t length = size / sizeof(std::uint64_t);

void fill(words data, std::uint64_t seed) { std::iota(data.begin(), data.end(), seed << 32); }

bool holds(words data, std::uint64_t seed) {
  return std::ranges::all_of(
      data, [next = seed << 32](std::uint64_t word) mutable { return word == next++; });
}

void require(onward::job& job, bool kept, const std::string& what) {
  if (!kept) job.abort(1, what);
}

template <class Operation>
void complete(Operation&& operation) {
  operation.wait();
  if (operation.failed()) throw operation.error();
}

/// Each rank holds 64 sends before it posts a receive.
void exchange(onward::job& job) {
  constexpr int count = 64;
  const onward::communicator& world = job.world();
  const int other = 1 - world.rank();
  std::vector<std::uint64_t> memory(2 * count * length);
  const auto buffer = [&](int index) { return words(memory).subspan(index * length, length); };
  std::deque<onward::send_operation> sends;
  std::deque<onward::receive_operation> receives;
  for (int i = 0; i < count; ++i) {
    fill(buffer(i), world.rank() * count + i);
    sends.emplace_back(world.send({buffer(i).data(), size}, other)).start();
  }
  for (int i = 0; i < count; ++i) {
    receives.emplace_back(world.receive({buffer(count + i).data(), size}, other)).start();
  }
  for (int i = 0; i < count; ++i) {
    complete(sends[i]);
    complete(receives[i]);
    require(job, holds(buffer(count + i), other * count + i), "the wrong bytes arrived");
  }
}

std::uint64_t* map_at(void* address) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (address != nullptr ? MAP_FIXED : 0);
  return reinterpret_cast<std::uint64_t*>(
      ::syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE, flags, -1, 0));
}

/// Sends new bytes from rank 0's buffer to rank 1's.
void carry(onward::job& job, std::uint64_t* buffer, const std::string& after,
           bool read_only = false) {
  static std::uint64_t round = 0;
  ++round;
  if (job.world().rank() == 0) {
    fill({buffer, length}, round);
    if (read_only) ::mprotect(buffer, size, PROT_READ);
    complete(job.world().send({buffer, size}, 1));
  } else {
    complete(job.world().receive({buffer, size}, 0));
    require(job, holds({buffer, length}, round), "stale bytes after " + after);
  }
}

/// Both ranks give their buffer new pages behind the C library's back.
void remap(onward::job& job) {
  std::uint64_t* const buffer = map_at(nullptr);
  carry(job, buffer, "nothing");
  ::syscall(SYS_munmap, buffer, size);
  carry(job, map_at(buffer), "munmap");
  carry(job, map_at(buffer), "MAP_FIXED");
  require(job,
          ::syscall(SYS_mremap, buffer, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                    map_at(nullptr)) != -1,
          "mremap failed");
  carry(job, map_at(buffer), "mremap");
  ::syscall(SYS_madvise, buffer, size, MADV_DONTNEED);
  carry(job, buffer, "MADV_DONTNEED");
  carry(job, map_at(buffer), "mprotect", true);

  ::mallopt(M_MMAP_THRESHOLD, 8 * size);
  for (int i = 0; i < 3; ++i, ::malloc_trim(0)) {
    carry(job, std::vector<std::uint64_t>(length).data(), "malloc_trim");
  }
}

/// Long enough for the transport to check, by an empty write, that the peer is still there.
void idle(onward::job& job) {
  std::vector<std::uint64_t> buffer(length);
  carry(job, buffer.data(), "nothing");
  for (int i = 0; i < 60; ++i, ::usleep(100'000)) job.poll();
  carry(job, buffer.data(), "a pause");
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(onward::job&)> cases{
      {"exchange", exchange}, {"remap", remap}, {"idle", idle}};
  onward::job job;
  require(job, job.world().size() == 2 && argc > 1, "usage: mpiexec -n 2 real_pages CASE...");
  for (const std::string name : std::span(argv + 1, argc - 1)) {
    require(job, cases.contains(name), "the cases are exchange, remap and idle");
    cases.at(name)(job);
    if (job.world().rank() == 0) std::printf("ok     %s\n", name.c_str());
  }
}
