// Prints what one message costs, on the fake device. With no adapter to time, this counts instead.
// Instructions are counted by single-stepping (on x86-64), leaving out the device's own.

#include <dlfcn.h>
#include <link.h>
#include <ucontext.h>

#include <csignal>
#include <cstdio>
#include <span>

#include "rig.hpp"

namespace onward::verbs_test {
namespace {

/// The budgets of instructions are those of GCC 12 on x86-64, whose counts the manual gives.
constexpr std::size_t allowed(std::size_t budget) {
#ifndef NDEBUG
  return 20 * budget;
#elif __GNUC__ == 12 && defined(__x86_64__)
  return budget;
#else
  return budget + budget / 4;
#endif
}

struct effort {
  std::size_t instructions = 0;
  std::size_t system_calls = 0;
};

effort stepped;

#ifdef __x86_64__
constexpr greg_t trap_flag = 0x100;
volatile bool stepping = false;
greg_t device_frame = 0;  // The stack pointer on entry to the device, while inside it.

bool in_device(greg_t address) {
  // It starts as one of the device's functions, and grows to the segment that holds them all.
  struct range {
    Elf64_Addr start;
    Elf64_Xword size = 0;
  };
  static const range code = [] {
    range found{reinterpret_cast<Elf64_Addr>(::dlsym(RTLD_DEFAULT, "ibv_create_qp"))};
    const auto widen = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
      range& wanted = *static_cast<range*>(data);
      for (const Elf64_Phdr& part : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
        const range each{library->dlpi_addr + part.p_vaddr, part.p_memsz};
        if (part.p_type == PT_LOAD && wanted.start - each.start < each.size) wanted = each;
      }
      return 0;
    };
    ::dl_iterate_phdr(widen, &found);
    return found;
  }();
  return address - code.start < code.size;
}

void on_step(int /*signal*/, siginfo_t* /*info*/, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  registers[REG_EFL] = stepping ? registers[REG_EFL] | trap_flag : registers[REG_EFL] & ~trap_flag;
  if (registers[REG_RSP] > device_frame) device_frame = 0;
  if (device_frame == 0 && in_device(registers[REG_RIP])) device_frame = registers[REG_RSP];
  if (device_frame != 0) return;
  const auto* code = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
  ++stepped.instructions;
  stepped.system_calls += code[0] == 0x0f && code[1] == 0x05 ? 1 : 0;
}

template <class Work>
effort step_through(Work work) {
  struct sigaction handler {};
  handler.sa_sigaction = on_step;
  handler.sa_flags = SA_SIGINFO;
  ::sigaction(SIGTRAP, &handler, nullptr);
  stepping = true;
  std::raise(SIGTRAP);
  stepped = {};
  std::atomic_signal_fence(std::memory_order_seq_cst);
  work();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const effort spent = stepped;
  stepping = false;
  return spent;
}
#else
template <class Work>
effort step_through(Work work) {
  work();
  return stepped;
}
#endif

struct cost {
  std::size_t work_requests = 0;
  std::size_t doorbells = 0;
  std::size_t registrations = 0;
  std::size_t bytes_copied = 0;
  std::array<effort, 2> ranks;
};

/// From posting both operations to their completion. Polls that find nothing are left out.
cost measure(rig& test, std::span<std::byte> source, std::span<std::byte> target, int tag) {
  cost total;
  const auto tally = [&](std::size_t sign) {
    for (const int rank : {0, 1}) {
      total.work_requests += sign * test.counted(rank).work_requests;
      total.doorbells += sign * test.counted(rank).doorbells;
      total.registrations += sign * test.counted(rank).registrations;
      total.bytes_copied += sign * test.counted(rank).bytes_sent;
    }
  };
  const std::size_t of_stepping = step_through([] {}).instructions;
  const auto charge = [&](int rank, effort spent) {
    total.ranks[rank].instructions += spent.instructions - of_stepping;
    total.ranks[rank].system_calls += spent.system_calls;
  };
  tally(SIZE_MAX);
  auto receive = test.job().world(1).receive({target.data(), target.size()}, 0, tag);
  auto send = test.job().world(0).send({source.data(), source.size()}, 1);
  charge(1, step_through([&] { receive.start(); }));
  charge(0, step_through([&] { send.start(); }));
  for (bool moved = true; moved;) {
    moved = false;
    for (const int rank : {0, 1}) {
      fake::device& device = test.fabric.device(rank);
      while (device.transmit(0) || device.complete(0)) moved = true;
      bool worked = false;
      detail::engine& engine = test.job().engine(rank);
      const effort spent = step_through([&] { worked = engine.progress(); });
      if (worked) charge(rank, spent);
      moved |= worked;
    }
  }
  tally(1);
  EXPECT_TRUE(send.done() && receive.done());
  return total;
}

/// The cost of a message that finds its connection busy, and of the same again.
std::array<cost, 2> report(const char* name, std::size_t size, int tag = 0) {
  rig test(2, host{});
  test.fabric.ranks_sleep = false;
  std::vector<std::byte> source(size);
  std::vector<std::byte> target(size);
  test.fabric.traffic_takes_time = false;
  for (int i = 0; i < 600; ++i) {  // Both windows grow to the full.
    test.receive(i % 2, 1 - i % 2, 8);
    test.send(1 - i % 2, i % 2, 8);
  }
  EXPECT_TRUE(test.finish());
  EXPECT_TRUE(test.transfer(0, 1, size));
  EXPECT_TRUE(test.transfer(1, 0, 8));
  const std::array<cost, 2> costs{measure(test, source, target, tag),
                                  measure(test, source, target, tag)};
  for (const cost& each : costs) {
    std::printf(
        "%s, %s: %zu work requests, %zu doorbells, %zu registrations, %zu bytes copied; "
        "sender %zu instructions, %zu system calls; receiver %zu, %zu\n",
        name, &each == costs.data() ? "new buffers" : "same buffers", each.work_requests,
        each.doorbells, each.registrations, each.bytes_copied, each.ranks[0].instructions,
        each.ranks[0].system_calls, each.ranks[1].instructions, each.ranks[1].system_calls);
  }
  return costs;
}

TEST(a_small_message, is_one_work_request_one_doorbell_and_no_system_call) {
  for (const cost& each : report("8 bytes", 8)) {
    EXPECT_EQ(each.work_requests, 1U);
    EXPECT_EQ(each.doorbells, 1U);
    EXPECT_EQ(each.registrations, 0U);
    EXPECT_LE(each.bytes_copied, 32U) << "it would not fit a completion entry";
    EXPECT_LE(each.ranks[0].instructions, allowed(250));
    EXPECT_LE(each.ranks[1].instructions, allowed(450));
    EXPECT_EQ(each.ranks[0].system_calls + each.ranks[1].system_calls, 0U);
  }
}

TEST(a_small_message, costs_little_more_for_a_receive_with_a_wildcard) {
  for (const cost& each : report("8 bytes, any tag", 8, any_tag)) {
    EXPECT_EQ(each.ranks[1].system_calls, 0U);
    EXPECT_LE(each.ranks[1].instructions, allowed(500));
  }
}

TEST(a_large_message, is_not_copied) {
  for (const cost& each : report("1 MiB", mib)) {
    EXPECT_EQ(each.work_requests, 3U);
    EXPECT_LT(each.bytes_copied, 256U);
  }
}

}  // namespace
}  // namespace onward::verbs_test
