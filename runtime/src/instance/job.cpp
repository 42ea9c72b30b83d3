#include <onward/job.hpp>

#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "instance/job_state.hpp"
#include "instance/survey.hpp"
#include "observe/settings.hpp"
#include "support/membarrier.hpp"
#include "support/notes.hpp"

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

/// Lets a wait end when a descriptor of somebody else's turns readable.
class descriptor_watch final : public detail::event_source {
 public:
  descriptor_watch(detail::engine& owner, int fd) : engine_(owner), fd_(fd) {
    const detail::engine::guard hold(engine_);
    engine_.add_source(*this);
  }
  descriptor_watch(const descriptor_watch&) = delete;
  descriptor_watch& operator=(const descriptor_watch&) = delete;
  ~descriptor_watch() {
    const detail::engine::guard hold(engine_);
    engine_.remove_source(*this);
  }

  bool poll() noexcept override {
    seen_ = readable(fd_, 0);
    return false;
  }
  [[nodiscard]] int descriptor() const noexcept override { return fd_; }
  [[nodiscard]] bool seen() const noexcept { return seen_; }

 private:
  detail::engine& engine_;
  int fd_;
  bool seen_ = false;
};

void wait_at_the_end(detail::waiter& blocker, operation& op, call_site site) {
  op.start();
  operation* const awaited = &op;
  detail::blocked_wait wait({&awaited, 1}, detail::wait_kind::finish, site);
  blocker.wait(wait);
  if (op.failed()) throw op.error();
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
    network_ = detail::open_network(*launcher_);
    detail::publish_place(*launcher_);
    fence();
    map_ = detail::survey_job(*launcher_, fence);
    watchdog_.emplace(map_, *launcher_);  // On several hosts, join() has the fence that it needs.
    network_->join(map_, fence);
    start_engine(options);
    launcher_->started();
  } catch (const error&) {
    throw;
  } catch (const std::runtime_error& failure) {
    throw error(errc::peer_failed, "start-up", error::no_peer, failure.what());
  }
}

void job::state::start_engine(job_options options) {
  engine_.emplace(map_, *network_, limits_from_settings());
  engine_->on_fatal = [this](const std::string& cause) { abort(1, cause); };
  engine_->lock().allow_visitors();
  if (options.concurrent_threads) engine_->lock().always_lock();
  waiter_.emplace(*engine_);
  detail::set_current_engine(&*engine_);

  const auto on_launcher_lost = [] {
    detail::note("the launcher has gone, so this rank ends too");
    ::raise(SIGKILL);
  };
  helper_.emplace(*engine_, *waiter_,
                  detail::helper_thread::options{detail::setting_flag("ONWARD_BACKGROUND_PROGRESS"),
                                                 launcher_->lifeline(), on_launcher_lost});
  watchdog_->start(*engine_, *waiter_, options.concurrent_threads);
}

bool job::state::owned_by_this_process() const noexcept { return ::getpid() == process_; }

void job::state::finish(call_site site) {
  if (std::exchange(finished_, true) || !owned_by_this_process()) return;
  try {
    wait_for_the_others(site);
    detail::set_current_engine(nullptr);
    watchdog_.reset();
    helper_.reset();
    close_transports(site);
    launcher_->finalize();
  } catch (const std::exception& failure) {
    abort(1, std::string("cannot finish: ") + failure.what());
  }
}

/// A rank in the launcher's fence still serves its peers: they may need that to get here.
void job::state::wait_for_the_others(call_site site) {
  launcher_->fence([&](int fd) {
    const descriptor_watch watch(*engine_, fd);
    const auto answered = [&watch] { return watch.seen(); };
    detail::until op(*engine_, any_source, answered);
    wait_at_the_end(*waiter_, op, site);
  });
}

void job::state::close_transports(call_site site) {
  const std::vector<detail::transport*> carriers = network_->transports();
  {
    const detail::engine::guard hold(*engine_);
    for (detail::transport* carrier : carriers) carrier->close();
  }
  const auto closed = [&carriers] {
    return std::ranges::all_of(carriers, &detail::transport::closed);
  };
  detail::until op(*engine_, any_source, closed);
  wait_at_the_end(*waiter_, op, site);
}

void job::state::abort(int status, std::string_view reason) noexcept {
  if (!reason.empty()) {
    std::fflush(nullptr);
    detail::note(reason);
  }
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

const communicator& job::world() const noexcept { return state_->engine().world(); }
const communicator& job::self() const noexcept { return state_->engine().self(); }
std::optional<int> job::program_index() const noexcept {
  return state_->launcher().program_index();
}
void job::poll() noexcept { state_->engine().poll_for_caller(); }
void job::finish(call_site site) { state_->finish(site); }
void job::abort(int status, std::string_view reason) noexcept { state_->abort(status, reason); }

}  // namespace onward
