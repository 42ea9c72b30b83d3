#include "collectives/algorithms.hpp"
#include "collectives/board_rounds.hpp"

namespace onward {
namespace detail {
namespace {

constexpr collective_terms barrier_terms{collective_kind::barrier, no_root, 0, true};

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

routine barrier_body(communicator comm) {
  routine& self = co_await this_routine{};
  collective call(comm, self, barrier_terms);
  if (!call.ready()) co_await call.prepare();
  if (call.shared() != nullptr) {
    barrier_plan plan;
    co_await run_on_board(comm, call, plan);
  } else {
    co_await barrier_by_messages(comm, call);
  }
}

}  // namespace
}  // namespace detail

routine barrier(const communicator& comm, call_site site) {
  return detail::named(site, detail::barrier_body(comm));
}

void blocking::barrier(const communicator& comm, call_site site) {
  if (!try_blocking_on_board(comm, detail::barrier_terms, site, detail::barrier_plan{})) {
    detail::wait_or_throw(onward::barrier(comm, site));
  }
}

}  // namespace onward
