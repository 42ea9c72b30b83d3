#include "check/checker.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "check/recorder.hpp"
#include "check/referee.hpp"
#include "control/calls.hpp"
#include "control/control_plane.hpp"
#include "diagnosis/wording.hpp"

namespace onward::detail::check {
namespace {

/// The program may do much after MPI_Finalize, so only its exit is changed. glibc lets a handler
/// call exit again, and then still runs the remaining handlers, which flush the program's files.
void fail_at_exit() {
  static const pid_t process = ::getpid();
  ::on_exit(
      [](int status, void* /*unused*/) {
        if (status == 0 && ::getpid() == process) std::exit(mistakes_status);
      },
      nullptr);
}

}  // namespace

struct checker::state {
  state(control::control_plane& plane, const job_map& job, bool alone)
      : log(plane, [this](int rank, std::vector<event>& batch) { read(rank, batch); }),
        calls(job.rank, log, [this](const finding& found) { report(found); }) {
    if (alone) log.close();
    if (!alone && job.rank == 0) judge.emplace(job.size, out);
  }

  void read(int rank, std::vector<event>& batch) {
    const std::lock_guard hold(mutex);
    if (judge) judge->read(rank, batch);
  }

  /// The referee folds what several ranks find. This waits for it, since a crash may follow.
  void report(const finding& found) {
    log.write(found);
    if (log.flush(std::chrono::seconds(2)) || !log.closed()) return;
    const std::lock_guard hold(mutex);
    out.report(found);
  }

  std::mutex mutex;  // Of the next two.
  reporter out;
  std::optional<referee> judge;
  journal log;
  recorder calls;
};

checker::checker(control::control_plane& plane, bool alone)
    : plane_(plane), state_(std::make_unique<state>(plane, plane.work().job(), alone)) {
  recorder::active = &state_->calls;
}

checker::~checker() {
  recorder::active = nullptr;
  plane_.stop();
}

void checker::finish() {
  recorder::active = nullptr;
  state_->calls.finish();
  state_->log.write(farewell{});
  state_->log.flush(journal::longest_wait);
  state_->log.close();
}

void checker::conclude() {
  const std::lock_guard hold(state_->mutex);
  if (state_->judge) state_->judge->name_absentees();
  const std::size_t count = state_->out.count();
  if (count == 0) return;
  std::fprintf(stderr, "onward: check: found %s, so the exit status will be %d\n",
               diagnosis::counted(count, "mistake").c_str(), mistakes_status);
  fail_at_exit();
}

void checker::linger() noexcept {
  state_->calls.give_up_receives();
  if (state_->log.flush(std::chrono::seconds(2))) {
    std::this_thread::sleep_for(3 * state_->log.period());
  }
}

}  // namespace onward::detail::check
