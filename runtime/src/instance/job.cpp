#include <onward/job.hpp>

#include <poll.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <functional>

#include "collectives/services.hpp"
#include "instance/descriptor_watch.hpp"
#include "instance/job_state.hpp"
#include "instance/survey.hpp"
#include "observe/settings.hpp"
#include "support/membarrier.hpp"
#include "support/notes.hpp"
#include "support/threads.hpp"

namespace onward {
namespace {

std::atomic<bool> joined_before = false;

bool readable(int fd, int milliseconds) noexcept {
  pollfd watched{fd, POLLIN, 0};
  return ::poll(&watched, 1, milliseconds) > 0;
}

/// A rank needs a socket for each peer that it uses, which the usual soft limit may not allow.
void raise_descriptor_limit(int ranks) noexcept {
  const rlim_t wanted = 3 * static_cast<rlim_t>(ranks) + 256;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

detail::protocol_limits limits_from_settings() {
  const std::string level = detail::setting_text("ONWARD_COMPLETION");
  return {*detail::setting_number("ONWARD_EAGER_MEMORY"),
          *detail::setting_number("ONWARD_MAX_UNMATCHED"),
          level == "matched"     ? completion::matched
          : level == "delivered" ? completion::delivered
                                 : completion::committed};
}

template <class Predicate>
void wait_at_the_end(detail::engine& owner, call_site site, Predicate over) {
  detail::until op(owner, detail::peer_id::any, over);
  op.start();
  operation* const awaited = &op;
  detail::blocked_wait wait({&awaited, 1}, detail::wait_kind::finish, site);
  owner.blocker()->wait(wait);
}

}  // namespace

job::state::state(job_options options) : process_(::getpid()) {
  if (joined_before.exchange(true)) {
    throw error(errc::invalid_argument, "job", error::no_peer,
                "this process has joined its job already; make one onward::job, and keep it");
  }
  // Now, as it takes the kernel milliseconds once there is a second thread, such as PMIx's.
  detail::membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  detail::membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
  try {
    launcher_ = detail::connect_launcher();
    detail::set_note_rank(launcher_->rank());
    for (const std::string& warning : detail::check_settings()) {
      if (launcher_->rank() == 0) detail::note(warning);
    }
    raise_descriptor_limit(launcher_->size());

    const auto fence = [this] { launcher_->fence([](int fd) { readable(fd, -1); }); };
    peers_.emplace(detail::address_book{std::bind_front(&detail::launcher::put, launcher_.get()),
                                        std::bind_front(&detail::launcher::get, launcher_.get())});
    transports_.emplace(*peers_, launcher_->rank());
    detail::publish_place(*launcher_, options.second_order);
    fence();
    peers_->set_job(detail::survey_job(*launcher_, fence));
    control_.emplace(*peers_);  // join() has the fence that it needs.
    transports_->join(fence);
    start_engine(options);
    if (const std::optional<std::string>& port = launcher_->parent_port()) {
      parent_ = connect(communicators_->world(), 0, *port, {}, {"start-up"});
    }
    launcher_->started();
  } catch (const error&) {
    throw;
  } catch (const std::runtime_error& failure) {
    throw error(errc::peer_failed, "start-up", error::no_peer, failure.what());
  }
}

void job::state::start_engine(job_options options) {
  engine_.emplace(*peers_, transports_->choice(), limits_from_settings());
  engine_->on_fatal = [this](const std::string& cause) { abort(1, cause); };
  engine_->lock().allow_visitors();
  if (options.concurrent_threads) engine_->lock().always_lock();
  communicators_.emplace(*engine_);
  detail::start_collectives(*communicators_);
  others_.emplace(*communicators_, *transports_);
  communicators_->news().on_expelled = [](const std::string& cause) {
    detail::note("the other ranks count this one as failed, so it ends. They say: " + cause);
    std::_Exit(1);
  };
  const detail::job_map& map = peers_->job();
  waiter_.emplace(*engine_, map.rationed);
  detail::set_current_engine(&*engine_);

  const auto on_launcher_lost = [] {
    detail::note("the launcher has gone, so this rank ends too");
    ::raise(SIGKILL);
  };
  const auto ranks_here = std::ranges::count(map.host_of, map.host_of[map.rank]);
  progress_.emplace(
      *engine_, *waiter_,
      detail::progress_thread::options{detail::setting_flag("ONWARD_BACKGROUND_PROGRESS"),
                                       static_cast<int>(ranks_here) / ::get_nprocs(),
                                       launcher_->lifeline(), on_launcher_lost});
  outlives_ranks_ = detail::setting_flag("ONWARD_RECOVERY");
  if (detail::setting_flag("ONWARD_CHECK")) checker_.emplace(*control_, outlives_ranks_);
  liveness_.emplace(*control_, *communicators_, outlives_ranks_);
  if (detail::setting_flag("ONWARD_PROFILE")) {
    profiler_.emplace(*control_, *engine_, launcher_->parent_port().has_value());
  }
  watchdog_.emplace(*control_, *communicators_, *waiter_, *launcher_, options.concurrent_threads);
  control_->start();
}

bool job::state::owned_by_this_process() const noexcept { return ::getpid() == process_; }

void job::state::finish(call_site site) {
  if (std::exchange(finished_, true) || !owned_by_this_process()) return;
  try {
    ports.clear();
    if (checker_) checker_->finish();
    // The fence holds this rank only for the receivers of its own job.
    wait_at_the_end(*engine_, site, [this] { return !others_->in_transfer(); });
    wait_for_the_others(site);
    if (profiler_) profiler_->finish();
    detail::set_current_engine(nullptr);
    watchdog_.reset();
    profiler_.reset();
    liveness_.reset();
    if (checker_) checker_->conclude();
    checker_.reset();
    control_.reset();
    progress_.reset();
    close_transports(site);
    launcher_->finalize();
  } catch (const std::exception& failure) {
    abort(1, std::string("cannot finish: ") + failure.what());
  }
}

/// A rank in the launcher's fence still serves its peers: they may need that to get here. Only
/// mpiexec in recovery mode is sure to end a fence without the dead, so under any other the
/// survivors also agree among themselves, and go by whichever ends first.
void job::state::wait_for_the_others(call_site site) {
  liveness_->expect_departures();
  const detail::communicator_state& world = detail::state_of(communicators_->world());
  std::optional<detail::agreements::call> farewell;
  struct survivors_are_here {};
  const bool fence_will_end = outlives_ranks_ && launcher_->fences_without_the_dead();
  const auto needs_farewell = [&] { return !fence_will_end && !farewell && !world.failed.empty(); };
  const auto agreed = [&] { return farewell && farewell->outcome; };
  try {
    launcher_->fence([&](int fd) {
      const detail::descriptor_watch watch(*engine_, fd);
      wait_at_the_end(*engine_, site, [&] { return watch.seen() || needs_farewell() || agreed(); });
      const detail::engine::guard hold(*engine_);
      if (agreed()) throw survivors_are_here{};
      if (!needs_farewell()) return;
      farewell.emplace(communicators_->collectives->agreed, detail::farewell_context, world.group,
                       detail::vote{});
    });
  } catch (const survivors_are_here&) {
    // The launcher's fence is left unfinished.
  }
  const detail::engine::guard hold(*engine_);
  communicators_->news().fall_silent();
}

void job::state::close_transports(call_site site) {
  const std::span<detail::transport* const> carriers = transports_->choice().transports();
  {
    const detail::engine::guard hold(*engine_);
    for (detail::transport* carrier : carriers) carrier->close();
  }
  wait_at_the_end(*engine_, site,
                  [&] { return std::ranges::all_of(carriers, &detail::transport::closed); });
}

void job::state::abort(int status, std::string_view reason) noexcept {
  if (!reason.empty()) {
    std::fflush(nullptr);
    std::string text(reason);
    // It may quote the program's names, which must not command the terminal.
    std::ranges::replace(text, '\033', '?');
    // The program's frames say nothing of what one of the runtime's own threads has found.
    if (!detail::on_service_thread())
      text += '\n' + detail::list_frames(detail::own_backtrace(), 4);
    detail::note(std::string_view(text).substr(0, text.find_last_not_of('\n') + 1));
  }
  if (control_ && owned_by_this_process()) {
    control_->prepare_for_the_end("rank " + std::to_string(launcher_->rank()) + " aborted it",
                                  std::chrono::seconds(5));
  }
  if (checker_) checker_->linger();
  launcher_->abort(status, {});
  std::abort();  // GCC cannot know that no override returns.
}

job::job(job_options options) : state_(std::make_unique<state>(options)) {}

job::~job() {
  if (!state_->owned_by_this_process()) {
    // The threads that the state would stop do not exist here, and its sockets are the parent's.
    [[maybe_unused]] static const state* const volatile left_alone = state_.release();
    return;
  }
  if (std::uncaught_exceptions() != 0 && !state_->finished()) {
    abort(1,
          "an exception is leaving the scope of onward::job; catch it inside, and pass its text to "
          "abort()");
  }
  finish({"the destructor of onward::job"});
}

const communicator& job::world() const noexcept { return state_->communicators().world(); }
const communicator& job::self() const noexcept { return state_->communicators().self(); }
std::optional<int> job::program_index() const noexcept {
  return state_->launcher().program_index();
}
std::optional<int> job::universe_size() const noexcept {
  return state_->launcher().universe_size();
}
bool job::outlives_ranks() const noexcept { return state_->outlives_ranks(); }
void job::poll() noexcept { state_->engine().poll_for_caller(); }
void job::finish(call_site site) { state_->finish(site); }
void job::abort(int status, std::string_view reason) noexcept { state_->abort(status, reason); }

}  // namespace onward
