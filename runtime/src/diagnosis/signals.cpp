#include "diagnosis/signals.hpp"

#include <execinfo.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <utility>

#include <fmt/format.h>

#include "control/calls.hpp"
#include "diagnosis/process_threads.hpp"
#include "observe/call_stack.hpp"
#include "support/notes.hpp"

namespace onward::detail::diagnosis {
namespace {

using signal_handler = void (*)(int, siginfo_t*, void*);

constexpr std::array crash_signals = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
constexpr std::array ending_signals = {SIGTERM, SIGINT, SIGHUP};

/// What handlers share with the control plane's thread.
struct {
  pid_t process = 0;
  std::atomic<int> bell = -1;
  std::atomic<pid_t> reader = 0;

  std::atomic<int> ending = 0;
  std::atomic_flag crashing;
  /// Set by the thread that has claimed `crashing`, once the next two are.
  std::atomic<int> crash = 0;
  call_stack stack;
  siginfo_t cause{};
  std::atomic<bool> printed = false;
  std::atomic<bool> handled = false;
} relay;

struct {
  std::atomic<bool> park = false;
  std::atomic<bool> taken = false;
  std::atomic<bool> read = true;
  call_stack stack;
} probe;

/// So that a stack that has overflowed can still be shown.
alignas(16) std::array<std::byte, 65536> spare_stack;

bool is_handled_by(int number, signal_handler handler) {
  struct sigaction present {};
  return ::sigaction(number, nullptr, &present) == 0 && present.sa_sigaction == handler;
}

void catch_if_default(int number, signal_handler handler) {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  if (is_handled_by(number, nullptr)) ::sigaction(number, &action, nullptr);
}

bool await_flag(const std::atomic<bool>& flag, int milliseconds_left) noexcept {
  for (; milliseconds_left != 0 && !flag; --milliseconds_left) ::poll(nullptr, 0, 1);
  return flag;
}

void die_by(int number) noexcept {
  ::signal(number, SIG_DFL);
  ::kill(::getpid(), number);
}

void write_error(std::string_view text) noexcept {
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
}

/// After a call through a bad pointer no table describes the frame, but the caller tops the stack.
void capture_crash([[maybe_unused]] const siginfo_t& cause,
                   [[maybe_unused]] void* context) noexcept {
#ifdef __x86_64__
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (cause.si_signo == SIGSEGV && cause.si_code > 0 &&
      registers[REG_RIP] == reinterpret_cast<greg_t>(cause.si_addr)) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is a register.
    const greg_t caller = *reinterpret_cast<const greg_t*>(registers[REG_RSP]);
    const greg_t target = std::exchange(registers[REG_RIP], caller - 1);
    registers[REG_RSP] += sizeof caller;
    relay.stack.capture();
    registers[REG_RSP] -= sizeof caller;
    registers[REG_RIP] = target;
    return;
  }
#endif
  relay.stack.capture();
}

void on_crash(int number, siginfo_t* cause, void* context) {
  const int saved = errno;
  // A later handler of the program's may pass a crash on, with any arguments, to have it end.
  const bool passed_on = !is_handled_by(number, on_crash);
  if (!passed_on && ::getpid() == relay.process) {
    const bool first = !relay.crashing.test_and_set();
    if (first) {
      capture_crash(*cause, context);
      relay.cause = *cause;
      relay.crash = number;
      ::eventfd_write(relay.bell, 1);
    }
    if (::gettid() != relay.reader) await_flag(relay.handled, 10'000);
    if (first && !relay.printed) {
      write_error("onward: a crash, at these addresses:\n");
      const auto addresses = relay.stack.addresses();
      ::backtrace_symbols_fd(addresses.data(), static_cast<int>(addresses.size()), STDERR_FILENO);
    }
  }
  ::signal(number, SIG_DFL);
  // A fault happens again on return, and so leaves a true core.
  if (passed_on || cause->si_code <= 0) ::raise(number);
  errno = saved;
}

void on_ending(int number, siginfo_t* /*cause*/, void* /*context*/) {
  // A later handler of the program's calls this one only for the sake of whoever came before it.
  if (!is_handled_by(number, on_ending)) return;
  const int saved = errno;
  // A child made by fork has no control plane, and a second signal wants no delay.
  if (::getpid() != relay.process || relay.ending.exchange(number) != 0) {
    die_by(number);
  } else {
    ::eventfd_write(relay.bell, 1);
  }
  errno = saved;
}

void on_probe(int /*number*/, siginfo_t* cause, void* /*context*/) {
  if (cause->si_code != SI_TKILL || probe.read) return;
  const int saved = errno;
  probe.stack.capture();
  probe.taken = true;
  await_flag(probe.read, 1000);
  if (probe.park) ::poll(nullptr, 0, 2000);
  errno = saved;
}

std::string describe_crash(int number) {
  std::string text = ::strsignal(number);
  if ((number == SIGSEGV || number == SIGBUS) && relay.cause.si_code > 0) {
    text += fmt::format(" at address {}", relay.cause.si_addr);
  }
  return text;
}

}  // namespace

class signal_reporter::state {
 public:
  explicit state(control::calls& plane) : calls_(plane), bell_(plane.context()) {
    unique_fd bell(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!bell) throw_system_failure("cannot make an eventfd");
    bell_.assign(bell.get());
    relay.bell = bell.release();
    relay.process = ::getpid();
    relay.stack.capture();  // Its first use looks symbols up, which a handler must not.

    stack_t present{};
    if (::sigaltstack(nullptr, &present) == 0 && (present.ss_flags & SS_DISABLE) != 0) {
      const stack_t spare{spare_stack.data(), 0, spare_stack.size()};
      ::sigaltstack(&spare, nullptr);
    }
    for (const int number : crash_signals) catch_if_default(number, on_crash);
    for (const int number : ending_signals) {
      if (calls_.before_the_end) catch_if_default(number, on_ending);
    }
    calls_.spawn(listen());
  }
  state(const state&) = delete;
  state& operator=(const state&) = delete;

  ~state() {
    for (int number = 1; number != NSIG; ++number) {
      for (const signal_handler own : {on_crash, on_ending, on_probe}) {
        if (is_handled_by(number, own)) ::signal(number, SIG_DFL);
      }
    }
    relay.bell = -1;
    relay.process = 0;
    stack_t present{};
    if (::sigaltstack(nullptr, &present) == 0 && present.ss_sp == spare_stack.data()) {
      present.ss_flags = SS_DISABLE;
      ::sigaltstack(&present, nullptr);
    }
    if (relay.ending != 0) die_by(relay.ending);
  }

 private:
  asio::awaitable<void> listen() {
    relay.reader = ::gettid();
    while (relay.crash == 0 && relay.ending == 0) {
      co_await bell_.async_wait(bell_.wait_read, asio::use_awaitable);
    }
    const int crash = relay.crash;
    const int number = crash != 0 ? crash : relay.ending.load();
    if (crash != 0) print_backtrace(crash);
    const auto let_go = [crash, number] {
      relay.handled = true;
      if (crash == 0) die_by(number);
    };
    if (calls_.before_the_end) {
      calls_.spawn(
          calls_.before_the_end(fmt::format("rank {} got the signal {} ({})", calls_.job().rank,
                                            number, ::strsignal(number))),
          let_go);
      co_await calls_.pause(std::chrono::seconds(5));
    }
    let_go();
  }

  void print_backtrace(int number) const {
    constexpr std::size_t most = 32;
    const auto frames = relay.stack.all_frames(relay.stack.interpreted_frames());
    write_error(fmt::format("onward: rank {} on {}: {}\n{}", calls_.job().rank, host_name(),
                            describe_crash(number), list_frames(frames, 4, most)));
    relay.printed = true;
  }

  control::calls& calls_;
  asio::posix::stream_descriptor bell_;
};

signal_reporter::signal_reporter(control::control_plane& plane)
    : plane_(plane), state_(std::make_unique<state>(plane.work())) {}

signal_reporter::~signal_reporter() { plane_.stop(); }

std::vector<source_frame> interrupt_for_frames(pid_t thread) {
  catch_if_default(SIGURG, on_probe);
  if (!is_handled_by(SIGURG, on_probe)) return {};
  probe.park = state_of_thread(thread) == 'S';
  probe.taken = false;
  probe.read = false;
  const bool taken = ::tgkill(::getpid(), thread, SIGURG) == 0 && await_flag(probe.taken, 1000);
  const call_stack stack = taken ? probe.stack : call_stack();
  const std::vector<source_frame> interpreted = stack.interpreted_frames();
  probe.read = true;
  return stack.program_frames(interpreted);
}

}  // namespace onward::detail::diagnosis
