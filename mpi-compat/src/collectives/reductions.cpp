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
    if (op.calls_user_code()) call.hold_handle(given.type);
  }

  const datatype_object& type;
  reduction op;
  mutable_buffer out;
  const_buffer in;
};

/// The last predefined operation on a predefined type. A reduction of a few numbers takes less time
/// than looking these up, and programs repeat the same one.
class recent_reduction {
 public:
  /// Whether the call is a repeat, with buffers that need no closer look.
  [[nodiscard]] bool covers(const reduce_arguments& given) const noexcept {
    return op_ && given.op == op_handle_ && given.type == type_handle_ && given.count > 0 &&
           given.send != nullptr && given.receive != nullptr && given.receive != MPI_IN_PLACE;
  }
  void remember(const reduce_arguments& given, const reduce_input& checked) {
    if (concurrent || checked.op.calls_user_code() || !checked.type.predefined() ||
        !checked.type.shape.contiguous(2) || checked.type.shape.size() == 0) {
      return;
    }
    op_handle_ = given.op;
    type_handle_ = given.type;
    op_ = checked.op;
    element_size_ = checked.type.shape.size();
  }

  [[nodiscard]] const reduction& op() const noexcept { return op_; }
  [[nodiscard]] std::size_t element_size() const noexcept { return element_size_; }

 private:
  MPI_Op op_handle_{};
  MPI_Datatype type_handle_{};
  reduction op_;
  std::size_t element_size_ = 0;
};

constinit recent_reduction last_allreduce;

[[gnu::noinline]] void allreduce_afresh(const communicator& comm, const reduce_arguments& given,
                                        call_site site) {
  const reduce_input x(given, true);
  last_allreduce.remember(given, x);
  blocking::allreduce(comm, x.in, x.out, x.op, site);
}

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
  const reduction op = reduction_of(given.op, type);
  call.hold(type);
  if (op.calls_user_code()) call.hold_handle(given.type);
  return reduce_scatter(
      call.comm(), buffer_of(given.send == MPI_IN_PLACE ? given.receive : given.send, total, type),
      std::move(sizes), buffer_of(given.receive, counts[call.comm().rank()], type), op);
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
    const reduce_arguments given{send, receive, count, type, op};
    if (!last_allreduce.covers(given)) return allreduce_afresh(c, given, site);
    const std::size_t size = count * last_allreduce.element_size();
    blocking::allreduce(c, {send == MPI_IN_PLACE ? receive : send, size}, {receive, size},
                        last_allreduce.op(), site);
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
