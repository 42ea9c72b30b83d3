#include "diagnosis/watchdog.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "diagnosis/capture.hpp"
#include "diagnosis/engine_visit.hpp"
#include "diagnosis/process_threads.hpp"
#include "diagnosis/report.hpp"
#include "observe/settings.hpp"
#include "process/launcher.hpp"
#include "support/notes.hpp"

namespace onward::detail::diagnosis {
namespace {

deadlock_policy policy_from_settings() {
  const std::string choice = setting_text("ONWARD_DEADLOCK");
  if (choice == "abort") return deadlock_policy::abort;
  return choice == "report" ? deadlock_policy::report : deadlock_policy::ignore;
}

std::string where_to_attach(const survey& still, const std::vector<int>& stuck) {
  constexpr std::size_t most = 4;
  std::string text = "\n  The job is left running for a debugger:\n";
  for (const int rank : std::span(stuck).first(std::min(most, stuck.size()))) {
    const snapshot& process = still.at(rank);
    text += "    rank " + std::to_string(rank) + " is process " + std::to_string(process.pid) +
            " on " + process.host + '\n';
  }
  return text + (stuck.size() > most ? "    `onward status` lists the others\n" : "");
}

std::chrono::milliseconds time_from_settings(std::string_view name, std::uint64_t least) {
  constexpr std::uint64_t most = 86'400'000;
  return std::chrono::milliseconds(std::clamp(*setting_number(name), least, most));
}

std::chrono::milliseconds patience_from_settings() {
  return time_from_settings("ONWARD_PATIENCE_MS", 10);
}

/// A proof has time to come first.
std::chrono::milliseconds suspicion_limit() {
  return std::max(time_from_settings("ONWARD_SUSPICION_MS", 200), 3 * patience_from_settings());
}

/// A sleeper notes its stack after a few milliseconds, for which it needs no lock.
call_stack stack_of(const blocked_wait& wait) {
  for (int tries = 0; tries != 50; ++tries) {
    if (const call_stack* stack = wait.stack.load(std::memory_order_acquire)) return *stack;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return {};
}

}  // namespace

watchdog::watchdog(control::control_plane& plane, communicator_table& table, waiter& blocker,
                   launcher& link, bool concurrent_threads)
    : table_(table),
      engine_(table.owner()),
      waiter_(blocker),
      launcher_(link),
      policy_(policy_from_settings()),
      concurrent_threads_(concurrent_threads),
      first_thread_(::gettid()),
      silenced_(policy_ == deadlock_policy::ignore),
      meter_(engine_),
      signals_(plane),
      suspicion_(plane, table, meter_, suspicion_limit(), silenced_),
      search_(plane, *this, policy_, patience_from_settings()) {}

std::vector<const blocked_wait*> watchdog::sleeping_waits() const {
  std::vector<const blocked_wait*> waits;
  for (const blocked_wait& wait : waiter_.blocked()) {
    if (wait.asleep) waits.push_back(&wait);
  }
  return waits;
}

/// At least one if they cannot be counted.
int watchdog::free_threads(std::size_t sleeping) const {
  // Once a rank is leaving the job, none of its threads may start anything.
  if (!concurrent_threads_ || waiter_.blocked().front().kind == wait_kind::finish) return 0;
  const std::size_t threads = count_application_threads().value_or(sleeping + 1);
  return threads >= sleeping ? static_cast<int>(threads - sleeping) : 1;
}

watchdog::clock::duration watchdog::time_away() {
  const std::uint64_t visits = engine_.lock().visits();
  const clock::time_point now = clock::now();
  if (std::exchange(visits_seen_, visits) != visits) visits_changed_ = now;
  return now - visits_changed_;
}

std::optional<std::uint64_t> watchdog::activity_if_blocked() {
  time_away();
  if (halted_ || !waiter_.has_sleepers()) return std::nullopt;
  const engine_visit visit(engine_.lock(), engine_visit::hasty);
  const std::size_t sleeping = visit ? sleeping_waits().size() : 0;
  if (sleeping == 0 || free_threads(sleeping) != 0) return std::nullopt;
  return activity_of(table_);
}

snapshot watchdog::observe(control::detail_level wanted) {
  const bool with_frames = wanted != control::detail_level::none;
  snapshot own;
  // Naming the frames may take seconds, so that is left until the engine is free again.
  std::vector<std::pair<call_stack, std::vector<source_frame>>> stacks;
  if (const engine_visit visit(engine_.lock(), engine_visit::patient); visit) {
    const std::vector<const blocked_wait*> waits = sleeping_waits();
    const int free = waits.empty() ? 0 : free_threads(waits.size());
    own = take_snapshot(table_, waits, free != 0, clock::now());
    own.free_threads = free;
    for (const blocked_wait* wait : with_frames ? waits : decltype(waits)()) {
      const call_stack stack = stack_of(*wait);
      stacks.emplace_back(stack, stack.interpreted_frames());
    }
  } else {
    own.rank = table_.peers().job().rank;
    own.host = host_name();
  }
  own.pid = ::getpid();
  own.milliseconds_away = time_away() / std::chrono::milliseconds(1);

  for (std::size_t i = 0; i != stacks.size(); ++i) {
    own.threads[i].frames = stacks[i].first.program_frames(stacks[i].second);
  }
  const bool may_poll = own.threads.empty() || own.free_threads != 0;
  if (auto place = may_poll ? meter_.polling_place(with_frames) : std::nullopt) {
    own.polls = true;
    own.frames = std::move(*place);
  } else if (own.threads.empty() && wanted == control::detail_level::interrupting) {
    own.frames = interrupt_for_frames(first_thread_);
  }
  return own;
}

void watchdog::on_deadlock(const survey& still, const std::vector<int>& stuck) {
  std::string text = deadlock_report(still, stuck, table_.peers().job().size);
  if (policy_ == deadlock_policy::abort) {
    launcher_.abort(deadlock_status,
                    text + "\n  Ending the job. ONWARD_DEADLOCK=report keeps it for a debugger.");
  }
  silenced_ = true;
  text += where_to_attach(still, stuck);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void watchdog::halt() {
  engine_visit visit(engine_.lock(), engine_visit::patient);
  visit.keep();
  silenced_ = true;
  halted_ = static_cast<bool>(visit);
}

void watchdog::on_stall(const snapshot& own) {
  for (const std::string& line : stall_notes(own)) {
    if (notes_left_ == 0) return;
    --notes_left_;
    note(line);
  }
}

}  // namespace onward::detail::diagnosis
