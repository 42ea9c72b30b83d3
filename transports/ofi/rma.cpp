#include "ofi/rma.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace onward::detail::ofi {
namespace {

using verb = remote_access::verb;
using outcome = remote_access::state;

/// Long transfers are cut, and few pieces are in flight, so that frames to the same peer pass.
constexpr std::size_t longest_piece = std::size_t{1} << 20;
constexpr std::size_t most_load = 4 * longest_piece;
/// The least that a piece weighs, which bounds their number too.
constexpr std::size_t least_weight = most_load / 64;

struct shared_region final : remote_region {
  std::unique_ptr<region> registered;
};

bool is_atomic(const remote_access& access) noexcept {
  return access.what == verb::fetch_add || access.what == verb::compare_swap;
}

std::size_t size_of(const remote_access& access) noexcept {
  return is_atomic(access) ? sizeof access.before : access.local.size();
}

/// Where registering pins nothing it costs little, and a key need not outlive its transfer.
registration_cache::limits cache_limits(const offer& kind) {
  if (!kind.pins()) return {SIZE_MAX / 2, SIZE_MAX, false};
  const auto memory = static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const std::size_t regions = kind.info->domain_attr->mr_cnt;
  return {memory / 4, regions == 0 ? 1024 : std::min<std::size_t>(regions / 2, 1024),
          !load_library().caches_registrations};
}

}  // namespace

rma::rma(endpoint& port, packet_pool& pool, contacts& addresses, std::function<void()> on_work)
    : port_(port),
      pool_(pool),
      contacts_(addresses),
      on_work_(std::move(on_work)),
      cache_(
          [&port](page_range pages, rights wanted) {
            return port.enrol(
                {reinterpret_cast<std::byte*>(pages.begin), pages.size()},
                FI_WRITE | (wanted == rights::source ? 0 : FI_READ | FI_REMOTE_WRITE));
          },
          cache_limits(port.kind())) {}

std::unique_ptr<remote_region> rma::share(std::span<std::byte> memory) noexcept {
  auto shared = std::make_unique<shared_region>();
  do {
    shared->registered = port_.enrol(memory, FI_REMOTE_READ | FI_REMOTE_WRITE);
  } while (!shared->registered && cache_.evict_all());
  if (!shared->registered) return nullptr;
  shared->key = shared->registered->key_for(memory.data());
  on_work_();
  return shared;
}

void rma::start(remote_access& access) noexcept {
  target& to = targets_[access.peer];
  access.outcome = to.abandoned ? outcome::failed : outcome::refused;
  if (to.abandoned) return;
  try {
    if (to.address == FI_ADDR_NOTAVAIL) to.address = contacts_.find(access.peer).address;
  } catch (const std::runtime_error&) {
    return;
  }
  const bool copied = size_of(access) <= pool_.packet_size();
  registration_cache::lease registered;
  if (!copied && port_.kind().pins()) {
    registered = cache_.acquire(access.local,
                                access.what == verb::put ? rights::source : rights::destination);
    if (!registered) return;
  }
  access.outcome = outcome::pending;
  job& work = to.jobs.emplace_back(*this, to, access);
  work.place = std::prev(to.jobs.end());
  work.registered = std::move(registered);
  work.copied = copied;
  to.waiting.push_back(work);
  if (!to.linked()) unposted_.push_back(to);
  advance(to);
  on_work_();
}

bool rma::advance() noexcept {
  bool any = false;
  for (auto next = unposted_.begin(); next != unposted_.end();) {
    target& to = *next;
    ++next;
    any |= advance(to);
  }
  return any;
}

bool rma::advance(target& to) noexcept {
  bool any = false;
  while (!to.waiting.empty() && to.load < most_load && post_piece(to.waiting.front())) any = true;
  if (to.waiting.empty()) to.unlink();
  return any;
}

/// Returns false if it has to wait.
bool rma::post_piece(job& work) noexcept {
  packet* piece = pool_.take(work, work.to.load == 0);
  if (piece == nullptr) return false;
  const remote_access& access = *work.access;
  piece->size = std::min({size_of(access) - work.posted, longest_piece, port_.longest_message()});
  long result = 0;
  if (is_atomic(access)) {
    result = port_.update(*piece, work.to.address, access);
  } else {
    local_memory local{access.local.subspan(work.posted, piece->size),
                       work.registered ? work.registered.as<region>().descriptor : nullptr};
    if (work.copied) {
      if (access.what == verb::put) std::ranges::copy(local.bytes, piece->data);
      local = {{piece->data, piece->size}, piece->descriptor};
    }
    result = port_.transfer(*piece, work.to.address, access, work.posted, local);
  }
  if (result == 0) {
    work.posted += piece->size;
    work.to.load += std::max(piece->size, least_weight);
    ++work.pieces;
  } else {
    pool_.give_back(*piece);
    if (result == -FI_EAGAIN) return false;
    work.failed = true;
  }
  end_if_over(work);
  return true;
}

void rma::on_piece_finished(job& work, packet& done) noexcept {
  work.to.load -= std::max(done.size, least_weight);
  work.to.waiting_at_last_look = false;
  --work.pieces;
  work.failed |= done.error != 0;
  if (!work.failed && work.copied && work.access->what != verb::put) {
    remote_access& access = *work.access;
    std::memcpy(is_atomic(access) ? static_cast<void*>(&access.before) : access.local.data(),
                done.data, done.size);
  }
  pool_.give_back(done);
  end_if_over(work);
}

void rma::end_if_over(job& work) noexcept {
  if (!work.failed && work.posted != size_of(*work.access)) return;
  if (work.linked()) work.unlink();
  if (work.pieces != 0) return;
  if (work.access != nullptr) work.access->outcome = work.failed ? outcome::failed : outcome::done;
  work.to.jobs.erase(work.place);
}

void rma::abandon(peer_id peer) noexcept {
  target& to = targets_[peer];
  if (std::exchange(to.abandoned, true)) return;
  if (std::ranges::any_of(to.jobs, [](const job& each) { return !each.copied; })) port_.drain();
  for (auto next = to.jobs.begin(); next != to.jobs.end();) {
    job& work = *next++;
    std::exchange(work.access, nullptr)->outcome = outcome::failed;
    work.failed = true;
    end_if_over(work);
  }
  if (to.linked()) to.unlink();
  on_work_();
}

std::optional<peer_id> rma::find_stuck() noexcept {
  std::optional<peer_id> stuck;
  for (auto& [peer, to] : targets_) {
    const bool waits = !to.jobs.empty() && !to.abandoned;
    if (std::exchange(to.waiting_at_last_look, waits) && waits) stuck = peer;
  }
  return stuck;
}

std::vector<peer_id> rma::busy_targets() const {
  std::vector<peer_id> busy;
  for (const auto& [peer, to] : targets_) {
    if (!to.jobs.empty() && !to.abandoned) busy.push_back(peer);
  }
  return busy;
}

void rma::deregister() noexcept {
  targets_.clear();
  cache_.evict_all();
}

}  // namespace onward::detail::ofi
