// Which of a collective's arguments matter on this rank, and what goes to whom.

#include <algorithm>
#include <set>

#include "check/checked_call.hpp"
#include "data/op.hpp"
#include "topologies/topology.hpp"

namespace onward::mpi {
namespace {

/// Whether this rank exchanges data with the root, which within one group the root does too.
bool faces_root(int root) noexcept { return root >= 0; }

}  // namespace

void checked_call::join_comm(MPI_Comm comm) {
  comm_ = &comm_of(comm);
  joins(comm_->native);
}

void checked_call::use(flow way, const const_buffer& memory) {
  way == flow::out ? reads(memory) : writes(memory);
}

void checked_call::tell(flow way, int peer, check::signature types) {
  way == flow::out ? gives(peer, types) : takes(peer, types);
}

void checked_call::move(flow way, const operand& data, int peer, bool owns_memory) {
  const int peers = comm_->native.peer_count();
  for (int i = 0; i != (data.uneven ? peers : 1); ++i) {
    const typed_memory part = resolve(data, i, data.blocks && !data.uneven ? peers : 1);
    if (owns_memory) use(way, part.memory);
    tell(way, data.uneven ? i : peer, part.types);
  }
}

void checked_call::root(int rank) {
  const communicator& comm = comm_->native;
  if (comm.is_inter() && rank == MPI_PROC_NULL) return;
  if (comm.is_inter() && rank == MPI_ROOT) return rooted_at(check::everyone);
  if (rank < 0 || rank >= comm.peer_count()) fail(MPI_ERR_ROOT, "there is no such root");
  rooted_at(rank);
}

bool checked_call::is_root(int rank) const noexcept {
  return rank == (comm_->native.is_inter() ? MPI_ROOT : comm_->native.rank());
}

void checked_call::broadcast(const operand& data, int from) {
  root(from);
  if (is_root(from)) return move(flow::out, data);
  if (faces_root(from)) move(flow::in, data, from);
}

void checked_call::gather(const operand& own, const operand& all, int to) {
  root(to);
  if (is_root(to)) move(flow::in, all);
  if (faces_root(to) && !(is_root(to) && own.in_place())) move(flow::out, own, to);
}

void checked_call::scatter(const operand& all, const operand& own, int from) {
  root(from);
  if (is_root(from)) move(flow::out, all);
  if (faces_root(from) && !(is_root(from) && own.in_place())) move(flow::in, own, from);
}

void checked_call::exchange(const operand& out, const operand& in) {
  move(flow::in, in);
  if (!out.in_place()) return move(flow::out, out);
  if (out.blocks) return move(flow::out, in, check::everyone, false);
  gives(check::everyone, resolve(in, comm_->native.rank()).types);
}

void checked_call::neighbours(const operand& out, const operand& in) {
  if (!comm_->topology) fail(MPI_ERR_TOPOLOGY, "there are no neighbours");
  const auto move_blocks = [&](flow way, const operand& data, const std::vector<int>& peers) {
    // Of several blocks between the same two ranks, one would be compared with another.
    const std::multiset<int> all(peers.begin(), peers.end());
    for (int i = 0; i != std::ssize(peers); ++i) {
      if (peers[i] == MPI_PROC_NULL) continue;
      const typed_memory part = resolve(data, i);
      if (data.blocks) use(way, part.memory);
      if (all.count(peers[i]) == 1) tell(way, peers[i], part.types);
    }
  };
  const std::vector<int>& destinations = comm_->topology->destinations;
  move_blocks(flow::out, out, destinations);
  move_blocks(flow::in, in, comm_->topology->sources);
  if (!out.blocks && std::ranges::any_of(destinations, [](int to) { return to >= 0; })) input(out);
}

void checked_call::reduce(const void* from, const operand& result, MPI_Op op) {
  agrees_on(op_of(op).name);
  exchange(one(from, result.count, result.type), result);
}

void checked_call::reduce(const void* from, const operand& result, MPI_Op op, int to) {
  if (is_root(to) || faces_root(to)) agrees_on(op_of(op).name);
  gather(one(from, result.count, result.type), result, to);
}

void checked_call::reduce_before(const void* from, const operand& result, MPI_Op op) {
  if (comm_->native.rank() != 0 || from == MPI_IN_PLACE) return reduce(from, result, op);
  agrees_on(op_of(op).name);
  move(flow::out, one(from, result.count, result.type));
}

void checked_call::reduce_scatter(const void* from, const operand& results, MPI_Op op) {
  const communicator& comm = comm_->native;
  const auto count_of = [&](int rank) {
    return checked_count(results.uneven ? results.uneven->counts.at(rank, "counts")
                                        : results.count);
  };
  MPI_Count total = 0;
  for (int rank = 0; rank != comm.size(); ++rank) total += count_of(rank);
  const bool in_place = from == MPI_IN_PLACE;
  const typed_memory whole = resolve(one(in_place ? results.base : from, total, results.type));
  agrees_on(op_of(op).name);
  gives(check::everyone, whole.types);
  takes(check::everyone, whole.types);
  use(in_place ? flow::in : flow::out, whole.memory);
  if (!in_place) output(one(results.base, count_of(comm.rank()), results.type));
}

}  // namespace onward::mpi
