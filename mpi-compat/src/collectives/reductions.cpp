// The collectives that combine data.

#include "collectives/call.hpp"
#include "data/op.hpp"

namespace onward::mpi {
namespace {

struct reduce_arguments {
  const void* send;
  void* receive;
  int count;
  MPI_Datatype type;
  MPI_Op op;
};

struct reduce_input {
  /// `receives`: this rank's receive buffer means something, so it may also hold the operand.
  [[gnu::always_inline]] reduce_input(const reduce_arguments& given, bool receives)
      : type(committed_type(given.type)),
        op(reduction_of(given.op, type)),
        out(receives ? buffer_of(given.receive, given.count, type) : mutable_buffer{}),
        in(receives && given.send == MPI_IN_PLACE ? out
                                                  : buffer_of(given.send, given.count, type)) {}
  reduce_input(collective_call& call, const reduce_arguments& given, bool receives)
      : reduce_input(given, receives) {
    if (in.shape != nullptr) call.hold(type);
  }

  const datatype_object& type;
  reduction op;
  mutable_buffer out;
  const_buffer in;
};

routine reduce_of(collective_call& call, const reduce_arguments& given, int root) {
  const reduce_input x(call, given, call.comm().rank() == call.root(root));
  return reduce(call.comm(), x.in, x.out, x.op, root);
}

routine allreduce_of(collective_call& call, const reduce_arguments& given) {
  const reduce_input x(call, given, true);
  return allreduce(call.comm(), x.in, x.out, x.op);
}

routine scan_of(collective_call& call, const reduce_arguments& given) {
  const reduce_input x(call, given, true);
  return inclusive_scan(call.comm(), x.in, x.out, x.op);
}

routine exscan_of(collective_call& call, const reduce_arguments& given) {
  const reduce_input x(call, given, call.comm().rank() != 0 || given.send == MPI_IN_PLACE);
  return exclusive_scan(call.comm(), x.in, x.out, x.op);
}

routine reduce_scatter_of(collective_call& call, const reduce_arguments& given,
                          std::span<const int> counts) {
  const datatype_object& type = committed_type(given.type);
  std::vector<std::size_t> sizes;
  sizes.reserve(counts.size());
  MPI_Count total = 0;
  for (const int count : counts) {
    sizes.push_back(checked_count(count) * type.shape.size());
    total += count;
  }
  call.hold(type);
  return reduce_scatter(
      call.comm(), buffer_of(given.send == MPI_IN_PLACE ? given.receive : given.send, total, type),
      std::move(sizes), buffer_of(given.receive, counts[call.comm().rank()], type),
      reduction_of(given.op, type));
}

}  // namespace

ONWARD_MPI(Reduce, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           int root, MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    const communicator& c = comm_of(comm).native;
    const reduce_input x({send, receive, count, type, op}, c.rank() == checked_root(c, root));
    blocking::reduce(c, x.in, x.out, x.op, root, site);
  });
}

ONWARD_MPI(Ireduce, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           int root, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return reduce_of(call, {send, receive, count, type, op}, root);
  });
}

ONWARD_MPI(Allreduce, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    const communicator& c = comm_of(comm).native;
    const reduce_input x({send, receive, count, type, op}, true);
    blocking::allreduce(c, x.in, x.out, x.op, site);
  });
}

ONWARD_MPI(Iallreduce, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return allreduce_of(call, {send, receive, count, type, op});
  });
}

ONWARD_MPI(Reduce_scatter, const void* send, void* receive, const int counts[], MPI_Datatype type,
           MPI_Op op, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return reduce_scatter_of(call, {send, receive, 0, type, op}, call.counts(counts));
  });
}

ONWARD_MPI(Ireduce_scatter, const void* send, void* receive, const int counts[], MPI_Datatype type,
           MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return reduce_scatter_of(call, {send, receive, 0, type, op}, call.counts(counts));
  });
}

ONWARD_MPI(Reduce_scatter_block, const void* send, void* receive, int count, MPI_Datatype type,
           MPI_Op op, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return reduce_scatter_of(call, {send, receive, count, type, op},
                             std::vector<int>(call.comm().size(), count));
  });
}

ONWARD_MPI(Ireduce_scatter_block, const void* send, void* receive, int count, MPI_Datatype type,
           MPI_Op op, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return reduce_scatter_of(call, {send, receive, count, type, op},
                             std::vector<int>(call.comm().size(), count));
  });
}

ONWARD_MPI(Scan, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return scan_of(call, {send, receive, count, type, op});
  });
}

ONWARD_MPI(Iscan, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return scan_of(call, {send, receive, count, type, op});
  });
}

ONWARD_MPI(Exscan, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return exscan_of(call, {send, receive, count, type, op});
  });
}

ONWARD_MPI(Iexscan, const void* send, void* receive, int count, MPI_Datatype type, MPI_Op op,
           MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return exscan_of(call, {send, receive, count, type, op});
  });
}

}  // namespace onward::mpi
