// Probes, and receives of the messages that matched probes claim.

#include "core/entry.hpp"
#include "core/errors.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

class message_object final : public object {
 public:
  using handle_type = MPI_Message;
  static constexpr handle_kind kind = handle_kind::message;

  ref<comm_object> comm;
  claimed_message claimed;
};

/// All four probes. It waits if `flag` is null, and claims the message unless `message` is.
[[gnu::always_inline]] inline void probe_for(int from, int tag, comm_object& c, int* flag,
                                             MPI_Message* message, MPI_Status* status,
                                             call_site site) {
  const source_filter filter = filter_for(c, from, tag);
  if (flag != nullptr) *flag = 1;
  if (filter.nobody) {
    if (message != nullptr) *message = MPI_MESSAGE_NO_PROC;
    return set_status_from_nobody(status);
  }
  const probe_mode mode = message != nullptr ? probe_mode::claim : probe_mode::peek;
  probe_operation probe = c.native.probe(filter.rank, filter.tag, mode, site);
  if (flag == nullptr) {
    probe.wait();
  } else if (!probe.try_now() && !probe.failed()) {
    *flag = 0;
    if (message != nullptr) *message = MPI_MESSAGE_NULL;
    return;
  }
  if (probe.failed()) throw_error_of(probe);
  set_status(status, probe.result());
  if (message == nullptr) return;
  const auto found = make_ref<message_object>();
  found->comm = ref(c);
  found->claimed = probe.take();
  *message = publish(found);
}

/// A claimed message with the checked buffer for it. Its handle has ended.
struct claimed_receive {
  ref<message_object> message;
  const datatype_object& type;
  mutable_buffer data;
};

claimed_receive collect(MPI_Message& handle, void* buffer, MPI_Count count, MPI_Datatype type) {
  const ref message(lookup<message_object>(handle));
  try {
    const datatype_object& t = committed_type(type, count);
    const mutable_buffer data = buffer_of(buffer, count, t);
    retire<message_object>(handle);
    return {message, t, data};
  } catch (const failure& what) {
    throw request_failure(what, message->comm);
  }
}

}  // namespace

void mpi_probe(call_site site, int from, int tag, comm_object& comm, MPI_Status* status) {
  probe_for(from, tag, comm, nullptr, nullptr, status, site);
}

void mpi_iprobe(call_site site, int from, int tag, comm_object& comm, int& flag,
                MPI_Status* status) {
  probe_for(from, tag, comm, &flag, nullptr, status, site);
}

void mpi_mprobe(call_site site, int from, int tag, comm_object& comm, MPI_Message& message,
                MPI_Status* status) {
  probe_for(from, tag, comm, nullptr, &message, status, site);
}

void mpi_improbe(call_site site, int from, int tag, comm_object& comm, int& flag,
                 MPI_Message& message, MPI_Status* status) {
  probe_for(from, tag, comm, &flag, &message, status, site);
}

void mpi_mrecv(const call_form& form, void* buffer, MPI_Count count, MPI_Datatype type,
               MPI_Message& message, MPI_Status* status) {
  if (message == MPI_MESSAGE_NO_PROC) {
    message = MPI_MESSAGE_NULL;
    if (form.blocking()) return set_status_from_nobody(status);
    *form.request = handle_of_request(received_from_nobody());
    return;
  }
  const claimed_receive what = collect(message, buffer, count, type);
  receive_operation receive(std::move(what.message->claimed), what.data, form.site);
  if (form.blocking()) {
    receive.wait();
    set_status(status, receive.result());
    if (receive.failed()) throw request_failure(failure_of(receive.error()), what.message->comm);
    return;
  }
  request_slot& slot = new_request();
  new (&slot.receive) receive_operation(std::move(receive));
  *form.request =
      handle_of_request(start_receive_in(slot, *what.message->comm, what.type, what.data));
}

}  // namespace onward::mpi
