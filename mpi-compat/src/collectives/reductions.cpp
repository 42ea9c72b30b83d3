// The collectives that combine data.

#include "collectives/call.hpp"
#include "data/op.hpp"

namespace onward::mpi {
namespace {

struct reduce_input {
  /// `receives`: this rank's receive buffer means something, so it may also hold the operand.
  [[gnu::always_inline]] reduce_input(const void* send, void* receive, MPI_Count count,
                                      MPI_Datatype datatype, MPI_Op handle, bool receives)
      : type(committed_type(datatype, count)),
        op(handle, type),
        out(receives ? buffer_of(receive, count, type) : mutable_buffer{}),
        in(receives && send == MPI_IN_PLACE ? out : buffer_of(send, count, type)) {}

  /// `make(comm, in, out, op)` returns the routine.
  template <class Make>
  void issue(collective_call call, Make make) const {
    call.hold(type, op.get());
    call.issue([make, from = in, to = out, how = op.owned()](const communicator& c) {
      return make(c, from, to, how);
    });
  }

  const datatype_object& type;
  checked_reduction op;
  mutable_buffer out;
  const_buffer in;
};

void check_in_place(const communicator& comm) {
  if (comm.is_inter()) fail(MPI_ERR_BUFFER, "MPI_IN_PLACE has no meaning on an intercommunicator");
}

/// In the root's own group of an intercommunicator, which has no operands.
void reduce_from_remote_group(collective_call call, const same_block& receive, int root) {
  const mutable_buffer out = root == this_root ? call.buffer(receive) : mutable_buffer{};
  call.issue([out, root](const communicator& c) {
    return reduce(c, const_buffer{}, out, reduction{}, root);
  });
}

template <class CountOf>
void reduce_and_scatter(collective_call call, const void* send, void* receive, CountOf count_of,
                        MPI_Datatype datatype, MPI_Op handle) {
  if (send == MPI_IN_PLACE) check_in_place(call.comm());
  const datatype_object& type = committed_type(datatype);
  detail::pooled_list<std::size_t> sizes(call.comm().size());
  MPI_Count total = 0;
  for (int rank = 0; rank != call.comm().size(); ++rank) {
    const MPI_Count count = count_of(rank);
    sizes[rank] = bytes_in(count, type.shape.size());
    if (__builtin_add_overflow(total, count, &total))
      fail(MPI_ERR_COUNT, "the sum of the counts does not fit in 63 bits");
  }
  const reduction op = checked_reduction(handle, type).owned();
  const const_buffer all = buffer_of(send == MPI_IN_PLACE ? receive : send, total, type);
  const mutable_buffer mine = buffer_of(receive, count_of(call.comm().rank()), type);
  call.hold(type, op);
  call.issue(
      [=](const communicator& c, detail::pooled_list<std::size_t>&& each) {
        return reduce_scatter(c, all, std::move(each), mine, op);
      },
      sizes);
}

}  // namespace

[[gnu::always_inline]] inline void mpi_reduce(const call_form& form, const void* send,
                                              void* receive, MPI_Count count, MPI_Datatype type,
                                              MPI_Op op, int root, comm_object& comm) {
  const communicator& ranks = comm.native;
  root = checked_root(ranks, root);
  if (root < 0) return reduce_from_remote_group({form, comm}, {receive, count, type}, root);
  const reduce_input x(send, receive, count, type, op, is_root_here(ranks, root));
  if (form.blocking()) return blocking::reduce(ranks, x.in, x.out, x.op.get(), root, form.site);
  x.issue({form, comm}, [root](const auto&... given) { return reduce(given..., root); });
}

[[gnu::always_inline]] inline void mpi_allreduce(const call_form& form, const void* send,
                                                 void* receive, MPI_Count count, MPI_Datatype type,
                                                 MPI_Op op, comm_object& comm) {
  if (send == MPI_IN_PLACE) check_in_place(comm.native);
  const reduce_input x(send, receive, count, type, op, true);
  if (form.blocking()) return blocking::allreduce(comm.native, x.in, x.out, x.op.get(), form.site);
  x.issue({form, comm}, [](const auto&... given) { return allreduce(given...); });
}

void mpi_reduce_scatter(const call_form& form, const void* send, void* receive,
                        integer_array counts, MPI_Datatype type, MPI_Op op, comm_object& comm) {
  reduce_and_scatter(
      {form, comm}, send, receive, [&](int rank) { return counts.at(rank, "recvcounts"); }, type,
      op);
}

void mpi_reduce_scatter_block(const call_form& form, const void* send, void* receive,
                              MPI_Count count, MPI_Datatype type, MPI_Op op, comm_object& comm) {
  reduce_and_scatter(
      {form, comm}, send, receive, [=](int /*rank*/) { return count; }, type, op);
}

void mpi_scan(const call_form& form, const void* send, void* receive, MPI_Count count,
              MPI_Datatype type, MPI_Op op, comm_object& comm) {
  one_group_of(comm);
  const reduce_input x(send, receive, count, type, op, true);
  if (form.blocking())
    return blocking::inclusive_scan(comm.native, x.in, x.out, x.op.get(), form.site);
  x.issue({form, comm}, [](const auto&... given) { return inclusive_scan(given...); });
}

void mpi_exscan(const call_form& form, const void* send, void* receive, MPI_Count count,
                MPI_Datatype type, MPI_Op op, comm_object& comm) {
  const bool receives = one_group_of(comm).rank() != 0 || send == MPI_IN_PLACE;
  const reduce_input x(send, receive, count, type, op, receives);
  if (form.blocking())
    return blocking::exclusive_scan(comm.native, x.in, x.out, x.op.get(), form.site);
  x.issue({form, comm}, [](const auto&... given) { return exclusive_scan(given...); });
}

}  // namespace onward::mpi
