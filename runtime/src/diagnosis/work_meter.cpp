#include "diagnosis/work_meter.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "diagnosis/process_threads.hpp"
#include "engine/engine.hpp"
#include "engine/waiter.hpp"

namespace onward::detail::diagnosis {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// What a loop may spend around each poll, in polls and in time, and on each sleep between two.
constexpr int polls_of_slack = 8;
constexpr nanoseconds time_of_slack = 1us;
constexpr nanoseconds cost_of_a_sleep = 200us;
/// The longest that a wait stays awake, and a little more.
constexpr nanoseconds cost_of_a_wake = 25ms;
/// Threads that only wake to look at something stay below one part in this many of a core.
constexpr int idle_share = 50;
/// A log that only says that the program is alive stays below this.
constexpr std::uint64_t idle_bytes_per_millisecond = 256;
/// For how many rounds a thread that has stopped polling is remembered.
constexpr std::uint64_t rounds_remembered = 3;

nanoseconds time_one_poll(engine& owner) {
  nanoseconds least = nanoseconds::max();
  for (int i = 0; i != 3; ++i) {
    const auto start = std::chrono::steady_clock::now();
    owner.progress();
    least = std::min<nanoseconds>(least, std::chrono::steady_clock::now() - start);
  }
  return least;
}

/// This thread's vain polls since it last judged itself, and what it had used by then.
struct poll_count {
  std::uint64_t round = 1;  // The first is let pass, so a short job pays for no judgement.
  std::int64_t count = 0;
  std::int64_t sleeps = 0;
  nanoseconds user_time{};
};
[[gnu::tls_model("initial-exec")]] constinit thread_local poll_count own_polls;

bool did_more_than_poll(engine& owner) {
  rusage used{};
  ::getrusage(RUSAGE_THREAD, &used);
  const nanoseconds user_time =
      std::chrono::seconds(used.ru_utime.tv_sec) + std::chrono::microseconds(used.ru_utime.tv_usec);
  // The kernel shares out user and system time by ticks, of at most this length.
  constexpr nanoseconds tick = 10ms;
  if (user_time - own_polls.user_time < 2 * tick) return false;

  const poll_count last = std::exchange(own_polls, {own_polls.round, 0, used.ru_nvcsw, user_time});
  const std::int64_t sleeps = std::min<std::int64_t>(last.count, used.ru_nvcsw - last.sleeps);
  return user_time - last.user_time >
         last.count * (time_of_slack + polls_of_slack * time_one_poll(owner)) +
             sleeps * cost_of_a_sleep + tick;
}

}  // namespace

work_meter::work_meter(engine& owner) : engine_(owner) {
  engine_.blocker()->on_vain_poll = [this] { on_vain_poll(); };
}

work_meter::~work_meter() { engine_.blocker()->on_vain_poll = nullptr; }

void work_meter::on_vain_poll() {
  ++own_polls.count;
  const std::uint64_t round = round_.load(std::memory_order_relaxed);
  if (std::exchange(own_polls.round, round) != round) answer_round();
}

void work_meter::answer_round() {
  const bool worked = did_more_than_poll(engine_);
  call_stack stack;
  stack.capture();
  std::vector<source_frame> interpreted = stack.interpreted_frames();
  clockid_t clock{};
  ::pthread_getcpuclockid(::pthread_self(), &clock);

  const std::lock_guard hold(mutex_);
  const auto [entry, fresh] = pollers_.try_emplace(clock);
  entry->second = {round_.load(), worked, fresh ? read_clock(clock) : entry->second.time_seen,
                   stack, std::move(interpreted)};
}

/// Ends a round, and returns what the threads that polled in it have spent.
nanoseconds work_meter::time_of_pollers(bool& worked) {
  const std::lock_guard hold(mutex_);
  const std::uint64_t round = round_++;
  std::erase_if(pollers_,
                [&](const auto& entry) { return entry.second.round + rounds_remembered < round; });
  nanoseconds spent{};
  for (auto& [clock, thread] : pollers_) {
    const nanoseconds now = std::max(read_clock(clock), thread.time_seen);
    if (thread.round == round) spent += now - thread.time_seen;
    worked |= thread.round == round && thread.worked;
    thread.time_seen = now;
  }
  return spent;
}

bool work_meter::has_worked(std::chrono::milliseconds period, std::uint64_t wakes) {
  const auto growth = [](auto& seen, auto now) { return now - std::exchange(seen, now); };
  const nanoseconds idle = nanoseconds(period) / idle_share;
  bool worked = false;
  const nanoseconds polling = time_of_pollers(worked);
  worked |= growth(time_seen_, application_time()) - polling >
            idle + static_cast<std::int64_t>(wakes) * cost_of_a_wake;
  worked |= growth(storage_seen_, storage_traffic()) > idle_bytes_per_millisecond * period.count();
  return worked || growth(children_seen_, time_of_children()) > idle;
}

std::optional<std::vector<source_frame>> work_meter::polling_place(bool with_frames) {
  std::unique_lock hold(mutex_);
  const auto found =
      std::ranges::find_if(pollers_, [](const auto& entry) { return !entry.second.worked; });
  if (found == pollers_.end()) return std::nullopt;
  const poller thread = found->second;
  hold.unlock();
  return with_frames ? thread.stack.program_frames(thread.interpreted)
                     : std::vector<source_frame>();
}

}  // namespace onward::detail::diagnosis
