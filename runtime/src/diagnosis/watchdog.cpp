#include "diagnosis/watchdog.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <thread>

#include "diagnosis/capture.hpp"
#include "diagnosis/report.hpp"
#include "observe/settings.hpp"
#include "process/launcher.hpp"
#include "support/notes.hpp"

namespace onward::detail::diagnosis {
namespace {

constexpr int patient_attempts = 200;

/// Holds the engine, unless the application is too busy in it to let anybody in.
class engine_visit {
 public:
  engine_visit(ownership& lock, int attempts) : lock_(lock) {
    for (; attempts != 0; --attempts) {
      held_ = lock.try_visit();
      if (held_) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  engine_visit(const engine_visit&) = delete;
  engine_visit& operator=(const engine_visit&) = delete;
  ~engine_visit() {
    if (held_) lock_.end_visit();
  }

  explicit operator bool() const noexcept { return held_; }
  /// Never lets go. Returns whether it had the engine.
  bool keep() noexcept { return std::exchange(held_, false); }

 private:
  ownership& lock_;
  bool held_ = false;
};

/// How many threads are neither Onward's nor io_uring's; none if that cannot be told.
std::optional<std::size_t> count_application_threads() {
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(::opendir("/proc/self/task"), &::closedir);
  if (!tasks) return std::nullopt;
  std::size_t entries = 0;
  std::size_t application = 0;
  while (const dirent* task = ::readdir(tasks.get())) {
    ++entries;
    if (task->d_name[0] == '.') continue;
    const std::string path = std::string(task->d_name) + "/comm";
    const unique_fd file(::openat(::dirfd(tasks.get()), path.c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 32> text{};
    if (!file || ::read(file.get(), text.data(), text.size() - 1) <= 0) return std::nullopt;
    const std::string_view name = text.data();
    if (!name.starts_with("onward-") && !name.starts_with("iou-")) ++application;
  }
  // A listing can miss threads that come and go meanwhile, but the count of links is exact.
  struct stat folder {};
  if (::fstat(::dirfd(tasks.get()), &folder) != 0 || folder.st_nlink != entries) {
    return std::nullopt;
  }
  return application;
}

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

std::chrono::milliseconds patience_from_settings() {
  constexpr std::uint64_t least = 10;
  constexpr std::uint64_t most = 86'400'000;
  return std::chrono::milliseconds(std::clamp(*setting_number("ONWARD_PATIENCE_MS"), least, most));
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
      search_(plane, *this, policy_, patience_from_settings()) {}

std::vector<const blocked_wait*> watchdog::sleeping_waits() const {
  std::vector<const blocked_wait*> waits;
  for (const blocked_wait& wait : waiter_.blocked()) {
    if (wait.asleep) waits.push_back(&wait);
  }
  return waits;
}

bool watchdog::has_free_thread(std::size_t sleeping) const {
  if (sleeping == 0) return true;
  // Once a rank is leaving the job, none of its threads may start anything.
  if (!concurrent_threads_ || waiter_.blocked().front().kind == wait_kind::finish) return false;
  return count_application_threads() != sleeping;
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
  const engine_visit visit(engine_.lock(), 3);
  if (!visit || has_free_thread(sleeping_waits().size())) return std::nullopt;
  return activity_of(table_);
}

snapshot watchdog::observe() {
  snapshot own;
  if (const engine_visit visit(engine_.lock(), halted_ ? 0 : patient_attempts); visit) {
    const std::vector<const blocked_wait*> waits = sleeping_waits();
    own = take_snapshot(table_, waits, has_free_thread(waits.size()), clock::now());
  } else {
    own.rank = table_.peers().job().rank;
    own.host = host_name();
  }
  own.pid = ::getpid();
  own.milliseconds_away = time_away() / std::chrono::milliseconds(1);
  return own;
}

void watchdog::on_deadlock(const survey& still, const std::vector<int>& stuck) {
  std::string text = deadlock_report(still, stuck, table_.peers().job().size);
  if (policy_ == deadlock_policy::abort) {
    launcher_.abort(deadlock_status,
                    text + "\n  Ending the job. ONWARD_DEADLOCK=report keeps it for a debugger.");
  }
  text += where_to_attach(still, stuck);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

void watchdog::halt() {
  if (halted_) return;
  engine_visit visit(engine_.lock(), patient_attempts);
  halted_ = visit.keep();
}

void watchdog::on_stall(const snapshot& own) {
  for (const std::string& line : stall_notes(own)) {
    if (notes_left_ == 0) return;
    --notes_left_;
    note(line);
  }
}

}  // namespace onward::detail::diagnosis
