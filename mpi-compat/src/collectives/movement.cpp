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
                         bool sent) {
  const mutable_buffer among_all = call.block(all, call.comm().rank());
  if (mine.base == MPI_IN_PLACE) return among_all;
  const mutable_buffer own = call.buffer(mine);
  check_own_block(sent ? own : among_all, sent ? among_all : own);
  return own;
}

template <class Blocks>
routine gather_of(collective_call& call, const same_block& send, const Blocks& receive, int root) {
  using all_type = decltype(call.all<mutable_buffer>(receive));
  if (call.comm().rank() != call.root(root)) {
    return gather(call.comm(), call.buffer(send), all_type{}, root);
  }
  const mutable_buffer mine = own_block(call, send, receive, true);
  return gather(call.comm(), mine, call.all<mutable_buffer>(receive), root);
}

template <class Blocks>
routine scatter_of(collective_call& call, const Blocks& send, const same_block& receive, int root) {
  using all_type = decltype(call.all<const_buffer>(send));
  if (call.comm().rank() != call.root(root)) {
    return scatter(call.comm(), all_type{}, call.buffer(receive), root);
  }
  const mutable_buffer mine = own_block(call, receive, send, false);
  return scatter(call.comm(), call.all<const_buffer>(send), mine, root);
}

template <class Blocks>
routine allgather_of(collective_call& call, const same_block& send, const Blocks& receive) {
  const mutable_buffer mine = own_block(call, send, receive, true);
  return allgather(call.comm(), mine, call.all<mutable_buffer>(receive));
}

template <class Blocks>
Blocks alltoall_source(collective_call& call, const Blocks& send, const Blocks& receive) {
  const Blocks& source = send.base == MPI_IN_PLACE ? receive : send;
  check_own_block(call.block(source, call.comm().rank()), call.block(receive, call.comm().rank()));
  return source;
}

template <class Blocks>
routine alltoall_of(collective_call& call, const Blocks& send, const Blocks& receive) {
  const Blocks source = alltoall_source(call, send, receive);
  return alltoall(call.comm(), call.all<const_buffer>(source), call.all<mutable_buffer>(receive));
}

}  // namespace

MPI_Request collective_request(collective_call& call, routine work, call_site site) {
  return start_request(call.object(), std::move(work), site, keep(call.take_held()));
}

ONWARD_MPI(Barrier, MPI_Comm comm) {
  return guarded(on_comm(comm),
                 [&](call_site site) { blocking::barrier(comm_of(comm).native, site); });
}

ONWARD_MPI(Ibarrier, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request,
                          [&](collective_call& call) { return barrier(call.comm()); });
}

ONWARD_MPI(Bcast, void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    const communicator& c = comm_of(comm).native;
    blocking::broadcast(c, buffer_of(buffer, count, committed_type(type)), checked_root(c, root),
                        site);
  });
}

ONWARD_MPI(Ibcast, void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm,
           MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return broadcast(call.comm(), call.buffer({buffer, count, type}), call.root(root));
  });
}

ONWARD_MPI(Gather, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return gather_of(call, {send, send_count, send_type},
                     equal_blocks{receive, receive_count, receive_type}, root);
  });
}

ONWARD_MPI(Igather, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm,
           MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return gather_of(call, {send, send_count, send_type},
                     equal_blocks{receive, receive_count, receive_type}, root);
  });
}

ONWARD_MPI(Gatherv, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           const int receive_counts[], const int receive_displacements[], MPI_Datatype receive_type,
           int root, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return gather_of(call, {send, send_count, send_type},
                     uneven_blocks{receive, receive_counts, receive_displacements, receive_type},
                     root);
  });
}

ONWARD_MPI(Igatherv, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           const int receive_counts[], const int receive_displacements[], MPI_Datatype receive_type,
           int root, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return gather_of(call, {send, send_count, send_type},
                     uneven_blocks{receive, receive_counts, receive_displacements, receive_type},
                     root);
  });
}

ONWARD_MPI(Scatter, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return scatter_of(call, equal_blocks{send, send_count, send_type},
                      {receive, receive_count, receive_type}, root);
  });
}

ONWARD_MPI(Iscatter, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, int root, MPI_Comm comm,
           MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return scatter_of(call, equal_blocks{send, send_count, send_type},
                      {receive, receive_count, receive_type}, root);
  });
}

ONWARD_MPI(Scatterv, const void* send, const int send_counts[], const int send_displacements[],
           MPI_Datatype send_type, void* receive, int receive_count, MPI_Datatype receive_type,
           int root, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return scatter_of(call, uneven_blocks{send, send_counts, send_displacements, send_type},
                      {receive, receive_count, receive_type}, root);
  });
}

ONWARD_MPI(Iscatterv, const void* send, const int send_counts[], const int send_displacements[],
           MPI_Datatype send_type, void* receive, int receive_count, MPI_Datatype receive_type,
           int root, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return scatter_of(call, uneven_blocks{send, send_counts, send_displacements, send_type},
                      {receive, receive_count, receive_type}, root);
  });
}

ONWARD_MPI(Allgather, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    collective_call call(comm);
    const equal_blocks all{receive, receive_count, receive_type};
    const mutable_buffer mine = own_block(call, {send, send_count, send_type}, all, true);
    blocking::allgather(call.comm(), mine, call.all<mutable_buffer>(all), site);
  });
}

ONWARD_MPI(Iallgather, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return allgather_of(call, {send, send_count, send_type},
                        equal_blocks{receive, receive_count, receive_type});
  });
}

ONWARD_MPI(Allgatherv, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           const int receive_counts[], const int receive_displacements[], MPI_Datatype receive_type,
           MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return allgather_of(
        call, {send, send_count, send_type},
        uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Iallgatherv, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           const int receive_counts[], const int receive_displacements[], MPI_Datatype receive_type,
           MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return allgather_of(
        call, {send, send_count, send_type},
        uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Alltoall, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    collective_call call(comm);
    const equal_blocks out{receive, receive_count, receive_type};
    const equal_blocks in = alltoall_source(call, equal_blocks{send, send_count, send_type}, out);
    blocking::alltoall(call.comm(), call.all<const_buffer>(in), call.all<mutable_buffer>(out),
                       site);
  });
}

ONWARD_MPI(Ialltoall, const void* send, int send_count, MPI_Datatype send_type, void* receive,
           int receive_count, MPI_Datatype receive_type, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return alltoall_of(call, equal_blocks{send, send_count, send_type},
                       equal_blocks{receive, receive_count, receive_type});
  });
}

ONWARD_MPI(Alltoallv, const void* send, const int send_counts[], const int send_displacements[],
           MPI_Datatype send_type, void* receive, const int receive_counts[],
           const int receive_displacements[], MPI_Datatype receive_type, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return alltoall_of(call, uneven_blocks{send, send_counts, send_displacements, send_type},
                       uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Ialltoallv, const void* send, const int send_counts[], const int send_displacements[],
           MPI_Datatype send_type, void* receive, const int receive_counts[],
           const int receive_displacements[], MPI_Datatype receive_type, MPI_Comm comm,
           MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return alltoall_of(call, uneven_blocks{send, send_counts, send_displacements, send_type},
                       uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Alltoallw, const void* send, const int send_counts[], const int send_displacements[],
           const MPI_Datatype send_types[], void* receive, const int receive_counts[],
           const int receive_displacements[], const MPI_Datatype receive_types[], MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return alltoall_of(
        call, typed_blocks<int>{send, send_counts, send_displacements, send_types},
        typed_blocks<int>{receive, receive_counts, receive_displacements, receive_types});
  });
}

ONWARD_MPI(Ialltoallw, const void* send, const int send_counts[], const int send_displacements[],
           const MPI_Datatype send_types[], void* receive, const int receive_counts[],
           const int receive_displacements[], const MPI_Datatype receive_types[], MPI_Comm comm,
           MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return alltoall_of(
        call, typed_blocks<int>{send, send_counts, send_displacements, send_types},
        typed_blocks<int>{receive, receive_counts, receive_displacements, receive_types});
  });
}

}  // namespace onward::mpi
