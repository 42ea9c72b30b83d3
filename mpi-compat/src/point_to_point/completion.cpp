// Every form of wait and test.

#include <array>
#include <optional>
#include <vector>

#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/lifecycle.hpp"
#include "point_to_point/request_pool.hpp"

namespace onward::mpi {
namespace {

/// The request that does a handle's work, or null if the handle is null or inactive.
[[gnu::always_inline]] inline request_slot* work_of(MPI_Request handle) {
  if (handle == MPI_REQUEST_NULL) return nullptr;
  request_slot& slot = request_of(handle);
  return slot.form == request::form_t::persistent ? slot.extension->active : &slot;
}

void set_empty_status(MPI_Status* status) noexcept {
  set_status(status, 0);
  if (!ignored(status)) status->MPI_ERROR = MPI_SUCCESS;
}

[[gnu::cold]] request_failure interruption_of(const request_slot& work) {
  return {{MPIX_ERR_PROC_FAILED_PENDING,
           "a rank that this receive may be waiting for has failed; call MPIX_Comm_failure_ack, "
           "and wait again"},
          work.scope};
}

/// Fills the status of a request that has settled, and throws if it failed.
void report_outcome(request_slot& work, MPI_Status* status) try {
  if (!work.done()) throw interruption_of(work);
  if (work.form == request::form_t::extended) return work.extension->conclude(status);
  if (work.pending != nullptr && work.pending->error_code() == errc::cancelled) {
    return set_status(status, 0, MPI_ANY_SOURCE, MPI_ANY_TAG, true);
  }
  if (work.form == request::form_t::receive) {
    set_status(status, work.receive.result());
  } else {
    set_status(status, 0);
  }
  if (work.pending != nullptr && work.pending->failed()) throw_error_of(*work.pending);
} catch (const std::exception&) {
  throw request_failure(current_failure(), work.scope);
}

void report_and_end(request_slot& work, MPI_Status* status) {
  if (work.form != request::form_t::extended) return report_outcome(work, status);
  try {
    report_outcome(work, status);
  } catch (const request_failure&) {
    work.extension->end();
    throw;
  }
  work.extension->end();
}

[[gnu::noinline]] void finish_in_general(MPI_Request& handle, request_slot& work,
                                         MPI_Status* status) {
  if (!work.done()) throw interruption_of(work);
  if (request_slot& named = request_of(handle); &named == &work) {
    handle = MPI_REQUEST_NULL;
  } else {
    named.extension->active = nullptr;
  }
  try {
    report_and_end(work, status);
  } catch (const request_failure&) {
    recycle(work);
    throw;
  }
  recycle(work);
}

/// Ends a request that has settled. If it failed, it is ended all the same, and then this throws.
/// If it is only interrupted, it stays.
[[gnu::always_inline]] inline void finish(MPI_Request& handle, request_slot& work,
                                          MPI_Status* status) {
  const bool plain = work.live == to_bits(handle);
  if (plain && work.form == request::form_t::receive && work.receive.done() &&
      !work.receive.failed()) {
    set_status(status, work.receive.result());
  } else if (plain && (work.form == request::form_t::sent ||
                       (work.form == request::form_t::send && !work.send.failed()))) {
    set_status(status, 0);
  } else {
    return finish_in_general(handle, work, status);
  }
  handle = MPI_REQUEST_NULL;
  recycle(work);
}

[[gnu::always_inline]] inline void wait_for(request_slot& work, call_site site) noexcept {
  operation* const awaited = work.pending;
  if (awaited == nullptr || awaited->done()) return;
  if (outlives_ranks && work.form == request::form_t::receive) [[unlikely]] {
    wait_any({&awaited, 1}, site);
  } else {
    wait_all({&awaited, 1}, site);
  }
}

bool settled_after_polling(const request_slot& work) {
  if (!work.done()) the_job().poll();
  return work.settled();
}

/// Ends several requests in one call, where a failure goes into its own status.
class batch {
 public:
  explicit batch(MPI_Status* statuses) noexcept : next_(ignored(statuses) ? nullptr : statuses) {}

  [[gnu::always_inline]] void add(MPI_Request& handle, request_slot* work) {
    MPI_Status* status = next_status();
    if (work == nullptr) return set_status(status, 0);
    try {
      finish(handle, *work, status);
    } catch (const request_failure& what) {
      record(what, status);
    }
  }

  void leave_pending() noexcept {
    if (MPI_Status* status = next_status()) status->MPI_ERROR = MPI_ERR_PENDING;
  }

  /// The request stays, even if it has got its message meanwhile.
  void leave_interrupted(const request_slot& work) try {
    throw interruption_of(work);
  } catch (const request_failure& what) {
    record(what, next_status());
  }

  /// Like add(), but the request stays as it is.
  void inspect(request_slot* work) {
    MPI_Status* status = next_status();
    if (work == nullptr) return set_status(status, 0);
    try {
      report_outcome(*work, status);
    } catch (const request_failure& what) {
      record(what, status);
    }
  }

  /// add() for the requests at the front that are plain and have succeeded, in a tight loop.
  /// Returns the rest.
  [[gnu::noinline]] std::span<MPI_Request> add_succeeded(std::span<MPI_Request> handles) {
    MPI_Status* status = next_;
    auto handle = handles.begin();
    for (; handle != handles.end(); *handle++ = MPI_REQUEST_NULL) {
      request_slot* slot = requests.find(to_bits(*handle));
      if (slot == nullptr) break;
      if (slot->form == request::form_t::sent) {
        if (status != nullptr) set_empty_status(status++);
        recycle(*slot);
        continue;
      }
      const receive_operation& receive = slot->receive;
      if (slot->form != request::form_t::receive || !receive.done() || receive.failed()) break;
      if (status != nullptr) {
        status->MPI_ERROR = MPI_SUCCESS;
        set_status(status++, receive.result());
      }
      recycle_receive(*slot);
    }
    next_ = status;
    return {handle, handles.end()};
  }

  void close() const {
    if (first_failure_) throw_in_status();
  }

 private:
  [[gnu::always_inline]] MPI_Status* next_status() noexcept {
    if (next_ == nullptr) return nullptr;
    next_->MPI_ERROR = MPI_SUCCESS;
    return next_++;
  }

  /// Inside the catch block for `what`.
  [[gnu::cold, gnu::noinline]] void record(const request_failure& what, MPI_Status* status) {
    // The other requests may depend on this one, so a fatal error must not wait for them.
    if (is_fatal(handler_for(what.scope.get()).get())) throw;
    if (status != nullptr) status->MPI_ERROR = what.code();
    if (!first_failure_) first_failure_ = std::make_unique<request_failure>(what);
  }

  [[noreturn, gnu::cold, gnu::noinline]] void throw_in_status() const {
    throw request_failure({MPI_ERR_IN_STATUS, first_failure_->what()}, first_failure_->scope);
  }

  MPI_Status* next_;
  std::unique_ptr<request_failure> first_failure_;
};

/// Only calls that end requests write to it, and theirs is not const.
std::span<MPI_Request> request_array(const MPI_Request* handles, int count) {
  return array_argument(const_cast<MPI_Request*>(handles), count, "array_of_requests");
}

/// The index of a request that has settled. If none is, says whether any is active.
struct scan_result {
  std::optional<std::size_t> settled;
  bool any_active = false;

  [[nodiscard]] bool must_wait() const noexcept { return any_active && !settled; }
};

scan_result scan_requests(std::span<MPI_Request> handles) {
  scan_result result;
  for (std::size_t i = 0; i < handles.size(); ++i) {
    const request_slot* work = work_of(handles[i]);
    if (work == nullptr) continue;
    if (work->settled()) return {i, true};
    result.any_active = true;
  }
  return result;
}

/// It polls first, so that a vain test scans only once, and so that requests that are done at once
/// cannot starve the others.
scan_result test_for_any(std::span<MPI_Request> handles) {
  the_job().poll();
  return scan_requests(handles);
}

/// Polls once. If the last thing that this completes is one of these requests, returns its index.
std::optional<std::size_t> poll_for_one_of(std::span<MPI_Request> handles,
                                           const operation& pending) {
  const void* const latest = detail::poll_for(pending);
  const std::optional<handle_bits> index =
      latest != nullptr ? requests.index_at(latest) : std::nullopt;
  if (!index) return {};
  // The slot itself may be another thread's, until a handle here names it.
  const auto found = std::ranges::find_if(handles, [&](MPI_Request handle) {
    return (to_bits(handle) & dynamic_handle::index_mask) == *index;
  });
  const request_slot* work = found != handles.end() ? work_of(*found) : nullptr;
  if (work == nullptr || !work->done()) return {};
  return found - handles.begin();
}

scan_result wait_for_any(std::span<MPI_Request> handles, call_site site) {
  // A look at so many requests costs several polls. So the search of a longer list polls as it
  // goes, and takes what comes meanwhile.
  constexpr std::size_t few = 32;
  std::array<operation*, 8 * few> on_stack;
  const auto on_heap = handles.size() > on_stack.size()
                           ? std::make_unique_for_overwrite<operation*[]>(handles.size())
                           : nullptr;
  const std::span<operation*> awaited(on_heap ? on_heap.get() : on_stack.data(), handles.size());
  const operation* pending = nullptr;
  for (std::size_t i = 0; i < handles.size();) {
    if (pending != nullptr) {
      if (const auto index = poll_for_one_of(handles, *pending)) return {index, true};
    }
    for (const std::size_t end = std::min(i + few, handles.size()); i != end; ++i) {
      const request_slot* work = work_of(handles[i]);
      awaited[i] = work != nullptr ? work->pending : nullptr;
      if (work == nullptr) continue;
      if (work->done()) return {i, true};
      pending = work->pending;
    }
  }
  return pending != nullptr ? scan_result{wait_any(awaited, site), true} : scan_result{};
}

/// Where ranks recover, a live peer may never answer once something has failed. So this returns at
/// the first failure, and leaves the other requests pending.
[[gnu::noinline]] void wait_for_all_or_a_failure(std::span<MPI_Request> handles,
                                                 MPI_Status* statuses, call_site site) {
  std::vector<request_slot*> works;
  std::vector<operation*> awaited;
  for (MPI_Request handle : handles) {
    works.push_back(work_of(handle));
    awaited.push_back(works.back() != nullptr ? works.back()->pending : nullptr);
  }
  const request_slot* interrupted = nullptr;
  for (std::size_t i = 0; (i = wait_any(awaited, site)) != awaited.size(); awaited[i] = nullptr) {
    if (!awaited[i]->done()) {
      interrupted = works[i];
      break;
    }
    if (awaited[i]->failed() && awaited[i]->error_code() != errc::cancelled) break;
  }
  batch finished(statuses);
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (interrupted != nullptr && works[i] == interrupted) {
      finished.leave_interrupted(*interrupted);
    } else if (works[i] == nullptr || works[i]->settled()) {
      finished.add(handles[i], works[i]);
    } else {
      finished.leave_pending();
    }
  }
  finished.close();
}

/// Whether a call ends the requests that it finds done, or only looks at them.
enum class request_use : std::uint8_t { finish, inspect };

void report_one_of(std::span<MPI_Request> handles, scan_result found, request_use use, int& index,
                   MPI_Status* status) {
  index = found.settled ? static_cast<int>(*found.settled) : MPI_UNDEFINED;
  if (found.settled) {
    request_slot& work = *work_of(handles[index]);
    use == request_use::finish ? finish(handles[index], work, status)
                               : report_outcome(work, status);
  } else if (!found.any_active) {
    set_empty_status(status);
  }
}

void report_some_of(std::span<MPI_Request> handles, scan_result found, request_use use, int& count,
                    int* indices, MPI_Status* statuses) {
  count = found.any_active ? 0 : MPI_UNDEFINED;
  if (!found.settled) return;
  required(indices, "array_of_indices");
  batch finished(statuses);
  for (std::size_t i = 0; i < handles.size(); ++i) {
    request_slot* work = work_of(handles[i]);
    if (work == nullptr || (i != found.settled && !work->settled())) continue;
    indices[count++] = static_cast<int>(i);
    use == request_use::finish ? finished.add(handles[i], work) : finished.inspect(work);
  }
  finished.close();
}

void test_every(std::span<MPI_Request> handles, request_use use, int& flag, MPI_Status* statuses) {
  flag = 0;
  bool polled = false;
  for (MPI_Request handle : handles) {
    const request_slot* work = work_of(handle);
    if (work == nullptr || work->done()) continue;
    if (!(std::exchange(polled, true) ? work->settled() : settled_after_polling(*work))) return;
  }
  flag = 1;
  batch finished(statuses);
  for (MPI_Request& handle : handles) {
    request_slot* work = work_of(handle);
    use == request_use::finish ? finished.add(handle, work) : finished.inspect(work);
  }
  finished.close();
}

void test_one(std::span<MPI_Request> handles, request_use use, int& index, int& flag,
              MPI_Status* status) {
  const scan_result found = test_for_any(handles);
  flag = !found.must_wait();
  report_one_of(handles, found, use, index, status);
}

}  // namespace

[[gnu::always_inline]] inline void mpi_wait(call_site site, MPI_Request& handle,
                                            MPI_Status* status) {
  request_slot* work = work_of(handle);
  if (work == nullptr) return set_empty_status(status);
  wait_for(*work, site);
  finish(handle, *work, status);
}

[[gnu::always_inline]] inline void mpi_test(MPI_Request& handle, int& flag, MPI_Status* status) {
  request_slot* work = work_of(handle);
  flag = 1;
  if (work == nullptr) return set_empty_status(status);
  if (settled_after_polling(*work)) return finish(handle, *work, status);
  flag = 0;
}

void mpi_request_get_status(MPI_Request handle, int& flag, MPI_Status* status) {
  request_slot* work = work_of(handle);
  flag = 1;
  if (work == nullptr) return set_empty_status(status);
  if (settled_after_polling(*work)) return report_outcome(*work, status);
  flag = 0;
}

// Any wait advances every operation, so waiting in turn loses nothing, and it ends the early
// requests while the late ones are still on their way.
[[gnu::always_inline]] inline void mpi_waitall(call_site site, int count, MPI_Request handles[],
                                               MPI_Status* statuses) {
  if (outlives_ranks) [[unlikely]] {
    return wait_for_all_or_a_failure(request_array(handles, count), statuses, site);
  }
  batch finished(statuses);
  std::span<MPI_Request> left = finished.add_succeeded(request_array(handles, count));
  while (!left.empty()) {
    request_slot* work = work_of(left.front());
    if (work != nullptr) wait_for(*work, site);
    finished.add(left.front(), work);
    left = finished.add_succeeded(left.subspan(1));
  }
  finished.close();
}

void mpi_waitany(call_site site, int count, MPI_Request* handles, int& index, MPI_Status* status) {
  const std::span<MPI_Request> all = request_array(handles, count);
  report_one_of(all, wait_for_any(all, site), request_use::finish, index, status);
}

void mpi_waitsome(call_site site, int count, MPI_Request* handles, int& found, int* indices,
                  MPI_Status* statuses) {
  const std::span<MPI_Request> all = request_array(handles, count);
  report_some_of(all, wait_for_any(all, site), request_use::finish, found, indices, statuses);
}

void mpi_testall(int count, MPI_Request* handles, int& flag, MPI_Status* statuses) {
  test_every(request_array(handles, count), request_use::finish, flag, statuses);
}

void mpi_testany(int count, MPI_Request* handles, int& index, int& flag, MPI_Status* status) {
  test_one(request_array(handles, count), request_use::finish, index, flag, status);
}

void mpi_testsome(int count, MPI_Request* handles, int& found, int* indices, MPI_Status* statuses) {
  const std::span<MPI_Request> all = request_array(handles, count);
  report_some_of(all, test_for_any(all), request_use::finish, found, indices, statuses);
}

void mpi_request_get_status_all(int count, const MPI_Request* handles, int& flag,
                                MPI_Status* statuses) {
  test_every(request_array(handles, count), request_use::inspect, flag, statuses);
}

void mpi_request_get_status_any(int count, const MPI_Request* handles, int& index, int& flag,
                                MPI_Status* status) {
  test_one(request_array(handles, count), request_use::inspect, index, flag, status);
}

void mpi_request_get_status_some(int count, const MPI_Request* handles, int& found, int* indices,
                                 MPI_Status* statuses) {
  const std::span<MPI_Request> all = request_array(handles, count);
  report_some_of(all, test_for_any(all), request_use::inspect, found, indices, statuses);
}

}  // namespace onward::mpi
