#include "control/liveness.hpp"

#include <sys/eventfd.h>

#include <bit>

#include <asio/post.hpp>

#include "control/calls.hpp"
#include "support/notes.hpp"

namespace onward::detail::control {

struct liveness::ring {
  using milliseconds = std::chrono::milliseconds;
  static constexpr milliseconds grace{500};
  static constexpr milliseconds longest_rest{5000};

  /// Follows the ring from this rank's successor on, for as long as ranks fail.
  static asio::awaitable<void> watch(liveness& self, calls& plane) {
    const job_map& job = plane.job();
    for (int step = 1; step < job.size; ++step) {
      const int next = (job.rank + step) % job.size;
      if (plane.failed.contains(next)) continue;
      const bool doubtful = step == 1 && job.host_of[next] != job.host_of[job.rank];
      const std::error_code end = co_await until_gone(plane, next, doubtful);
      if (!self.hasty_) co_await plane.pause(grace);
      if (end == std::errc::connection_refused) {
        self.report(next, "its process has ended");
        continue;
      }
      for (int rank = 0; rank != job.size; ++rank) {
        if (job.host_of[rank] != job.host_of[next]) continue;
        plane.failed.insert(rank);
        self.report(rank,
                    "its host has not answered for ONWARD_TCP_TIMEOUT seconds: it is down, or a "
                    "link is cut");
      }
    }
  }

  /// A firewall may stand between hosts whose data needs no TCP. So silence condemns only a host
  /// that has answered before, and a refusal is `doubtful` in a job that has not lost a rank yet.
  static asio::awaitable<std::error_code> until_gone(calls& plane, int rank, bool doubtful) {
    bool reached = false;
    for (milliseconds rest{};; rest = std::min(2 * rest + milliseconds(1), longest_rest)) {
      co_await plane.pause(rest);
      try {
        co_await plane.hold(rank, reached);
      } catch (const rank_is_gone& gone) {
        const auto refused = std::make_error_code(std::errc::connection_refused);
        if (reached || (gone.code() == refused && !doubtful)) co_return gone.code();
        if (plane.failed.contains(rank)) co_return refused;
      } catch (const std::exception&) {
        continue;  // It hung up on a slow greeting, or this rank is out of descriptors.
      }
    }
  }

  /// The data path to a rank that counts as failed is closed, so if it lives it is told this way.
  static asio::awaitable<void> expel(calls& plane, int rank, std::string cause) {
    co_await plane.ask(rank, request::expel, cause);
  }
};

liveness::liveness(control_plane& plane, communicator_table& table, bool job_outlives_ranks)
    : plane_(plane),
      table_(table),
      hasty_(job_outlives_ranks),
      bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!bell_) throw_system_failure("cannot make an eventfd");
  calls& work = plane.work();
  work.spawn(ring::watch(*this, work));
  work.answers[request::expel] = [this, &work](int from, std::string_view cause) {
    if (!work.failed.contains(from)) report(work.job().rank, std::string(cause));
    return std::string();
  };

  const engine::guard hold(table_.owner());
  table_.failure_listeners.emplace_back([this, &work](peer_id dead) {
    if (!table_.peers().in_job(dead)) return;
    asio::post(work.context(), [&work, rank = index_of(dead),
                                cause = table_.owner().messages().peers().find(dead)->failure] {
      work.failed.insert(rank);
      const auto ahead = static_cast<unsigned>(rank - work.job().rank + work.job().size);
      if (std::has_single_bit(ahead % work.job().size)) work.spawn(ring::expel(work, rank, cause));
    });
  });
  busy_ = false;
  table_.owner().add_source(*this);
}

liveness::~liveness() {
  plane_.stop();
  const engine::guard hold(table_.owner());
  table_.owner().remove_source(*this);
  table_.failure_listeners.pop_back();
}

void liveness::report(int rank, std::string cause) {
  const std::lock_guard hold(mutex_);
  found_dead_.emplace_back(peer_id{rank}, std::move(cause));
  has_news_ = true;
  ::eventfd_write(bell_.get(), 1);
}

bool liveness::poll() noexcept {
  if (!has_news_) return false;
  std::unique_lock hold(mutex_);
  const auto found = std::exchange(found_dead_, {});
  has_news_ = false;
  eventfd_t rings = 0;
  ::eventfd_read(bell_.get(), &rings);
  hold.unlock();
  for (const auto& [dead, cause] : found) table_.news().declare_failed(dead, cause);
  return true;
}

}  // namespace onward::detail::control
