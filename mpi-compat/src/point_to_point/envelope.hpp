#pragma once

#include <cstdint>

#include "core/comm.hpp"
#include "point_to_point/request_pool.hpp"

namespace onward::mpi {

[[noreturn, gnu::cold]] void fail_on_rank(const comm_object& comm, int rank, const char* role);
[[noreturn, gnu::cold]] void fail_on_tag(int tag);

/// The checked arguments of a send or a receive, in the runtime's terms.
struct envelope {
  comm_object& comm;
  const datatype_object& type;
  mutable_buffer data;
  int rank;
  int tag;
  /// The other side is MPI_PROC_NULL.
  bool nobody;
};

/// Returns false for MPI_PROC_NULL.
[[gnu::always_inline]] inline bool is_real_rank(const comm_object& comm, int rank,
                                                const char* role) {
  if (static_cast<unsigned>(rank) < static_cast<unsigned>(comm.native.size())) [[likely]] {
    return true;
  }
  if (rank != MPI_PROC_NULL) fail_on_rank(comm, rank, role);
  return false;
}

struct source_filter {
  int rank;
  int tag;
  bool nobody;
};

[[gnu::always_inline]] inline source_filter filter_for(const comm_object& comm, int from, int tag) {
  if (tag < 0 && tag != MPI_ANY_TAG) fail_on_tag(tag);
  const int native_tag = tag < 0 ? any_tag : tag;
  if (from == MPI_ANY_SOURCE) return {any_source, native_tag, false};
  return {from, native_tag, !is_real_rank(comm, from, "source")};
}

envelope outgoing(const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm);
envelope incoming(void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm);

inline void set_status_from_nobody(MPI_Status* status) noexcept {
  set_status(status, 0, MPI_PROC_NULL, MPI_ANY_TAG);
}

/// Leaves `slot` in the form `sent` if the send is done at once.
[[gnu::always_inline]] inline void start_send_in(request_slot& slot, const envelope& e,
                                                 completion level, call_site site) {
  new (&slot.send) send_operation(e.comm.native.send(e.data, e.rank, e.tag, level, site));
  slot.send.start_in_burst();
  if (slot.send.done() && !slot.send.failed()) [[likely]] {
    slot.send.~send_operation();
    return;
  }
  slot.form = request::form_t::send;
  slot.pending = &slot.send;
  slot.payload = e.data;
  slot.scope.fill(e.comm);
  if (e.data.shape != nullptr) slot.type.fill(e.type);
}

inline request_slot& start_send(const envelope& e, completion level, call_site site) {
  request_slot& slot = new_request();
  if (!e.nobody) start_send_in(slot, e, level, site);
  return slot;
}

/// Starts the receive that the caller has just constructed in `slot`.
[[gnu::always_inline]] inline request_slot& start_receive_in(request_slot& slot, comm_object& comm,
                                                             const datatype_object& type,
                                                             const mutable_buffer& data) noexcept {
  slot.form = request::form_t::receive;
  slot.pending = &slot.receive;
  slot.scope.fill(comm);
  if (data.shape != nullptr) slot.type.fill(type);
  slot.receive.start();
  return slot;
}

[[gnu::always_inline]] inline request_slot& start_receive(const envelope& e, call_site site) {
  if (e.nobody) return finished_with(0, MPI_PROC_NULL, MPI_ANY_TAG);
  request_slot& slot = new_request();
  new (&slot.receive) receive_operation(e.comm.native.receive(e.data, e.rank, e.tag, site));
  return start_receive_in(slot, e.comm, e.type, e.data);
}

/// Sends from a copy, which counts against the buffer of MPI_Buffer_attach.
void send_buffered(const envelope& e, call_site site);

}  // namespace onward::mpi
