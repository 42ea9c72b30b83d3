// Blocking and nonblocking sends and receives. A blocking call keeps its operation on the stack.

#include <array>
#include <memory>

#include "core/entry.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

/// The usual message: an array of a plain type, with right arguments, a real peer and no concurrent
/// threads. Knowing that much, the compiler leaves out the tests for the rest.
class plain_message {
 public:
  [[gnu::always_inline]] plain_message(const void* buffer, int count, MPI_Datatype type,
                                       MPI_Comm comm) noexcept
      : comm_(try_lookup<comm_object>(comm)),
        type_(try_lookup<datatype_object>(type)),
        buffer_(const_cast<void*>(buffer)),
        count_(count) {}

  [[nodiscard, gnu::always_inline]] bool can_go(int to, int tag) const noexcept {
    return plain() && holds(to) && tag >= 0;
  }
  [[nodiscard, gnu::always_inline]] bool can_come(int from, int tag) const noexcept {
    return plain() && (holds(from) || from == MPI_ANY_SOURCE) && (tag >= 0 || tag == MPI_ANY_TAG);
  }

  /// Requires can_go(). Returns false, having done nothing, if the send needs an operation.
  [[nodiscard, gnu::always_inline]] bool sent_at_once(int to, int tag) const noexcept {
    return size() <= detail::longest_short_send &&
           detail::try_send_short(comm_->native, buffer_, size(), to, tag);
  }

  /// Requires can_go() or can_come().
  [[nodiscard, gnu::always_inline]] envelope with(int rank, int tag) const noexcept {
    const mutable_buffer data{buffer_, size()};
    return {*comm_, *type_, data, holds(rank) ? rank : any_source, tag < 0 ? any_tag : tag, false};
  }

 private:
  [[nodiscard, gnu::always_inline]] bool plain() const noexcept {
    // Null and MPI_IN_PLACE lie between -1 and 1, in every ABI.
    return !concurrent && comm_ != nullptr && type_ != nullptr && type_->plain_size != 0 &&
           count_ >= 0 && to_bits(buffer_) + 1 > 2;
  }
  [[nodiscard, gnu::always_inline]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(count_) * type_->plain_size;
  }
  [[nodiscard, gnu::always_inline]] bool holds(int rank) const noexcept {
    return static_cast<unsigned>(rank) < static_cast<unsigned>(comm_->native.size());
  }

  comm_object* comm_;
  const datatype_object* type_;
  void* buffer_;
  int count_;
};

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

[[gnu::noinline]] int send_in_general(const void* buffer, int count, MPI_Datatype type, int to,
                                      int tag, MPI_Comm comm, completion level,
                                      const char* entry = __builtin_FUNCTION()) {
  const auto body = [&](call_site site) {
    send_and_wait(outgoing(buffer, count, type, to, tag, comm), level, site);
  };
  return guarded(on_comm(comm), body, entry);
}

[[gnu::noinline]] int start_send_in_general(const void* buffer, int count, MPI_Datatype type,
                                            int to, int tag, MPI_Comm comm, MPI_Request* handle,
                                            completion level,
                                            const char* entry = __builtin_FUNCTION()) {
  const auto body = [&](call_site site) {
    MPI_Request& result = required(handle, "request");
    result =
        handle_of_request(start_send(outgoing(buffer, count, type, to, tag, comm), level, site));
  };
  return guarded(on_comm(comm), body, entry);
}

[[gnu::noinline]] int receive_in_general(void* buffer, int count, MPI_Datatype type, int from,
                                         int tag, MPI_Comm comm, MPI_Status* status,
                                         const char* entry = __builtin_FUNCTION()) {
  const auto body = [&](call_site site) {
    receive_and_wait(incoming(buffer, count, type, from, tag, comm), status, site);
  };
  return guarded(on_comm(comm), body, entry);
}

[[gnu::noinline]] int start_receive_in_general(void* buffer, int count, MPI_Datatype type, int from,
                                               int tag, MPI_Comm comm, MPI_Request* handle,
                                               const char* entry = __builtin_FUNCTION()) {
  const auto body = [&](call_site site) {
    MPI_Request& result = required(handle, "request");
    result = handle_of_request(start_receive(incoming(buffer, count, type, from, tag, comm), site));
  };
  return guarded(on_comm(comm), body, entry);
}

}  // namespace

void fail_on_rank(const comm_object& comm, int rank, const char* role) {
  fail(MPI_ERR_RANK, "the %s is rank %d, but %s has the ranks 0 to %d", role, rank,
       comm.name.empty() ? "the communicator" : comm.name.c_str(), comm.native.size() - 1);
}

void fail_on_tag(int tag) {
  fail(MPI_ERR_TAG, "the tag %d is negative; only a receive or a probe may use MPI_ANY_TAG", tag);
}

envelope outgoing(const void* buffer, int count, MPI_Datatype type, int to, int tag,
                  MPI_Comm comm) {
  comm_object& c = comm_of(comm);
  const datatype_object& t = committed_type(type);
  const mutable_buffer data = buffer_of(buffer, count, t);
  if (tag < 0) fail_on_tag(tag);
  return {c, t, data, to, tag, !is_real_rank(c, to, "destination")};
}

envelope incoming(void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm) {
  comm_object& c = comm_of(comm);
  const datatype_object& t = committed_type(type);
  const mutable_buffer data = buffer_of(buffer, count, t);
  const source_filter filter = filter_for(c, from, tag);
  return {c, t, data, filter.rank, filter.tag, filter.nobody};
}

ONWARD_MPI(Send, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  const plain_message message(buffer, count, type, comm);
  if (!message.can_go(to, tag)) [[unlikely]] {
    return send_in_general(buffer, count, type, to, tag, comm, completion::committed);
  }
  if (message.sent_at_once(to, tag)) return MPI_SUCCESS;
  return guarded(on_comm(comm), [&](call_site site) {
    send_and_wait(message.with(to, tag), completion::committed, site);
  });
}

ONWARD_MPI(Ssend, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm) {
  return send_in_general(buffer, count, type, to, tag, comm, completion::matched);
}

ONWARD_MPI(Rsend, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm) {
  return send_in_general(buffer, count, type, to, tag, comm, completion::committed);
}

ONWARD_MPI(Recv, void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
           MPI_Status* status) {
  const plain_message message(buffer, count, type, comm);
  if (!message.can_come(from, tag)) [[unlikely]] {
    return receive_in_general(buffer, count, type, from, tag, comm, status);
  }
  return guarded(on_comm(comm),
                 [&](call_site site) { receive_and_wait(message.with(from, tag), status, site); });
}

ONWARD_MPI(Isend, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  const plain_message message(buffer, count, type, comm);
  if (!message.can_go(to, tag) || handle == nullptr) [[unlikely]] {
    return start_send_in_general(buffer, count, type, to, tag, comm, handle, completion::committed);
  }
  return guarded(on_comm(comm), [&](call_site site) {
    request_slot& slot = new_request();
    if (!message.sent_at_once(to, tag)) {
      start_send_in(slot, message.with(to, tag), completion::committed, site);
    }
    *handle = handle_of_request(slot);
  });
}

ONWARD_MPI(Issend, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  return start_send_in_general(buffer, count, type, to, tag, comm, handle, completion::matched);
}

ONWARD_MPI(Irsend, const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  return start_send_in_general(buffer, count, type, to, tag, comm, handle, completion::committed);
}

ONWARD_MPI(Irecv, void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  const plain_message message(buffer, count, type, comm);
  if (!message.can_come(from, tag) || handle == nullptr) [[unlikely]] {
    return start_receive_in_general(buffer, count, type, from, tag, comm, handle);
  }
  return guarded(on_comm(comm), [&](call_site site) {
    *handle = handle_of_request(start_receive(message.with(from, tag), site));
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
