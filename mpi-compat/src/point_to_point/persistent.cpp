#include "core/entry.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

class persistent_transfer final : public request_extension {
 public:
  persistent_transfer(const envelope& what, transfer_mode mode, call_site site) noexcept
      : what_(what), type_(what.type), mode_(mode), site_(site) {}

  request_slot* launch(annotated* /*scope*/) override {
    if (mode_ == transfer_mode::receive) return &start_receive(what_, site_);
    if (mode_ == transfer_mode::buffered) return &start_buffered(what_, site_);
    const bool synchronous = mode_ == transfer_mode::synchronous;
    return &start_send(what_, synchronous ? completion::matched : completion::committed, site_);
  }

 private:
  envelope what_;  // The request's scope keeps its communicator alive.
  ref<const datatype_object> type_;
  transfer_mode mode_;
  call_site site_;
};

}  // namespace

MPI_Request prepare_transfer(const envelope& e, transfer_mode mode, call_site site) {
  return publish_persistent(e.comm, make_ref<persistent_transfer>(e, mode, site));
}

}  // namespace onward::mpi
