// Sends and receives. A blocking call keeps its operation on the stack.

#include <array>
#include <memory>
#include <optional>

#include <onward/recovery.hpp>
#include <onward/routine.hpp>

#include "core/entry.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

/// MPI_PROC_NULL needs no operation, which would otherwise have found this.
[[gnu::noinline]] void check_not_revoked(const comm_object& comm) {
  if (is_revoked(comm.native)) fail(MPIX_ERR_REVOKED, "the communicator has been revoked");
}

[[gnu::always_inline]] inline void send_and_wait(const envelope& e, completion level,
                                                 call_site site) {
  if (e.nobody) return check_not_revoked(e.comm);
  if (sent_at_once(e, level)) return;
  send_operation send = e.comm.native.send(e.data, e.rank, e.tag, level, site);
  send.start();
  if (!send.done()) send.wait();
  if (send.failed()) throw_error_of(send);
}

[[gnu::always_inline]] inline void receive_and_wait(const envelope& e, MPI_Status* status,
                                                    call_site site) {
  if (e.nobody) {
    set_status_from_nobody(status);
    return check_not_revoked(e.comm);
  }
  receive_operation receive = e.comm.native.receive(e.data, e.rank, e.tag, site);
  receive.start();
  if (!receive.done()) receive.wait();
  set_status(status, receive.result());
  if (receive.failed()) throw_error_of(receive);
}

void send_and_receive(const envelope& out, const envelope& in, MPI_Status* status, call_site site) {
  if (sent_at_once(out, completion::committed)) return receive_and_wait(in, status, site);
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

/// A send and a receive as one request, which has the receive's status.
class paired_transfer final : public request_body {
 public:
  /// `copy` is what `out` points to, if that is not the program's buffer.
  paired_transfer(const envelope& out, const envelope& in, std::unique_ptr<std::byte[]> copy,
                  call_site site)
      : out_type_(out.type),
        in_type_(in.type),
        copy_(std::move(copy)),
        both_(await_both(out.comm.native, *this)) {
    if (!out.nobody) send_.emplace(out.comm.native.send(out.data, out.rank, out.tag, {}, site));
    if (!in.nobody) receive_.emplace(in.comm.native.receive(in.data, in.rank, in.tag, site));
    both_.set_site(site);
  }

  operation* start() override {
    if (send_) send_->start();
    if (receive_) receive_->start();
    both_.start();
    return &both_;
  }

  void complete(MPI_Status& status) override {
    receive_ ? set_status(&status, receive_->result()) : set_status_from_nobody(&status);
  }

 private:
  static routine await_both(const communicator& /*comm*/, paired_transfer& self) {
    if (self.receive_) co_await *self.receive_;
    if (self.send_) co_await *self.send_;
  }

  ref<const datatype_object> out_type_;
  ref<const datatype_object> in_type_;
  std::unique_ptr<std::byte[]> copy_;
  std::optional<send_operation> send_;
  std::optional<receive_operation> receive_;
  routine both_;
};

[[gnu::always_inline]] inline void send_in_form(const call_form& form, const envelope& e,
                                                transfer_mode mode) {
  const completion level =
      mode == transfer_mode::synchronous ? completion::matched : completion::committed;
  if (form.blocking()) return send_and_wait(e, level, form.site);
  *form.request = form.shape == call_shape::persistent
                      ? prepare_transfer(e, mode, form.site)
                      : handle_of_request(start_send(e, level, form.site));
}

}  // namespace

void fail_on_rank(const comm_object& comm, int rank, const char* role) {
  fail(MPI_ERR_RANK, "the %s is rank %d, but %s%s has the ranks 0 to %d", role, rank,
       comm.native.is_inter() ? "the remote group of " : "",
       comm.name.empty() ? "the communicator" : comm.name.c_str(), comm.native.peer_count() - 1);
}

void fail_on_tag(int tag) {
  fail(MPI_ERR_TAG, "the tag %d is negative; only a receive or a probe may use MPI_ANY_TAG", tag);
}

[[gnu::always_inline]] inline void mpi_send(const call_form& form, const void* buffer,
                                            MPI_Count count, MPI_Datatype type, int to, int tag,
                                            comm_object& comm) {
  send_in_form(form, outgoing(buffer, count, type, to, tag, comm), transfer_mode::standard);
}

void mpi_ssend(const call_form& form, const void* buffer, MPI_Count count, MPI_Datatype type,
               int to, int tag, comm_object& comm) {
  send_in_form(form, outgoing(buffer, count, type, to, tag, comm), transfer_mode::synchronous);
}

/// Knowing that the receive is posted would save nothing.
void mpi_rsend(const call_form& form, const void* buffer, MPI_Count count, MPI_Datatype type,
               int to, int tag, comm_object& comm) {
  mpi_send(form, buffer, count, type, to, tag, comm);
}

[[gnu::always_inline]] inline void mpi_recv(const call_form& form, void* buffer, MPI_Count count,
                                            MPI_Datatype type, int from, int tag, comm_object& comm,
                                            MPI_Status* status) {
  envelope e = incoming(buffer, count, type, from, tag, comm);
  if (form.blocking()) return receive_and_wait(e, status, form.site);
  *form.request = form.shape == call_shape::persistent
                      ? prepare_transfer(e, transfer_mode::receive, form.site)
                      : handle_of_request(start_receive(e, form.site));
}

void mpi_sendrecv(const call_form& form, const void* send_buffer, MPI_Count send_count,
                  MPI_Datatype send_type, int to, int send_tag, void* receive_buffer,
                  MPI_Count receive_count, MPI_Datatype receive_type, int from, int receive_tag,
                  comm_object& comm, MPI_Status* status) {
  const envelope out = outgoing(send_buffer, send_count, send_type, to, send_tag, comm);
  const envelope in =
      incoming(receive_buffer, receive_count, receive_type, from, receive_tag, comm);
  if (form.blocking()) return send_and_receive(out, in, status, form.site);
  *form.request =
      start_request(comm, std::make_unique<paired_transfer>(out, in, nullptr, form.site));
}

void mpi_sendrecv_replace(const call_form& form, void* buffer, MPI_Count count, MPI_Datatype type,
                          int to, int send_tag, int from, int receive_tag, comm_object& comm,
                          MPI_Status* status) {
  envelope out = outgoing(buffer, count, type, to, send_tag, comm);
  const envelope in = incoming(buffer, count, type, from, receive_tag, comm);
  std::array<std::byte, 1024> on_stack;
  std::unique_ptr<std::byte[]> on_heap;
  if (!out.nobody && !in.nobody && out.data.size != 0) {
    if (out.data.size > on_stack.size() || !form.blocking()) {
      on_heap = std::make_unique_for_overwrite<std::byte[]>(out.data.size);
    }
    out.data = {on_heap ? on_heap.get() : on_stack.data(), in.data.size};
    copy(in.data, out.data);
  }
  if (form.blocking()) return send_and_receive(out, in, status, form.site);
  *form.request = start_request(
      comm, std::make_unique<paired_transfer>(out, in, std::move(on_heap), form.site));
}

}  // namespace onward::mpi
