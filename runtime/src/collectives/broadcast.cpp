#include "collectives/algorithms.hpp"
#include "collectives/between_groups.hpp"
#include "collectives/checks.hpp"
#include "collectives/plans.hpp"
#include "collectives/run.hpp"
#include "collectives/two_levels.hpp"
#include "observe/thresholds.hpp"

namespace onward {
namespace detail {
namespace {

struct broadcast_call {
  broadcast_call(const communicator& comm, const mutable_buffer& buffer, int root)
      : terms{collective_kind::broadcast, root, buffer.size, true,
              buffer.size <= threshold::broadcast_piece},
        data(buffer) {
    check_rank(terms.kind, comm, root, "root");
  }

  template <class Use>
  auto on_board(const communicator& /*comm*/, Use use) const {
    return use(broadcast_plan(data, terms.root));
  }
  routine in_two_levels(const communicator& comm, const collective& call) const {
    return two_levels::broadcast(comm, call, data, terms.root);
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    return broadcast_by_messages(comm, call, data, terms.root);
  }

  collective_terms terms;
  mutable_buffer data;
};

}  // namespace

routine broadcast_down(const communicator& /*comm*/, const collective& call, const tree_links& tree,
                       mutable_buffer data, std::size_t piece) {
  const pieces parts{data.size, piece};
  std::vector<outgoing_block> outgoing;
  // Each step takes in one piece, and passes on the one before.
  for (std::size_t step = 0; step <= parts.count(); ++step) {
    const bool last = step == parts.count();
    const mutable_buffer next =
        last ? mutable_buffer{} : slice(data, parts.offset(step), parts.length(step));
    const incoming_block incoming{next, tree.parent};
    const bool receives = !last && tree.parent != nobody;
    if (!outgoing.empty()) {
      co_await call.transfer(outgoing, std::span(&incoming, receives ? 1 : 0));
    } else if (receives) {
      co_await call.receive(next, tree.parent);
    }
    if (last) break;
    outgoing.clear();
    for (const int child : tree.children) outgoing.push_back({next, child});
  }
}

routine broadcast_by_messages(const communicator& comm, const collective& call, mutable_buffer data,
                              int root) {
  if (comm.size() <= 2 || data.size <= threshold::broadcast_piece) {
    const tree_links tree = call.hosts()->tree(root, tree_shape::binomial);
    co_await broadcast_down(comm, call, tree, data);
    co_return;
  }
  tally(counter::pipelined_broadcasts);
  const tree_links tree = call.hosts()->tree(root, tree_shape::binary);
  packed_output whole(data);
  if (comm.rank() == root) copy_unless_in_place(data, whole.bytes());
  co_await broadcast_down(comm, call, tree, whole.bytes(), threshold::broadcast_piece);
  if (comm.rank() != root) whole.flush();
}

}  // namespace detail

routine broadcast(const communicator& comm, const mutable_buffer& data, int root, call_site site) {
  if (comm.is_inter()) return detail::between_groups::broadcast(comm, data, root, site);
  return detail::routine_for(comm, site, [&] { return detail::broadcast_call(comm, data, root); });
}

void blocking::broadcast(const communicator& comm, const mutable_buffer& data, int root,
                         call_site site) {
  if (comm.is_inter()) [[unlikely]] {
    return detail::wait_or_throw(onward::broadcast(comm, data, root), site);
  }
  detail::run_blocking(comm, detail::broadcast_call(comm, data, root), site);
}

}  // namespace onward
