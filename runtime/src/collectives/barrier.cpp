#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/run.hpp"

namespace onward {
namespace detail {
namespace {

struct barrier_plan {
  static int writer() noexcept { return everyone; }
  static int reader() noexcept { return everyone; }
  static std::size_t rounds() noexcept { return 1; }
  static std::size_t payload_size(std::size_t /*round*/) noexcept { return 0; }
  static void write(std::size_t /*round*/, std::byte* /*payload*/) noexcept {}
  static void read(std::size_t /*round*/, const board& /*shared*/) noexcept {}
};

// Each host gathers at its leader, and the leaders spread the news in doubling steps.
routine barrier_by_messages(const communicator& comm, const collective& call) {
  const placement& hosts = *call.hosts();
  const tree_links local = hosts.tree_below_leader();
  for (const int child : local.children) co_await call.receive({}, child);
  if (local.parent != nobody) {
    co_await call.send({}, local.parent);
  } else {
    const int count = hosts.leader_count();
    const int index = hosts.leader_index(comm.rank());
    for (int distance = 1; distance < count; distance *= 2) {
      co_await call.exchange({}, hosts.leader((index + distance) % count), {},
                             hosts.leader((index - distance + count) % count));
    }
  }
  co_await broadcast_down(comm, call, local, {});
}

struct barrier_call {
  static constexpr collective_terms terms{collective_kind::barrier, no_root, 0, true};

  template <class Use>
  static auto on_board(const communicator& /*comm*/, Use use) {
    return use(barrier_plan{});
  }
  static routine by_messages(const communicator& comm, const collective& call) {
    return barrier_by_messages(comm, call);
  }
};

}  // namespace
}  // namespace detail

routine barrier(const communicator& comm, call_site site) {
  if (comm.is_inter()) return detail::between_groups::barrier(comm, site);
  return detail::named(site, detail::run_as_routine(comm, detail::barrier_call{}));
}

void blocking::barrier(const communicator& comm, call_site site) {
  if (comm.is_inter()) [[unlikely]] {
    return detail::wait_or_throw(onward::barrier(comm), site);
  }
  detail::run_blocking(comm, detail::barrier_call{}, site);
}

}  // namespace onward
