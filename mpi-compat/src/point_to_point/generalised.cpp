// Requests whose work the program does itself.

#include <onward/event.hpp>

#include "core/entry.hpp"
#include "point_to_point/request_pool.hpp"

namespace onward::mpi {
namespace {

class generalised_request final : public request_extension {
 public:
  generalised_request(MPI_Grequest_query_function* on_query, MPI_Grequest_free_function* on_free,
                      MPI_Grequest_cancel_function* on_cancel, void* extra)
      : query_(on_query), free_(on_free), cancel_(on_cancel), extra_(extra) {
    finished.start();
  }

  void conclude(MPI_Status* status) override {
    MPI_Status own{};
    set_status(&own, 0);
    const int code = query_ != nullptr ? query_(extra_, &own) : MPI_SUCCESS;
    set_status(status, abi::byte_count(own), own.MPI_SOURCE, own.MPI_TAG, abi::cancelled(own));
    check(code, "query");
  }
  void end() override {
    if (free_ != nullptr) check(free_(extra_), "free");
  }
  void cancel(request_slot& /*slot*/) override {
    if (cancel_ != nullptr) check(cancel_(extra_, finished.done() ? 1 : 0), "cancel");
  }

  // The program still needs the handle of a freed request, to complete it. So it ends with the
  // later of the two calls.

  bool free(request_slot& slot) override {
    if (note(freed_)) discard(slot);
    return true;
  }
  void complete(request_slot& slot) {
    const ref<request_extension> alive(this);  // A thread that waits for it may end it at once.
    if (note(completed_)) discard(slot);
  }

  event finished{the_job().self()};

 private:
  static void check(int code, const char* which) {
    if (code != MPI_SUCCESS)
      fail(code, "a generalised request's %s function returned %d", which, code);
  }
  /// Returns whether both calls have now been made.
  bool note(bool& call) {
    const critical_section guard;
    if (std::exchange(call, true))
      fail(MPI_ERR_REQUEST, "this call has been made on the request already");
    if (completed_) finished.set();
    return freed_ && completed_;
  }
  void discard(request_slot& slot) {
    const ref<request_extension> alive(this);
    recycle(slot);
    end();
  }

  MPI_Grequest_query_function* query_;
  MPI_Grequest_free_function* free_;
  MPI_Grequest_cancel_function* cancel_;
  void* extra_;
  bool freed_ = false;
  bool completed_ = false;
};

}  // namespace

void mpi_grequest_start(MPI_Grequest_query_function* on_query, MPI_Grequest_free_function* on_free,
                        MPI_Grequest_cancel_function* on_cancel, void* extra, MPI_Request& handle) {
  const auto made = make_ref<generalised_request>(on_query, on_free, on_cancel, extra);
  request_slot& slot = new_request();
  slot.form = request::form_t::extended;
  slot.pending = &made->finished;
  slot.extension = made;
  handle = handle_of_request(slot);
}

void mpi_grequest_complete(MPI_Request handle) {
  request_slot& slot = request_of(handle);
  auto* const generalised = dynamic_cast<generalised_request*>(slot.extension.get());
  if (generalised == nullptr)
    fail(MPI_ERR_REQUEST, "the request did not come from MPI_Grequest_start");
  generalised->complete(slot);
}

}  // namespace onward::mpi
