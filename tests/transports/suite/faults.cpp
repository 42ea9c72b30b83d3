// Buffers that the kernel cannot reach. Every transport must treat them as a plain copy would: the
// fault happens in the rank that owns the page, and its handler may lift the protection.

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "suite.hpp"

namespace suite {
namespace {

const auto page_size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));

/// Pages that stay mapped until the rank ends.
std::span<std::byte> fresh_pages(std::size_t size) {
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED);
  return {static_cast<std::byte*>(pages), size};
}

/// Protects the pages from the one that holds byte `first` on.
void protect_from(std::span<std::byte> pages, std::size_t first, int protection) {
  const std::span<std::byte> rest = pages.subspan(first / page_size * page_size);
  CHECK(::mprotect(rest.data(), rest.size(), protection) == 0);
}

void on_fault(void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  CHECK(::sigaction(SIGSEGV, &action, nullptr) == 0);
}

/// As under a checkpointer or a garbage collector. Each rank has two peers at once, so that their
/// sockets share a batch.
void pages_open_on_first_touch(rank_context& me) {
  on_fault([](int /*signal*/, siginfo_t* fault, void* /*context*/) {
    const auto address = reinterpret_cast<std::uintptr_t>(fault->si_addr);
    ::mprotect(reinterpret_cast<void*>(address / page_size * page_size), page_size,
               PROT_READ | PROT_WRITE);
  });
  struct protections {
    int source;
    int destination;
  };
  constexpr int open = PROT_READ | PROT_WRITE;
  for (const std::size_t size : {std::size_t{8}, 3 * kib, 40 * kib, 2 * mib + 100 * kib}) {
    for (const protections closed : {protections{PROT_NONE, open}, {open, PROT_READ}}) {
      for (const std::size_t first : {std::size_t{0}, size - 1}) {
        std::deque<onward::receive_operation> receives;
        std::deque<onward::send_operation> sends;
        std::vector<std::span<std::byte>> arrived;
        for (int step = 1; step != me.size; ++step) {
          const std::span<std::byte> in = arrived.emplace_back(fresh_pages(size));
          const std::span<std::byte> out = fresh_pages(size);
          fill(out, size + step);
          protect_from(in, first, closed.destination);
          protect_from(out, first, closed.source);
          const int from = (me.rank + me.size - step) % me.size;
          start(receives, me.world.receive(onward::mutable_buffer{in.data(), size}, from));
          start(sends,
                me.world.send(onward::const_buffer{out.data(), size}, (me.rank + step) % me.size));
        }
        complete_all(receives);
        complete_all(sends);
        for (int step = 1; step != me.size; ++step) {
          CHECK(holds_pattern(arrived[step - 1], size + step));
        }
      }
    }
  }
}

/// Rank 0 sends to rank 1, and the last page of `owner`'s buffer is closed for good.
void bad_page(rank_context& me, int owner) {
  static std::string last_words;
  last_words = "a fault in rank " + std::to_string(me.rank) + " itself\n";
  on_fault([](int /*signal*/, siginfo_t* /*fault*/, void* /*context*/) {
    ::_exit(::write(STDERR_FILENO, last_words.data(), last_words.size()) > 0 ? 1 : 2);
  });
  const std::span<std::byte> data = fresh_pages(mib);
  if (me.rank == owner) protect_from(data, mib - 1, PROT_NONE);
  if (me.rank == 0) {
    me.send({data.data(), data.size()}, 1);
  } else {
    me.receive({data.data(), data.size()}, 0);
  }
}

constexpr std::string_view by_attach = "ONWARD_SHM_ATTACH=always";

constexpr test_case fault_table[] = {
    {"pages_open_on_first_touch", 3, pages_open_on_first_touch, by_attach},
    {"bad_send_buffer", 2, [](rank_context& me) { bad_page(me, 0); }, by_attach,
     "a fault in rank 0 itself"},
    {"bad_receive_buffer", 2, [](rank_context& me) { bad_page(me, 1); }, by_attach,
     "a fault in rank 1 itself"},
};

}  // namespace

std::span<const test_case> fault_cases() { return fault_table; }

}  // namespace suite
