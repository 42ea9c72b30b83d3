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

}  // namespace

work_meter::work_meter(engine& owner) : engine_(owner) {
  engine_.blocker()->on_vain_poll = [this] { on_vain_poll(); };
}

work_meter::~work_meter() { engine_.blocker()->on_vain_poll = nullptr; }

void work_meter::on_vain_poll() {
  // The first round is let pass, so a short job pays for none of this.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local struct {
    std::uint64_t round = 1;
    std::uint64_t polls = 0;
  } own;
  ++own.polls;
  const std::uint64_t round = round_.load(std::memory_order_relaxed);
  if (std::exchange(own.round, round) != round) answer_round(std::exchange(own.polls, 0));
}

void work_meter::answer_round(std::uint64_t polls) {
  static constinit thread_local rusage before{};
  rusage now{};
  ::getrusage(RUSAGE_THREAD, &now);
  const nanoseconds spent =
      std::chrono::seconds(now.ru_utime.tv_sec - before.ru_utime.tv_sec) +
      std::chrono::microseconds(now.ru_utime.tv_usec - before.ru_utime.tv_usec);
  const auto count = static_cast<std::int64_t>(polls);
  const std::int64_t sleeps = std::min<std::int64_t>(count, now.ru_nvcsw - before.ru_nvcsw);
  before = now;

  // The kernel shares out user and system time by ticks, of at most this length.
  constexpr nanoseconds tick = 10ms;
  const bool worked = spent > count * (time_of_slack + polls_of_slack * time_one_poll(engine_)) +
                                  sleeps * cost_of_a_sleep + tick;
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
  worked |= growth(storage_seen_, storage_traffic()) != 0;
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
