#pragma once

#include <cstdint>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/lifecycle.hpp"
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
  if (static_cast<unsigned>(rank) < static_cast<unsigned>(comm.native.peer_count())) [[likely]] {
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

// GCC keeps a const aggregate in memory, and copying that right after its stores stalls. So on
// these paths none is const.

[[gnu::always_inline]] inline envelope outgoing(const void* buffer, MPI_Count count,
                                                MPI_Datatype type, int to, int tag,
                                                comm_object& comm) {
  const datatype_object& t = committed_type(type, count);
  mutable_buffer data = buffer_of(buffer, count, t);
  if (tag < 0) fail_on_tag(tag);
  return {comm, t, data, to, tag, !is_real_rank(comm, to, "destination")};
}

[[gnu::always_inline]] inline envelope incoming(void* buffer, MPI_Count count, MPI_Datatype type,
                                                int from, int tag, comm_object& comm) {
  const datatype_object& t = committed_type(type, count);
  mutable_buffer data = buffer_of(buffer, count, t);
  source_filter filter = filter_for(comm, from, tag);
  return {comm, t, data, filter.rank, filter.tag, filter.nobody};
}

/// Whether the send needed no operation, and is done.
[[gnu::always_inline]] inline bool sent_at_once(const envelope& e, completion level) noexcept {
  return e.nobody ||
         (level == completion::committed && e.data.size <= detail::longest_short_send &&
          e.data.shape == nullptr &&
          detail::try_send_short(e.comm.native, e.data.data, e.data.size, e.rank, e.tag));
}

/// The request has the form `sent` if the send is done at once.
[[gnu::always_inline]] inline request_slot& start_send(const envelope& e, completion level,
                                                       call_site site) {
  request_slot& slot = new_request();
  if (sent_at_once(e, level)) return slot;
  new (&slot.send) send_operation(e.comm.native.send(e.data, e.rank, e.tag, level, site));
  slot.send.start_in_burst();
  if (slot.send.done() && !slot.send.failed()) [[likely]] {
    slot.send.~send_operation();
    return slot;
  }
  slot.form = request::form_t::send;
  slot.pending = &slot.send;

  slot.scope.fill(e.comm);
  if (e.data.shape != nullptr) slot.type.fill(e.type);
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
  if (e.nobody) return received_from_nobody();
  request_slot& slot = new_request();
  new (&slot.receive) receive_operation(e.comm.native.receive(e.data, e.rank, e.tag, site));
  if (e.rank == any_source && outlives_ranks) [[unlikely]] {
    detail::outlast_failures(slot.receive);
  }
  return start_receive_in(slot, e.comm, e.type, e.data);
}

/// Sends from a copy, which counts against the buffer of MPI_Buffer_attach. The request is done.
request_slot& start_buffered(const envelope& e, call_site site);

enum class transfer_mode : std::uint8_t { standard, synchronous, buffered, receive };

/// An inactive request that sends or receives at each start.
MPI_Request prepare_transfer(const envelope& e, transfer_mode mode, call_site site);

}  // namespace onward::mpi
