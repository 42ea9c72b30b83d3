#include "engine/engine.hpp"

#include <cstdlib>
#include <mutex>
#include <numeric>

#include "engine/communicator_state.hpp"
#include "engine/waiter.hpp"
#include "support/notes.hpp"

namespace onward::detail {
namespace {

/// The ranks 0 to size - 1. Engines in one process, as in the simulator, share them.
std::shared_ptr<const std::vector<int>> all_ranks(int size) {
  static std::mutex mutex;
  static std::weak_ptr<const std::vector<int>> last;
  const std::lock_guard hold(mutex);
  auto ranks = last.lock();
  if (!ranks || std::ssize(*ranks) != size) {
    std::vector<int> fresh(static_cast<std::size_t>(size));
    std::iota(fresh.begin(), fresh.end(), 0);
    last = ranks = std::make_shared<const std::vector<int>>(std::move(fresh));
  }
  return ranks;
}

}  // namespace

engine::engine(const job_map& map, network& net, const protocol_limits& limits)
    : on_fatal([](const std::string& cause) {
        note(cause);
        std::abort();
      }),
      map_(map),
      net_(net),
      shared_memory_(net.shared_memory()),
      protocol_(*this, map, net, limits),
      world_(make_communicator(*this, world_context, all_ranks(map.size), map.rank)),
      self_(make_communicator(*this, self_context,
                              std::make_shared<const std::vector<int>>(1, map.rank), 0)) {
  std::vector<transport*> carriers = net.transports();
  carriers.push_back(&protocol_.self_transport());
  for (transport* carrier : carriers) {
    carrier->attach(protocol_);
    add_source(*carrier);
  }
}

engine::~engine() = default;

bool engine::progress() noexcept {
  lock_.enter();
  hasten();
  bool moved = poll();
  if (engine_depth == 1) moved |= run_application_lane();
  lock_.leave(moved);
  return moved;
}

void engine::poll_for_caller() noexcept {
  const bool moved = progress();
  if (waiter_ != nullptr) waiter_->after_poll(moved);
}

bool engine::poll_all() noexcept {
  polls_until_all_ = polls_between_all;
  bool moved = false;
  for (event_source* source : sources_) moved |= source->poll();
  return finish_poll() || moved;
}

bool engine::test_conditions() noexcept {
  bool moved = false;
  for (auto next = conditions_.begin(); next != conditions_.end();) {
    condition& op = *next;
    ++next;
    if (!op.test()) continue;
    op.unlink();
    complete(op);
    moved = true;
  }
  return moved;
}

bool engine::run_inner_lanes() noexcept {
  for (bool moved = false;; moved = true) {
    const bool foreground = !queue(lane::foreground).empty() && !lock_.visited();
    list<operation>& ready = queue(foreground ? lane::foreground : lane::background);
    if (ready.empty()) return moved;
    const auto [run, context] = take_next(ready);
    run(context);
  }
}

void engine::add_source(event_source& source) { sources_.push_back(&source); }

void engine::remove_source(event_source& source) noexcept { std::erase(sources_, &source); }

std::uint64_t engine::new_context() noexcept {
  const auto ranks = static_cast<std::uint64_t>(map_.size);
  return self_context + 2 * (1 + contexts_made_++ * ranks + static_cast<std::uint64_t>(map_.rank));
}

void engine::remember(const std::shared_ptr<const communicator_state>& made) {
  if (communicators_.size() >= 2 * communicators_after_sweep_) {
    std::erase_if(communicators_, [](const auto& entry) { return entry.second.expired(); });
    communicators_after_sweep_ = communicators_.size();
  }
  communicators_[made->context] = made;
}

std::shared_ptr<const std::vector<int>> engine::group_of(std::uint64_t context) const {
  const auto found = communicators_.find(context);
  const auto state = found != communicators_.end() ? found->second.lock() : nullptr;
  return state ? state->group : nullptr;
}

void engine::fail_peer(int peer, const std::string& cause) noexcept {
  if (!protocol_.fail_peer(peer, cause)) return;
  while (!conditions_.empty()) complete(conditions_.pop_front(), errc::peer_failed);
  if (on_peer_failure) on_peer_failure(peer, cause);
}

error engine::explain(errc failure, const char* operation, int rank, int peer) {
  if (failure != errc::peer_failed) {
    return {failure, operation, rank, make_error_code(failure).message()};
  }
  const guard hold(*this);
  const peer_state& dead = *protocol_.failed_peer(peer);
  std::string who = "rank " + std::to_string(dead.rank);
  if (const auto index = static_cast<std::size_t>(dead.rank); index < map_.host_of.size()) {
    const auto host = static_cast<std::size_t>(map_.host_of[index]);
    if (host < map_.host_names.size()) who += " on " + map_.host_names[host];
  }
  return {failure, operation, rank, who + " has failed: " + dead.failure};
}

}  // namespace onward::detail
