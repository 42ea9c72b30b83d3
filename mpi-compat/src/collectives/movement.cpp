// The collectives that move data without combining it.

#include "collectives/call.hpp"

namespace onward::mpi {
namespace {

// A rank's block for itself is not a message, but it gets the error that a message would.
void check_own_block(const const_buffer& sent, const const_buffer& received) {
  if (sent.size == received.size) return;
  fail(sent.size > received.size ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
       "this rank sends itself %zu bytes, but expects %zu; the counts and types must agree",
       sent.size, received.size);
}

/// The single block of a gather or a scatter, at a rank that also has the blocks of all ranks.
template <class Blocks>
mutable_buffer own_block(collective_call& call, const same_block& mine, const Blocks& all,
                         bool sent, bool at_root = false) {
  if (call.comm().is_inter()) return call.buffer(mine);
  const mutable_buffer among_all = call.block(all, call.comm().rank());
  if (mine.base == MPI_IN_PLACE) return among_all;
  const mutable_buffer own = call.buffer(mine);
  const auto check = [&] { check_own_block(sent ? own : among_all, sent ? among_all : own); };
  // Only there do the other ranks' results not depend on this block.
  if (at_root && !std::is_same_v<Blocks, equal_blocks>) return call.passes(check) ? own : among_all;
  check();
  return own;
}

template <class Blocks>
void gather_blocks(collective_call call, const same_block& send, const Blocks& receive, int root) {
  root = call.root(root);
  const bool is_root = is_root_here(call.comm(), root);
  mutable_buffer mine;
  if (root >= 0) mine = is_root ? own_block(call, send, receive, true, true) : call.buffer(send);
  decltype(call.all<mutable_buffer>(receive)) all{};
  if (is_root) all = call.all<mutable_buffer>(receive);
  call.issue([=](const communicator& c,
                 decltype(all)&& to) { return gather(c, mine, std::move(to), root); },
             all);
}

template <class Blocks>
void scatter_blocks(collective_call call, const Blocks& send, const same_block& receive, int root) {
  root = call.root(root);
  const bool is_root = is_root_here(call.comm(), root);
  mutable_buffer mine;
  if (root >= 0)
    mine = is_root ? own_block(call, receive, send, false, true) : call.buffer(receive);
  decltype(call.all<const_buffer>(send)) all{};
  if (is_root) all = call.all<const_buffer>(send);
  call.issue([=](const communicator& c,
                 decltype(all)&& from) { return scatter(c, std::move(from), mine, root); },
             all);
}

template <class Blocks>
void allgather_blocks(const call_form& form, comm_object& comm, const same_block& send,
                      const Blocks& receive) {
  collective_call call(form, comm);
  const mutable_buffer mine = own_block(call, send, receive, true);
  auto all = call.all<mutable_buffer>(receive);
  if constexpr (std::is_same_v<Blocks, equal_blocks>) {
    if (form.blocking()) return blocking::allgather(call.comm(), mine, all, form.site);
  }
  call.issue(
      [=](const communicator& c, decltype(all)&& to) { return allgather(c, mine, std::move(to)); },
      all);
}

template <class Blocks>
void alltoall_blocks(const call_form& form, comm_object& comm, const Blocks& send,
                     const Blocks& receive) {
  collective_call call(form, comm);
  const bool inter = call.comm().is_inter();
  const Blocks& source = send.base == MPI_IN_PLACE && !inter ? receive : send;
  auto in = call.all<const_buffer>(source);
  auto out = call.all<mutable_buffer>(receive);
  if constexpr (std::is_same_v<Blocks, equal_blocks>) {
    if (!inter && in.size != out.size)
      check_own_block(call.block(source, 0), call.block(receive, 0));
    if (form.blocking()) return blocking::alltoall(call.comm(), in, out, form.site);
  } else if (!inter) {
    const int rank = call.comm().rank();
    if (!call.passes([&] { check_own_block(in[rank], out[rank]); })) in[rank] = out[rank];
  }
  call.issue([](const communicator& c, decltype(in)&& from,
                decltype(out)&& to) { return alltoall(c, std::move(from), std::move(to)); },
             in, out);
}

}  // namespace

[[gnu::always_inline]] inline void mpi_barrier(const call_form& form, comm_object& comm) {
  if (form.blocking()) return blocking::barrier(comm.native, form.site);
  collective_call(form, comm).issue([](const communicator& c) { return barrier(c); });
}

[[gnu::always_inline]] inline void mpi_bcast(const call_form& form, void* buffer, MPI_Count count,
                                             MPI_Datatype type, int root, comm_object& comm) {
  root = checked_root(comm.native, root);
  if (root == null_peer) [[unlikely]] {
    buffer = nullptr;
    count = 0;
    type = MPI_BYTE;
  }
  if (form.blocking()) {
    return blocking::broadcast(comm.native, buffer_of(buffer, count, committed_type(type, count)),
                               root, form.site);
  }
  collective_call call(form, comm);
  call.issue([data = call.buffer({buffer, count, type}), root](const communicator& c) {
    return broadcast(c, data, root);
  });
}

void mpi_gather(const call_form& form, const void* send, MPI_Count send_count,
                MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                MPI_Datatype receive_type, int root, comm_object& comm) {
  gather_blocks({form, comm}, {send, send_count, send_type},
                equal_blocks{receive, receive_count, receive_type}, root);
}

void mpi_gatherv(const call_form& form, const void* send, MPI_Count send_count,
                 MPI_Datatype send_type, void* receive, integer_array receive_counts,
                 integer_array receive_displacements, MPI_Datatype receive_type, int root,
                 comm_object& comm) {
  gather_blocks({form, comm}, {send, send_count, send_type},
                uneven_blocks{receive, receive_counts, receive_displacements, receive_type}, root);
}

void mpi_scatter(const call_form& form, const void* send, MPI_Count send_count,
                 MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                 MPI_Datatype receive_type, int root, comm_object& comm) {
  scatter_blocks({form, comm}, equal_blocks{send, send_count, send_type},
                 {receive, receive_count, receive_type}, root);
}

void mpi_scatterv(const call_form& form, const void* send, integer_array send_counts,
                  integer_array send_displacements, MPI_Datatype send_type, void* receive,
                  MPI_Count receive_count, MPI_Datatype receive_type, int root, comm_object& comm) {
  scatter_blocks({form, comm}, uneven_blocks{send, send_counts, send_displacements, send_type},
                 {receive, receive_count, receive_type}, root);
}

void mpi_allgather(const call_form& form, const void* send, MPI_Count send_count,
                   MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                   MPI_Datatype receive_type, comm_object& comm) {
  allgather_blocks(form, comm, {send, send_count, send_type},
                   equal_blocks{receive, receive_count, receive_type});
}

void mpi_allgatherv(const call_form& form, const void* send, MPI_Count send_count,
                    MPI_Datatype send_type, void* receive, integer_array receive_counts,
                    integer_array receive_displacements, MPI_Datatype receive_type,
                    comm_object& comm) {
  allgather_blocks(form, comm, {send, send_count, send_type},
                   uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
}

void mpi_alltoall(const call_form& form, const void* send, MPI_Count send_count,
                  MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                  MPI_Datatype receive_type, comm_object& comm) {
  alltoall_blocks(form, comm, equal_blocks{send, send_count, send_type},
                  equal_blocks{receive, receive_count, receive_type});
}

void mpi_alltoallv(const call_form& form, const void* send, integer_array send_counts,
                   integer_array send_displacements, MPI_Datatype send_type, void* receive,
                   integer_array receive_counts, integer_array receive_displacements,
                   MPI_Datatype receive_type, comm_object& comm) {
  alltoall_blocks(form, comm, uneven_blocks{send, send_counts, send_displacements, send_type},
                  uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
}

void mpi_alltoallw(const call_form& form, const void* send, integer_array send_counts,
                   integer_array send_displacements, const MPI_Datatype* send_types, void* receive,
                   integer_array receive_counts, integer_array receive_displacements,
                   const MPI_Datatype* receive_types, comm_object& comm) {
  alltoall_blocks(form, comm, typed_blocks{send, send_counts, send_displacements, send_types},
                  typed_blocks{receive, receive_counts, receive_displacements, receive_types});
}

}  // namespace onward::mpi
