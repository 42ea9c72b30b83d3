#include "collectives/board_setup.hpp"

#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "collectives/algorithms.hpp"
#include "observe/thresholds.hpp"

namespace onward::detail {
namespace {

// The kernel allows a process some 65,000 mappings, and most of them are the application's to use.
constexpr int max_boards = 1024;

bool can_share(const host_memory* host, const process_group& group) {
  return host != nullptr && board::count() < max_boards && group.size() <= board::max_ranks &&
         std::ranges::all_of(group.members(),
                             [&](int peer) { return host->shared_with(peer_id{peer}); });
}

/// Loading a large host's topology takes time, which only a bound rank in a tree wins back.
cache_place own_place(int ranks) {
  cpu_set_t allowed;
  const bool unbound = ::sched_getaffinity(::getpid(), sizeof allowed, &allowed) == 0 &&
                       CPU_COUNT(&allowed) == ::get_nprocs();
  if (ranks <= threshold::board_tree_ranks || unbound) return {};
  static const cache_place found = surroundings().place();
  return found;
}

}  // namespace

routine set_up_boards(const communicator& comm, const collective& call, collective_state& state) {
  constexpr std::uint64_t no_block = UINT64_MAX;
  const placement& hosts = *call.hosts();
  host_memory* host = table_of(comm).shared_memory();
  const process_group group = hosts.local_group();
  const int position = hosts.local_position(comm.rank());
  const bool alone = group.size() == 1;
  const bool willing = !alone && can_share(host, group);
  const std::size_t size = board::bytes_for(group.size());

  std::uint64_t block = no_block;
  if (position == 0 && willing) block = host->allocate(size).value_or(no_block);
  const mutable_buffer block_bytes{&block, sizeof block};
  const tree_links tree =
      hosts.one_host() ? hosts.tree(0, tree_shape::binomial) : hosts.tree_below_leader();
  co_await broadcast_down(comm, call, tree, block_bytes);

  mapping memory;
  if (willing && block != no_block && !call.spoiled()) memory = host->map(block, size);
  if (memory && hosts.one_host())
    board::place_of(memory, group.size(), position) = own_place(group.size());
  std::uint8_t ready = alone || memory ? 1 : 0;
  const mutable_buffer ready_bytes{&ready, sizeof ready};
  const reduction all(reduce_op::minimum, scalar_type::uint8);
  co_await reduce_by_messages(comm, call, ready_bytes, ready_bytes, all, no_root);

  // After a failed vote some ranks may use the board, so the block must stay theirs.
  if (call.spoiled()) co_return;
  state.has_boards = ready == 1;
  if (state.has_boards && !alone) {
    state.shared = std::make_unique<board>(*host, block, std::move(memory), group, position);
  } else if (position == 0 && block != no_block) {
    host->release(block, size);
  }
}

}  // namespace onward::detail
