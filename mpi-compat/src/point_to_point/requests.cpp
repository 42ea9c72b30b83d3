// The life of a request, apart from its completion: making, starting, cancelling and freeing.

#include <exception>
#include <vector>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/lifecycle.hpp"
#include "files/file.hpp"
#include "point_to_point/request_pool.hpp"

namespace onward::mpi {
namespace {

struct receive_from_nobody final : request_extension {
  void conclude(MPI_Status* status) override { set_status_from_nobody(status); }
};

/// Runs a request_body, once or for each MPI_Start, and remembers the outcome.
class body_runner final : public request_extension {
 public:
  explicit body_runner(std::unique_ptr<request_body> body) noexcept : body_(std::move(body)) {}

  request_slot* launch(annotated* scope) override {
    request_slot& slot = new_request();
    try {
      work_ = body_->start();
    } catch (...) {
      recycle(slot);
      throw;
    }
    concluded_ = false;
    slot.form = request::form_t::extended;
    slot.pending = work_;
    slot.scope = ref(scope);
    slot.extension = ref<request_extension>(this);
    return &slot;
  }

  void conclude(MPI_Status* status) override {
    if (!std::exchange(concluded_, true)) {
      set_status(&status_, 0);
      failure_ = nullptr;
      try {
        if (work_ != nullptr && work_->failed()) throw_error_of(*work_);
        body_->complete(status_);
      } catch (const std::exception&) {
        failure_ = std::current_exception();
      }
    }
    set_status(status, abi::byte_count(status_), status_.MPI_SOURCE, status_.MPI_TAG);
    if (failure_) std::rethrow_exception(failure_);
  }

  request_body* body() noexcept override { return body_.get(); }
  /// Work of several steps could be undone only in part. A file's access ignores the call.
  void cancel(request_slot& slot) override {
    if (dynamic_cast<const file_object*>(slot.scope.get()) != nullptr) return;
    throw request_failure(
        {MPI_ERR_REQUEST, "only a single send or receive can be cancelled; complete this request"},
        slot.scope);
  }

 private:
  std::unique_ptr<request_body> body_;
  operation* work_ = nullptr;
  bool concluded_ = false;
  MPI_Status status_{};
  std::exception_ptr failure_;
};

request_slot* first_orphan = nullptr;  // Linked through next_free.
std::size_t orphans_until_sweep = 0;

void bury(request_slot& slot) {
  try {
    if (slot.form == request::form_t::extended) {
      slot.extension->conclude(MPI_STATUS_IGNORE);
    } else if (slot.form != request::form_t::sent) {
      const operation& work = *slot.pending;
      if (failed_unexpectedly(work)) throw_error_of(work);
    }
  } catch (const std::exception&) {
    die(current_failure(), "MPI_Request_free");
  }
  recycle(slot);
}

/// Takes those out of the list that `wanted(slot)` holds for. Requires the critical section.
template <class Wanted>
std::vector<request_slot*> take_orphans(Wanted wanted) {
  std::vector<request_slot*> taken;
  // The next sweep comes when their number has doubled, so each costs constant time.
  orphans_until_sweep = 0;
  for (request_slot** link = &first_orphan; *link != nullptr;) {
    if (wanted(**link)) {
      taken.push_back(std::exchange(*link, (*link)->next_free));
    } else {
      link = &(*link)->next_free;
      ++orphans_until_sweep;
    }
  }
  return taken;
}

request_slot& inactive_request(MPI_Request handle) {
  request_slot& slot = request_of(handle);
  if (slot.form != request::form_t::persistent) {
    fail(MPI_ERR_REQUEST,
         "the request is not persistent; make one with a function ending in _init");
  }
  if (slot.extension->active != nullptr) {
    fail(MPI_ERR_REQUEST, "the request is still active; complete it before starting it again");
  }
  return slot;
}

void start_persistent(MPI_Request handle) {
  request_slot& slot = inactive_request(handle);
  try {
    slot.extension->active = slot.extension->launch(slot.scope.get());
  } catch (const std::exception&) {
    throw request_failure(current_failure(), slot.scope);
  }
}

}  // namespace

bool failed_unexpectedly(const operation& work) noexcept {
  const std::error_code how = work.error_code();
  const bool survivable = outlives_ranks && (how == errc::peer_failed || how == errc::revoked);
  return work.failed() && how != errc::cancelled && !survivable;
}

void orphan(request_slot& slot) {
  if (slot.done()) return bury(slot);
  std::vector<request_slot*> finished;
  {
    const critical_section guard;
    slot.live = 0;
    slot.next_free = std::exchange(first_orphan, &slot);
    if (orphans_until_sweep-- != 0) return;
    finished = take_orphans([](const request_slot& each) { return each.done(); });
  }
  for (request_slot* each : finished) bury(*each);
}

void complete_orphans(const std::function<bool(const annotated* scope)>& chosen, call_site site) {
  const std::vector<request_slot*> taken = [&] {
    const critical_section guard;
    return take_orphans([&](const request_slot& each) { return chosen(each.scope.get()); });
  }();
  for (request_slot* each : taken) {
    if (outlives_ranks) {
      wait_any({&each->pending, 1}, site);
      each->pending->cancel();  // If it is only interrupted, its sender may be dead.
    }
    wait_all({&each->pending, 1}, site);
    bury(*each);
  }
}

request_slot& received_from_nobody() {
  const auto result = make_ref<receive_from_nobody>();
  request_slot& slot = new_request();
  slot.form = request::form_t::extended;
  slot.extension = result;
  return slot;
}

MPI_Request publish_persistent(annotated& scope, ref<request_extension> starter) {
  request_slot& slot = new_request();
  slot.form = request::form_t::persistent;
  slot.scope = ref(scope);
  slot.extension = std::move(starter);
  return handle_of_request(slot);
}

MPI_Request start_request(annotated* scope, std::unique_ptr<request_body> body) {
  return handle_of_request(*make_ref<body_runner>(std::move(body))->launch(scope));
}

MPI_Request persistent_request(annotated& scope, std::unique_ptr<request_body> body) {
  return publish_persistent(scope, make_ref<body_runner>(std::move(body)));
}

MPI_Request finished_request() { return handle_of_request(new_request()); }

void mpi_start(MPI_Request& handle) { start_persistent(handle); }

void mpi_startall(int count, MPI_Request handles[]) {
  const std::span<MPI_Request> all = array_argument(handles, count, "array_of_requests");
  for (MPI_Request handle : all) inactive_request(handle);
  for (MPI_Request handle : all) start_persistent(handle);
}

void mpi_cancel(MPI_Request& handle) {
  request_slot* slot = &request_of(handle);
  if (slot->form == request::form_t::persistent) slot = slot->extension->active;
  if (slot == nullptr) fail(MPI_ERR_REQUEST, "the persistent request is not active");
  if (slot->form == request::form_t::extended) return slot->extension->cancel(*slot);
  if (slot->pending != nullptr) slot->pending->cancel();
}

void mpi_request_free(MPI_Request& handle) {
  request_slot& slot = request_of(handle);
  handle = MPI_REQUEST_NULL;
  if (slot.form == request::form_t::extended && slot.extension->free(slot)) return;
  if (slot.form != request::form_t::persistent) return orphan(slot);
  if (request_slot* active = std::exchange(slot.extension->active, nullptr)) orphan(*active);
  recycle(slot);
}

}  // namespace onward::mpi
