// Each collective of an intercommunicator is made of messages across it, and of the ordinary
// algorithms within each group. A group's rank 0 is its leader.

#include "collectives/between_groups.hpp"

#include <algorithm>

#include "collectives/algorithms.hpp"
#include "collectives/checks.hpp"

namespace onward::detail::between_groups {

/// Every rank takes a place in both orders at once, even if it has no part in one, so the two never
/// drift apart. They have one owner, so a failed step in either spoils both.
struct inter_call {
  inter_call(const communicator& comm, const routine& self, const collective_terms& terms)
      : local(state_of(comm).local_half), across(comm, self, terms), within(local, self, terms) {}

  [[nodiscard]] bool leads() const noexcept { return local.rank() == 0; }
  /// From the leader to its group.
  [[nodiscard]] routine spread(mutable_buffer data) const {
    return broadcast_by_messages(local, within, data, 0);
  }

  const communicator& local;
  collective across;
  collective within;
};

// Not for inter_call: in a unity build, GCC 16 crashes on run_between if that type is file-local.
namespace {

/// The groups may differ in their roots and sizes, so the terms hold neither.
template <class Steps, class... Arguments>
routine run_between(communicator comm, collective_kind kind, bool calls_user_code, Steps steps,
                    Arguments... arguments) {
  routine& self = co_await this_routine{};
  const collective_terms terms{kind};
  inter_call call(comm, self, terms);
  if (calls_user_code) self.keep_on_application_thread();
  if (!call.across.ready()) co_await call.across.prepare();
  if (!call.within.ready()) co_await call.within.prepare();
  routine work = named(self.site(), steps(comm, call, arguments...));
  co_await work;
}

/// Gives every rank the `theirs` that the other group's leader has as `ours`.
routine trade(const communicator& /*comm*/, const inter_call& call, const_buffer ours,
              mutable_buffer theirs) {
  if (call.leads()) co_await call.across.exchange(ours, 0, theirs, 0);
  co_await call.spread(theirs);
}

routine barrier_steps(const communicator& comm, const inter_call& call) {
  const tree_links tree = call.within.hosts()->tree(0, tree_shape::binomial);
  for (const int child : tree.children) co_await call.within.receive({}, child);
  if (!call.leads()) co_await call.within.send({}, tree.parent);
  co_await trade(comm, call, {}, {});
}

routine broadcast_steps(const communicator& /*comm*/, const inter_call& call, mutable_buffer data,
                        int root) {
  if (root == this_root) co_await call.across.send(data, 0);
  if (root < 0) co_return;
  if (call.leads()) co_await call.across.receive(data, root);
  co_await call.spread(data);
}

routine direct_steps(const communicator& /*comm*/, const inter_call& call,
                     const std::vector<outgoing_block>& outgoing,
                     const std::vector<incoming_block>& incoming) {
  return call.across.transfer(outgoing, incoming);
}

routine allgather_steps(const communicator& /*comm*/, const inter_call& call, const_buffer mine,
                        const std::vector<incoming_block>& all) {
  std::size_t total = 0;
  for (const incoming_block& block : all) total += block.data.size;
  scratch packed(total);
  std::vector<incoming_block> parts;
  for (std::size_t offset = 0; const incoming_block& block : all) {
    parts.push_back({packed.part(offset, block.data.size), block.from});
    offset += block.data.size;
  }
  const outgoing_block own{mine, 0};
  co_await call.across.transfer(std::span(&own, 1),
                                std::span(parts).first(call.leads() ? parts.size() : 0));
  co_await call.spread(packed.all());
  if (call.across.spoiled()) co_return;
  for (std::size_t i = 0; i < all.size(); ++i) copy_unless_in_place(parts[i].data, all[i].data);
}

/// Only the leader's `sum` has room.
routine reduce_at_leader(const communicator& /*comm*/, const inter_call& call, const_buffer in,
                         scratch& sum, const reduction& op) {
  if (op.calls_user_code()) (co_await this_routine{}).keep_on_application_thread();
  const packed_input operand(in);
  const mutable_buffer out{call.leads() ? sum.data() : nullptr, in.size};
  co_await reduce_by_messages(call.local, call.within, operand.bytes(), out, op, 0);
}

routine reduce_steps(const communicator& comm, const inter_call& call, const_buffer in,
                     mutable_buffer out, const reduction& op, int root) {
  if (root == this_root) co_await call.across.receive(out, 0);
  if (root < 0) co_return;
  scratch sum(call.leads() ? in.size : 0);
  co_await reduce_at_leader(comm, call, in, sum, op);
  if (call.leads()) co_await call.across.send(sum.all(), root);
}

routine allreduce_steps(const communicator& comm, const inter_call& call, const_buffer in,
                        mutable_buffer out, const reduction& op) {
  scratch sum(call.leads() ? in.size : 0);
  co_await reduce_at_leader(comm, call, in, sum, op);
  co_await trade(comm, call, sum.all(), out);
}

routine reduce_scatter_steps(const communicator& comm, const inter_call& call, const_buffer all,
                             const std::vector<std::size_t>& offsets, mutable_buffer mine,
                             const reduction& op) {
  scratch sum(call.leads() ? all.size : 0);
  co_await reduce_at_leader(comm, call, all, sum, op);
  if (!call.leads()) {
    co_await call.within.receive(mine, 0);
    co_return;
  }
  scratch theirs(all.size);
  co_await call.across.exchange(sum.all(), 0, theirs.all(), 0);
  std::vector<outgoing_block> outgoing;
  for (int rank = 1; rank < comm.size(); ++rank) {
    outgoing.push_back({theirs.part(offsets[rank], offsets[rank + 1] - offsets[rank]), rank});
  }
  co_await call.within.transfer(outgoing, {});
  if (!call.across.spoiled()) copy_unless_in_place(theirs.part(0, mine.size), mine);
}

/// What a rank asks of a new communicator, with a context that it offers for it.
struct wish {
  std::uint64_t context;
  int colour;
  int key;
};

/// The members of one group that have a colour, by key and then by rank.
struct selection {
  selection(const process_group& group, const std::vector<wish>& wishes, int colour) {
    for (int rank = 0; rank < group.size(); ++rank) {
      if (wishes[rank].colour == colour) members.push_back(rank);
    }
    std::ranges::stable_sort(members, {}, [&](int rank) { return wishes[rank].key; });
    if (!members.empty()) first = wishes[members.front()];
    for (int& member : members) member = group.members()[member];
  }

  std::vector<int> members;
  wish first{};
};

/// Of the two groups, exactly one.
bool comes_first(const communicator& comm) {
  return comm.members().front() == state_of(comm).everyone.members().front();
}

routine regroup_steps(const communicator& comm, const inter_call& call, int colour, int key,
                      communicator* result) {
  const communicator_state& state = state_of(comm);
  std::vector<wish> ours(comm.size());
  std::vector<wish> theirs(comm.peer_count());
  ours[comm.rank()] = {state.table->new_context(state.everyone), colour, key};
  const blocks<mutable_buffer> all(buffer(ours), comm.size());
  co_await allgather_by_messages(call.local, call.within, all);
  co_await trade(comm, call, buffer(ours), buffer(theirs));
  *result = {};
  if (call.across.spoiled() || colour < 0) co_return;

  selection near(state.group, ours, colour);
  selection far(state.remote, theirs, colour);
  if (far.members.empty()) co_return;
  const std::uint64_t context = (comes_first(comm) ? near : far).first.context;
  if (call.across.kind != collective_kind::merge) {
    *result = state.table->make(context, process_group(std::move(near.members)),
                                process_group(std::move(far.members)));
    co_return;
  }
  if (near.first.key == far.first.key ? !comes_first(comm) : near.first.key > far.first.key) {
    std::swap(near, far);
  }
  near.members.insert(near.members.end(), far.members.begin(), far.members.end());
  *result = state.table->make(context, process_group(std::move(near.members)));
}

void check_root_between(collective_kind kind, const communicator& comm, int root) {
  if (root == this_root || root == null_peer || (root >= 0 && root < comm.peer_count())) return;
  reject(kind, "root " + std::to_string(root) +
                   " is not in the remote group, whose ranks are 0 to " +
                   std::to_string(comm.peer_count() - 1) +
                   "; in the root's own group, pass this_root or null_peer");
}

// A block for each rank of the remote group.

template <class Block, class Buffer>
std::vector<Block> remote_blocks(collective_kind kind, const communicator& comm,
                                 const pooled_list<Buffer>& all) {
  check_block_count(kind, comm.peer_count(), all.size());
  std::vector<Block> list;
  list.reserve(all.size());
  for (int rank = 0; rank < comm.peer_count(); ++rank) list.push_back({all[rank], rank});
  return list;
}

template <class Block, class Buffer>
std::vector<Block> remote_blocks(collective_kind kind, const communicator& comm,
                                 const Buffer& all) {
  check_equal_blocks(kind, comm.peer_count(), all);
  const blocks<Buffer> parts(all, comm.peer_count());
  std::vector<Block> list;
  list.reserve(comm.peer_count());
  for (int rank = 0; rank < comm.peer_count(); ++rank) list.push_back({parts[rank], rank});
  return list;
}

routine directly(const communicator& comm, collective_kind kind,
                 std::vector<outgoing_block> outgoing, std::vector<incoming_block> incoming,
                 call_site site) {
  return named(site, run_between(comm, kind, false, &direct_steps, std::move(outgoing),
                                 std::move(incoming)));
}

}  // namespace

routine barrier(const communicator& comm, call_site site) {
  return named(site, run_between(comm, collective_kind::barrier, false, &barrier_steps));
}

routine broadcast(const communicator& comm, mutable_buffer data, int root, call_site site) {
  constexpr auto kind = collective_kind::broadcast;
  check_root_between(kind, comm, root);
  return named(site, run_between(comm, kind, false, &broadcast_steps, data, root));
}

template <class All>
routine gather(const communicator& comm, const_buffer mine, const All& all, int root,
               call_site site) {
  constexpr auto kind = collective_kind::gather;
  check_root_between(kind, comm, root);
  if (root == null_peer) return directly(comm, kind, {}, {}, site);
  if (root != this_root) return directly(comm, kind, {{mine, root}}, {}, site);
  return directly(comm, kind, {}, remote_blocks<incoming_block>(kind, comm, all), site);
}

template <class All>
routine scatter(const communicator& comm, const All& all, mutable_buffer mine, int root,
                call_site site) {
  constexpr auto kind = collective_kind::scatter;
  check_root_between(kind, comm, root);
  if (root == null_peer) return directly(comm, kind, {}, {}, site);
  if (root != this_root) return directly(comm, kind, {}, {{mine, root}}, site);
  return directly(comm, kind, remote_blocks<outgoing_block>(kind, comm, all), {}, site);
}

template <class All>
routine allgather(const communicator& comm, const_buffer mine, const All& all, call_site site) {
  constexpr auto kind = collective_kind::allgather;
  return named(site, run_between(comm, kind, false, &allgather_steps, mine,
                                 remote_blocks<incoming_block>(kind, comm, all)));
}

template <class In, class Out>
routine alltoall(const communicator& comm, const In& all_in, const Out& all_out, call_site site) {
  constexpr auto kind = collective_kind::alltoall;
  auto outgoing = remote_blocks<outgoing_block>(kind, comm, all_in);
  // So that the ranks do not all begin with the same receiver.
  std::rotate(outgoing.begin(), outgoing.begin() + comm.rank() % comm.peer_count(), outgoing.end());
  return directly(comm, kind, std::move(outgoing),
                  remote_blocks<incoming_block>(kind, comm, all_out), site);
}

using inputs = pooled_list<const_buffer>;
using outputs = pooled_list<mutable_buffer>;
template routine gather(const communicator&, const_buffer, const mutable_buffer&, int, call_site);
template routine gather(const communicator&, const_buffer, const outputs&, int, call_site);
template routine scatter(const communicator&, const const_buffer&, mutable_buffer, int, call_site);
template routine scatter(const communicator&, const inputs&, mutable_buffer, int, call_site);
template routine allgather(const communicator&, const_buffer, const mutable_buffer&, call_site);
template routine allgather(const communicator&, const_buffer, const outputs&, call_site);
template routine alltoall(const communicator&, const const_buffer&, const mutable_buffer&,
                          call_site);
template routine alltoall(const communicator&, const inputs&, const outputs&, call_site);

routine reduce(const communicator& comm, const_buffer in, mutable_buffer out, const reduction& op,
               int root, call_site site) {
  constexpr auto kind = collective_kind::reduce;
  check_root_between(kind, comm, root);
  if (root >= 0) check_elements(kind, op, in.size);
  return named(site, run_between(comm, kind, root >= 0 && op.calls_user_code(), &reduce_steps, in,
                                 out, op, root));
}

routine allreduce(const communicator& comm, const_buffer in, mutable_buffer out,
                  const reduction& op, call_site site) {
  constexpr auto kind = collective_kind::allreduce;
  check_elements(kind, op, in.size);
  return named(site, run_between(comm, kind, op.calls_user_code(), &allreduce_steps, in, out, op));
}

routine reduce_scatter(const communicator& comm, const_buffer all, std::vector<std::size_t> offsets,
                       mutable_buffer mine, const reduction& op, call_site site) {
  return named(site, run_between(comm, collective_kind::reduce_scatter, op.calls_user_code(),
                                 &reduce_scatter_steps, all, std::move(offsets), mine, op));
}

routine split(const communicator& comm, collective_kind kind, int colour, int key,
              communicator& result, call_site site) {
  return named(site, run_between(comm, kind, false, &regroup_steps, colour, key, &result));
}

}  // namespace onward::detail::between_groups
