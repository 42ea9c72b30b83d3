// Blocking and nonblocking sends and receives. A blocking call keeps its operation on the stack.

#include <array>
#include <memory>

#include "core/entry.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

[[gnu::always_inline]] inline void send_and_wait(const envelope& e, completion level,
                                                 call_site site) {
  if (e.nobody) return;
  send_operation send = e.comm.native.send(e.data, e.rank, e.tag, level, site);
  send.start();
  if (!send.done()) send.wait();
  if (send.failed()) throw_error_of(send);
}

[[gnu::always_inline]] inline void receive_and_wait(const envelope& e, MPI_Status* status,
                                                    call_site site) {
  if (e.nobody) return set_status_from_nobody(status);
  receive_operation receive = e.comm.native.receive(e.data, e.rank, e.tag, site);
  receive.start();
  if (!receive.done()) receive.wait();
  set_status(status, receive.result());
  if (receive.failed()) throw_error_of(receive);
}

void send_and_receive(const envelope& out, const envelope& in, MPI_Status* status, call_site site) {
  if (out.nobody) return receive_and_wait(in, status, site);
  send_operation send = out.comm.native.send(out.data, out.rank, out.tag, {}, site);
  // The send goes first, as the peer is waiting for it; starting it never blocks.
  send.start();
  if (send.done() && send.failed()) throw_error_of(send);
  try {
    receive_and_wait(in, status, site);
  } catch (const error&) {
    send.wait();  // Its destructor would take the message back.
    throw;
  }
  send.wait();
  if (send.failed()) throw_error_of(send);
}

}  // namespace

void fail_on_rank(const comm_object& comm, int rank, const char* role) {
  fail(MPI_ERR_RANK, "the %s is rank %d, but %s has the ranks 0 to %d", role, rank,
       comm.name.empty() ? "the communicator" : comm.name.c_str(), comm.native.size() - 1);
}

void fail_on_tag(int tag) {
  fail(MPI_ERR_TAG, "the tag %d is negative; only a receive or a probe may use MPI_ANY_TAG", tag);
}

ONWARD_MPI(Send, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    send_and_wait(outgoing(buffer, count, type, to, tag, comm), completion::committed, site);
  });
}

ONWARD_MPI(Ssend, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    send_and_wait(outgoing(buffer, count, type, to, tag, comm), completion::matched, site);
  });
}

ONWARD_MPI(Rsend, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm) {
  return guarded(on_comm(comm), [&](call_site site) {
    send_and_wait(outgoing(buffer, count, type, to, tag, comm), completion::committed, site);
  });
}

ONWARD_MPI(Recv, void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
           MPI_Status* status) {
  return guarded(on_comm(comm), [&](call_site site) {
    receive_and_wait(incoming(buffer, count, type, from, tag, comm), status, site);
  });
}

ONWARD_MPI(Isend, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  return guarded(on_comm(comm), [&](call_site site) {
    MPI_Request& result = required(handle, "request");
    result = handle_of_request(
        start_send(outgoing(buffer, count, type, to, tag, comm), completion::committed, site));
  });
}

ONWARD_MPI(Issend, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  return guarded(on_comm(comm), [&](call_site site) {
    MPI_Request& result = required(handle, "request");
    result = handle_of_request(
        start_send(outgoing(buffer, count, type, to, tag, comm), completion::matched, site));
  });
}

ONWARD_MPI(Irsend, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  return guarded(on_comm(comm), [&](call_site site) {
    MPI_Request& result = required(handle, "request");
    result = handle_of_request(
        start_send(outgoing(buffer, count, type, to, tag, comm), completion::committed, site));
  });
}

ONWARD_MPI(Irecv, void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  return guarded(on_comm(comm), [&](call_site site) {
    MPI_Request& result = required(handle, "request");
    result = handle_of_request(start_receive(incoming(buffer, count, type, from, tag, comm), site));
  });
}

ONWARD_MPI(Sendrecv, const void* send_buffer, int send_count, MPI_Datatype send_type, int to,
           int send_tag, void* receive_buffer, int receive_count, MPI_Datatype receive_type,
           int from, int receive_tag, MPI_Comm comm, MPI_Status* status) {
  return guarded(on_comm(comm), [&](call_site site) {
    const envelope out = outgoing(send_buffer, send_count, send_type, to, send_tag, comm);
    const envelope in =
        incoming(receive_buffer, receive_count, receive_type, from, receive_tag, comm);
    send_and_receive(out, in, status, site);
  });
}

ONWARD_MPI(Sendrecv_replace, void* buffer, int count, MPI_Datatype type, int to, int send_tag,
           int from, int receive_tag, MPI_Comm comm, MPI_Status* status) {
  return guarded(on_comm(comm), [&](call_site site) {
    envelope out = outgoing(buffer, count, type, to, send_tag, comm);
    const envelope in = incoming(buffer, count, type, from, receive_tag, comm);
    std::array<std::byte, 1024> small;
    std::unique_ptr<std::byte[]> large;
    if (!out.nobody && !in.nobody && out.data.size != 0) {
      if (out.data.size > small.size()) {
        large = std::make_unique_for_overwrite<std::byte[]>(out.data.size);
      }
      out.data = {large ? large.get() : small.data(), in.data.size};
      copy(in.data, out.data);
    }
    send_and_receive(out, in, status, site);
  });
}

}  // namespace onward::mpi
