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
[[gnu::always_inline]] inline void probe_for(int from, int tag, MPI_Comm comm, int* flag,
                                             MPI_Message* message, MPI_Status* status,
                                             call_site site) {
  comm_object& c = comm_of(comm);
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
  } else if (!probe.try_now()) {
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

claimed_receive collect(MPI_Message& handle, void* buffer, int count, MPI_Datatype type) {
  const ref message(lookup<message_object>(handle));
  try {
    const datatype_object& t = committed_type(type);
    const mutable_buffer data = buffer_of(buffer, count, t);
    retire<message_object>(handle);
    return {message, t, data};
  } catch (const failure& what) {
    throw request_failure(what, message->comm);
  }
}

}  // namespace

ONWARD_MPI(Probe, int from, int tag, MPI_Comm comm, MPI_Status* status) {
  return guarded(on_comm(comm), [&](call_site site) {
    probe_for(from, tag, comm, nullptr, nullptr, status, site);
  });
}

ONWARD_MPI(Iprobe, int from, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
  return guarded(on_comm(comm), [&](call_site site) {
    probe_for(from, tag, comm, &required(flag, "flag"), nullptr, status, site);
  });
}

ONWARD_MPI(Mprobe, int from, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
  return guarded(on_comm(comm), [&](call_site site) {
    probe_for(from, tag, comm, nullptr, &required(message, "message"), status, site);
  });
}

ONWARD_MPI(Improbe, int from, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
           MPI_Status* status) {
  return guarded(on_comm(comm), [&](call_site site) {
    probe_for(from, tag, comm, &required(flag, "flag"), &required(message, "message"), status,
              site);
  });
}

ONWARD_MPI(Mrecv, void* buffer, int count, MPI_Datatype type, MPI_Message* message,
           MPI_Status* status) {
  return guarded([&](call_site site) {
    if (required(message, "message") == MPI_MESSAGE_NO_PROC) {
      *message = MPI_MESSAGE_NULL;
      return set_status_from_nobody(status);
    }
    const claimed_receive what = collect(*message, buffer, count, type);
    receive_operation receive(std::move(what.message->claimed), what.data, site);
    receive.wait();
    set_status(status, receive.result());
    if (receive.failed()) throw request_failure(failure_of(receive.error()), what.message->comm);
  });
}

ONWARD_MPI(Imrecv, void* buffer, int count, MPI_Datatype type, MPI_Message* message,
           MPI_Request* handle) {
  return guarded([&](call_site site) {
    MPI_Request& result = required(handle, "request");
    if (required(message, "message") == MPI_MESSAGE_NO_PROC) {
      *message = MPI_MESSAGE_NULL;
      result = handle_of_request(finished_with(0, MPI_PROC_NULL, MPI_ANY_TAG));
      return;
    }
    const claimed_receive what = collect(*message, buffer, count, type);
    request_slot& slot = new_request();
    new (&slot.receive) receive_operation(std::move(what.message->claimed), what.data, site);
    result = handle_of_request(start_receive_in(slot, *what.message->comm, what.type, what.data));
  });
}

}  // namespace onward::mpi
