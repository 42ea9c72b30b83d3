#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/plans.hpp"
#include "collectives/run.hpp"
#include "collectives/two_levels.hpp"
#include "observe/thresholds.hpp"

namespace onward {
namespace detail {
namespace {

struct tree_barrier_plan : signal_plan<everyone, everyone> {
  static bool any_order() noexcept { return true; }
  static void combine(std::span<const std::byte* const> /*operands*/, std::byte* /*out*/) noexcept {
  }
};

// Each host gathers at its leader.
routine barrier_by_messages(const communicator& comm, const collective& call) {
  const tree_links local = call.hosts()->tree_below_leader();
  for (const int child : local.children) co_await call.receive({}, child);
  if (local.parent != nobody) {
    co_await call.send({}, local.parent);
  } else {
    co_await barrier_among_leaders(comm, call);
  }
  co_await broadcast_down(comm, call, local, {});
}

struct barrier_call {
  static constexpr collective_terms terms{
      .kind = collective_kind::barrier, .suits_board = true, .suits_two_levels = true};

  template <class Use>
  [[gnu::always_inline]] static auto on_board(const communicator& comm, Use use) {
    if (comm.size() > threshold::board_tree_ranks) return use(tree_barrier_plan{});
    return use(signal_plan<everyone, everyone>{});
  }
  static routine in_two_levels(const communicator& comm, const collective& call) {
    return two_levels::barrier(comm, call);
  }
  static routine by_messages(const communicator& comm, const collective& call) {
    return barrier_by_messages(comm, call);
  }
};

}  // namespace

// They spread the news in doubling steps.
routine barrier_among_leaders(const communicator& comm, const collective& call) {
  const placement& hosts = *call.hosts();
  const int count = hosts.leader_count();
  const int index = hosts.leader_index(comm.rank());
  for (int distance = 1; distance < count; distance *= 2) {
    co_await call.exchange({}, hosts.leader((index + distance) % count), {},
                           hosts.leader((index - distance + count) % count));
  }
}

}  // namespace detail

routine barrier(const communicator& comm, call_site site) {
  if (comm.is_inter()) return detail::between_groups::barrier(comm, site);
  return detail::routine_for(comm, site, [] { return detail::barrier_call{}; });
}

void blocking::barrier(const communicator& comm, call_site site) {
  if (comm.is_inter()) [[unlikely]] {
    return detail::wait_or_throw(onward::barrier(comm), site);
  }
  detail::run_blocking(comm, detail::barrier_call{}, site);
}

}  // namespace onward
