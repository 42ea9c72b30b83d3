// Registering a part, and puts and gets.

#include "one_sided/rdma.hpp"

#include <algorithm>
#include <vector>

#include <onward/collectives.hpp>
#include <onward/layout.hpp>
#include <onward/recovery.hpp>

#include "observe/counters.hpp"
#include "observe/settings.hpp"
#include "observe/thresholds.hpp"
#include "one_sided/window_state.hpp"
#include "protocol/message_engine.hpp"

namespace onward::detail {
namespace {

using verb = remote_access::verb;

/// The wait for accesses that are under way. It must not be cancelled.
class remote_wait final : public condition {
 public:
  remote_wait(window_state& window, std::span<const remote_access> accesses) noexcept
      : condition(window.owner(), accesses.front().peer), window_(window), left_(accesses) {}
  ~remote_wait() { settle(); }

  bool test() noexcept override {
    while (!left_.empty() && has_ended(window_, left_.front())) left_ = left_.subspan(1);
    return left_.empty();
  }
  /// No rank has to do anything for it.
  bool would_pass() noexcept override { return true; }

 private:
  window_state& window_;
  std::span<const remote_access> left_;
};

transport* transport_with_remote_memory(const window_state& window) {
  const auto all = messages_of(window.owner()).net().transports();
  const auto found = std::ranges::find_if(all, &transport::remote);
  return found != all.end() ? *found : nullptr;
}

bool spans_hosts(const window_state& window) noexcept {
  for (int rank = 0; rank != window.comm.size(); ++rank) {
    if (rank != window.comm.rank() && !window.shares_memory(rank)) return true;
  }
  return false;
}

bool uses_rdma(const window_state& window) noexcept {
  return std::ranges::any_of(window.parts,
                             [](const part_description& part) { return part.rdma.registered; });
}

}  // namespace

rdma_description open_rdma(window_state& window, std::span<std::byte> part) {
  rdma_description mine;
  transport* carrier = transport_with_remote_memory(window);
  if (carrier == nullptr || window.dynamic || !spans_hosts(window)) return mine;
  const std::string wanted = setting_text("ONWARD_WINDOW_RDMA");
  if (wanted == "none") return mine;

  rdma_route& route = window.rdma;
  route.memory = carrier->remote();
  route.transport = carrier->name();
  route.transport.copy(mine.transport.data(), mine.transport.size() - 1);
  if (!part.empty()) {
    route.data = route.memory->share(part);
    if (!route.data) return mine;
    mine.data = route.data->key;
    mine.misalignment = reinterpret_cast<std::uintptr_t>(part.data()) % sizeof(std::uint64_t);
  }
  mine.registered = true;
  if (wanted == "all" && route.memory->has_atomics()) {
    route.lock_word = std::make_unique<std::uint64_t>();
    route.lock = route.memory->share(std::as_writable_bytes(std::span(route.lock_word.get(), 1)));
    mine.adapter_owned = route.lock != nullptr;
    if (route.lock) mine.lock = route.lock->key;
  }
  return mine;
}

routine connect_rdma(const communicator& comm, window_state& window) {
  const routine& self = co_await this_routine{};
  if (comm.size() > threshold::window_connects_at_once || !uses_rdma(window)) co_return;
  std::vector<std::byte> ignored(window.parts.size());
  std::vector<remote_access> reads;
  for (int rank = 0; rank != comm.size(); ++rank) {
    const part_description& part = window.parts[rank];
    const bool owned = part.rdma.adapter_owned;
    if (!has_rdma_to(window, rank) || (!owned && (part.size == 0 || rank == comm.rank()))) continue;
    reads.push_back(access_to(window, rank, owned ? part.rdma.lock : part.rdma.data, verb::get));
    reads.back().local = {&ignored[rank], 1};
  }
  // Whatever goes wrong with one, the first real access will meet too.
  if (!reads.empty()) {
    for (remote_access& read : reads) window.rdma.memory->start(read);
    remote_wait ended(window, reads);
    co_await ended;
  }
  routine all_connected = barrier(comm, self.site());
  co_await all_connected;
}

// A fence ends early in a broken window. A survivor that then met a revoked key would lose its
// connection, and take this rank for dead too.
routine close_rdma(const communicator& comm, window_state& window) {
  const routine& self = co_await this_routine{};
  if (!uses_rdma(window)) co_return;
  agreement ignored;
  routine all_drained = agree(comm, 0, ignored, self.site());
  co_await all_drained;
  window.rdma.data.reset();
  window.rdma.lock.reset();
}

bool has_rdma_to(const window_state& window, int rank) noexcept {
  const rdma_description& part = window.parts[rank].rdma;
  return part.registered && window.rdma.transport == part.transport.data() &&
         messages_of(window.owner()).known_peers().in_job(peer_at(window.comm, rank));
}

remote_access access_to(const window_state& window, int rank, const remote_key& key,
                        verb what) noexcept {
  return {.what = what, .peer = peer_at(window.comm, rank), .key = key, .local = {}};
}

bool has_ended(window_state& window, const remote_access& access) noexcept {
  const auto pending = [&] { return access.outcome == remote_access::state::pending; };
  if (pending() && messages_of(window.owner()).has_failed(access.peer)) {
    window.rdma.memory->abandon(access.peer);
  }
  return !pending();
}

bool was_refused(const window_state& window, int rank, const remote_access& access) {
  if (access.outcome != remote_access::state::failed) {
    return access.outcome == remote_access::state::refused;
  }
  protocol& messages = messages_of(window.owner());
  if (messages.has_failed(access.peer)) {
    throw messages.explain(errc::peer_failed, "access", rank, access.peer);
  }
  throw error(errc::peer_failed, "access", rank,
              "RDMA to " + messages.known_peers().describe(access.peer) +
                  " has failed; if that rank is alive, set ONWARD_WINDOW_RDMA=none");
}

routine perform_by_rdma(const communicator& /*comm*/, window_state& window, int rank,
                        std::span<remote_access> accesses, bool& refused) {
  for (remote_access& access : accesses) window.rdma.memory->start(access);
  remote_wait ended(window, accesses);
  co_await ended;
  for (const remote_access& access : accesses) refused |= was_refused(window, rank, access);
}

routine transfer_by_rdma(const communicator& comm, window_state& window, int rank,
                         const request_head& head, const layout* shape, mutable_buffer local,
                         bool& refused) {
  const bool puts = head.kind == request_kind::put;
  const std::size_t most_runs = most_runs_for(head.size);
  std::vector<layout::run> runs;
  for_each_run(head, shape, [&](layout::run piece) {
    if (runs.size() <= most_runs) runs.push_back(piece);
  });
  refused = runs.size() > most_runs;
  if (refused) co_return;

  std::vector<std::byte> packed(local.shape != nullptr ? local.size : 0);
  if (puts && !packed.empty()) pack(local, 0, packed.data(), packed.size());
  std::byte* place = packed.empty() ? static_cast<std::byte*>(local.data) : packed.data();
  std::vector<remote_access> accesses(
      runs.size(),
      access_to(window, rank, window.parts[rank].rdma.data, puts ? verb::put : verb::get));
  for (std::size_t i = 0; i != runs.size(); place += runs[i++].size) {
    accesses[i].offset = runs[i].offset;
    accesses[i].local = {place, runs[i].size};
  }
  routine moved = perform_by_rdma(comm, window, rank, accesses, refused);
  co_await moved;
  if (moved.failed() || refused) co_return;
  tally(counter::rdma_accesses);
  if (!puts && !packed.empty()) unpack(local, 0, packed.data(), packed.size());
}

}  // namespace onward::detail
