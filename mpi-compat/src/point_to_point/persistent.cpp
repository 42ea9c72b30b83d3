#include "core/entry.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

enum class transfer_mode : std::uint8_t { standard, synchronous, buffered, receive };

class persistent_transfer final : public request_extension {
 public:
  persistent_transfer(const envelope& what, transfer_mode mode, call_site site) noexcept
      : what_(what), type_(what.type), mode_(mode), site_(site) {}

  request_slot* launch(annotated& /*scope*/) override {
    if (mode_ == transfer_mode::receive) return &start_receive(what_, site_);
    if (mode_ == transfer_mode::buffered) {
      send_buffered(what_, site_);
      return &new_request();
    }
    const bool synchronous = mode_ == transfer_mode::synchronous;
    return &start_send(what_, synchronous ? completion::matched : completion::committed, site_);
  }

 private:
  envelope what_;  // The request's scope keeps its communicator alive.
  ref<const datatype_object> type_;
  transfer_mode mode_;
  call_site site_;
};

int init_transfer(transfer_mode mode, const void* buffer, int count, MPI_Datatype type, int rank,
                  int tag, MPI_Comm comm, MPI_Request* handle,
                  const char* entry = __builtin_FUNCTION()) {
  const auto body = [&](call_site site) {
    MPI_Request& result = required(handle, "request");
    const envelope what = mode == transfer_mode::receive
                              ? incoming(const_cast<void*>(buffer), count, type, rank, tag, comm)
                              : outgoing(buffer, count, type, rank, tag, comm);
    result = publish_persistent(what.comm, make_ref<persistent_transfer>(what, mode, site));
  };
  return guarded(on_comm(comm), body, entry);
}

}  // namespace

ONWARD_MPI(Send_init, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm, MPI_Request* handle) {
  return init_transfer(transfer_mode::standard, buffer, count, type, to, tag, comm, handle);
}

ONWARD_MPI(Rsend_init, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm, MPI_Request* handle) {
  return init_transfer(transfer_mode::standard, buffer, count, type, to, tag, comm, handle);
}

ONWARD_MPI(Ssend_init, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm, MPI_Request* handle) {
  return init_transfer(transfer_mode::synchronous, buffer, count, type, to, tag, comm, handle);
}

ONWARD_MPI(Bsend_init, const void* buffer, int count, MPI_Datatype type, int to, int tag,
           MPI_Comm comm, MPI_Request* handle) {
  return init_transfer(transfer_mode::buffered, buffer, count, type, to, tag, comm, handle);
}

ONWARD_MPI(Recv_init, void* buffer, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
           MPI_Request* handle) {
  return init_transfer(transfer_mode::receive, buffer, count, type, from, tag, comm, handle);
}

}  // namespace onward::mpi
