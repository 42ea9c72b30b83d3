#include "collectives/two_levels.hpp"

#include "collectives/algorithms.hpp"
#include "collectives/board_wait.hpp"
#include "collectives/partial_results.hpp"
#include "collectives/plans.hpp"

namespace onward::detail::two_levels {
namespace {

/// A leader's rank on its host's board.
constexpr int leader = 0;

/// The leader takes in the operands of its host.
struct operands_plan : signal_plan<everyone, leader> {
  [[nodiscard]] std::size_t payload_size(std::size_t /*round*/) const noexcept { return in.size; }
  void write(std::size_t /*round*/, std::byte* payload) const noexcept {
    std::memcpy(payload, in.data, in.size);
  }
  void read(std::size_t /*round*/, const board& shared) const noexcept {
    for (int at = leader + 1; at != shared.size(); ++at) {
      sums->add_rank(ranks[at], shared.payload_of(at));
    }
  }

  const_buffer in;
  std::span<const int> ranks;
  partial_results* sums;
};

/// Leaders swap what they have in doubling steps. If their number is no power of two, the first few
/// go in pairs, of which only the lower takes part.
routine combine_among_leaders(const communicator& comm, const collective& call,
                              partial_results& sums, mutable_buffer out) {
  const placement& hosts = *call.hosts();
  const bracketing brackets(hosts.leader_count());
  const int index = hosts.leader_index(comm.rank());
  const int leaf = brackets.leaf_of(index);
  const int twin = brackets.is_pair(leaf) ? hosts.leader(index ^ 1) : nobody;
  if (index != brackets.first_rank(leaf)) {
    co_await call.exchange(sums.bytes(), twin, out, twin);
    co_return;
  }

  scratch theirs(sums.most_bytes());
  for (int width = twin == nobody ? 1 : 0; width < brackets.leaves();
       width = std::max(1, 2 * width)) {
    const int partner = width == 0 ? twin : hosts.leader(brackets.first_rank(leaf ^ width));
    receive_operation receive = call.unchecked_receive(theirs.all(), partner);
    receive.start();
    if (width != 0) co_await call.send(sums.bytes(), partner);
    co_await receive;
    if (!call.spoiled()) sums.add_all(theirs.data(), receive.result().size);
  }
  if (!call.spoiled()) copy(sums.whole(), out);
  if (twin != nobody) co_await call.send(out, twin);
}

}  // namespace

routine barrier(const communicator& comm, const collective& call) {
  if (leftover rest = start_on_board(call, signal_plan<everyone, leader>{})) co_await *rest;
  if (call.hosts()->leads()) co_await barrier_among_leaders(comm, call);
  if (leftover rest = start_on_board(call, signal_plan<leader, everyone>{})) co_await *rest;
}

routine broadcast(const communicator& comm, const collective& call, mutable_buffer data, int root) {
  const placement& hosts = *call.hosts();
  const int entry = hosts.entry(root);
  if (entry == comm.rank()) {
    const tree_links tree = hosts.tree_between_hosts(root, tree_shape::binomial);
    co_await broadcast_down(comm, call, tree, data);
  }
  const broadcast_plan plan(data, hosts.local_position(entry));
  if (leftover rest = start_on_board(call, plan)) co_await *rest;
}

routine allreduce(const communicator& comm, const collective& call, const_buffer in,
                  mutable_buffer out, const reduction& op) {
  const placement& hosts = *call.hosts();
  std::optional<partial_results> sums;
  if (hosts.leads()) {
    sums.emplace(op, in.size, comm.size(), hosts.most_subtrees())
        .add_rank(comm.rank(), static_cast<const std::byte*>(in.data));
  }
  const operands_plan plan{{}, in, hosts.local_ranks(), sums ? &*sums : nullptr};
  if (leftover rest = start_on_board(call, plan)) co_await *rest;
  if (sums) co_await combine_among_leaders(comm, call, *sums, out);
  if (leftover rest = start_on_board(call, broadcast_plan(out, leader))) co_await *rest;
}

routine allgather(const communicator& comm, const collective& call, const_buffer mine,
                  const blocks<mutable_buffer>& all) {
  const placement& hosts = *call.hosts();
  const std::size_t block = mine.size;
  packed_output whole(all.whole());
  const auto blocks_of = [&](int first, int end) {
    return slice(whole.bytes(), first * block, (end - first) * block);
  };
  const std::span<const int> local = hosts.local_ranks();
  const blocks<mutable_buffer> here(blocks_of(local.front(), local.back() + 1),
                                    static_cast<int>(local.size()));
  if (local.size() == 1) copy_unless_in_place(mine, here[0]);
  if (leftover rest = start_on_board(call, gather_plan(mine, here, block, leader))) co_await *rest;

  if (hosts.leads()) {
    const std::span<const int> leaders = hosts.leaders();
    pooled_list<mutable_buffer> of_hosts;
    for (std::size_t i = 0; i != leaders.size(); ++i) {
      of_hosts.push_back(
          blocks_of(leaders[i], i + 1 != leaders.size() ? leaders[i + 1] : comm.size()));
    }
    const blocks<mutable_buffer> by_host(std::move(of_hosts));
    co_await allgather_by_messages(comm, call, by_host, leaders);
  }
  if (leftover rest = start_on_board(call, broadcast_plan(whole.bytes(), leader))) co_await *rest;
  if (!call.spoiled()) whole.flush();
}

}  // namespace onward::detail::two_levels
