// Buffers, handles, messages and requests.

#include "check/checked_call.hpp"

#include <algorithm>

#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

/// Returns false if the datatype holds raw or packed bytes.
bool add_basic_types(check::pattern& all, const datatype_object& type, std::size_t count) {
  if (type.members.size() == 1) {
    return add_basic_types(all, *type.members[0].type, count * type.members[0].count);
  }
  if (!type.members.empty()) {
    // Members of one basic type merge into one run, so a full pattern may never come.
    const std::size_t rounds = std::min(count, check::pattern::most_runs);
    for (std::size_t i = 0; i != rounds * type.members.size() && !all.cut; ++i) {
      const type_map::member& next = type.members[i % type.members.size()];
      if (!add_basic_types(all, *next.type, next.count)) return false;
    }
    all.cut = all.cut || rounds != count;
    return true;
  }
  const datatype_object* basic = &type;
  while (!basic->recipe.types.empty()) basic = basic->recipe.types[0].get();  // A duplicate.
  if (!type.scalar || basic->handle == to_bits(MPI_BYTE) || basic->handle == to_bits(MPI_PACKED)) {
    return false;
  }
  if (!all.runs.empty() && all.runs.back().scalar == *type.scalar) {
    all.runs.back().count += count;
  } else if (all.runs.size() == check::pattern::most_runs) {
    all.cut = true;
  } else {
    all.runs.push_back({basic->name.empty() ? "a Fortran kind" : basic->name, *type.scalar,
                        type.shape.size(), count});
  }
  return true;
}

check::pattern pattern_of(const datatype_object& type) {
  // The pattern repeats anyway, so arrays of any length share one.
  const datatype_object& element = type.members.size() == 1 ? *type.members[0].type : type;
  check::pattern all;
  return add_basic_types(all, element, 1) ? all : check::pattern{};
}

check::receipt receipt_of(const MPI_Status* status, bool truncated) noexcept {
  if (status == nullptr) return {.truncated = truncated};
  return {status->MPI_SOURCE, status->MPI_TAG, abi::cancelled(*status), truncated};
}

}  // namespace

checked_call::checked_call(const char* name, const observed_call& scope, check::call_form form,
                           bool any_thread) noexcept
    : call(name, scope.caller, form, any_thread) {}

// An error handler has thrown. Of the errors that valid arguments allow, truncation is the one that
// still uses up a message.
checked_call::~checked_call() {
  if (*this && !ended_ && std::uncaught_exceptions() != 0) end(MPI_ERR_TRUNCATE, nullptr);
}

bool checked_call::end(int code, const MPI_Request* request) {
  ended_ = true;
  if (!attach()) return false;
  // A flush that fails has ended its accesses too.
  if (flush_) flushed(flush_->window, flush_->rank, flush_->remotely);
  if (handles_ != nullptr) {
    end_watched(code);
  } else if (code != MPI_SUCCESS && (code != MPI_ERR_TRUNCATE || status_ == nullptr)) {
    failed();
  } else if (request != nullptr) {
    const request_slot* work = find_work(*request);
    gave_request(to_bits(*request), work != nullptr && work->done());
  } else {
    finished(receipt_of(status_, code == MPI_ERR_TRUNCATE));
    if (closing_ != 0) closed(closing_);
  }
  return code == MPI_SUCCESS;
}

MPI_Status* checked_call::status(MPI_Status* given) noexcept {
  own_status_ = {};
  return status_ = ignored(given) ? &own_status_ : given;
}

MPI_Status* checked_call::statuses(MPI_Status* given) {
  if (order_ == status_order::single) order_ = status_order::all;
  if (watched_.empty()) return given;
  if (!ignored(given)) return status_ = given;
  own_statuses_.resize(watched_.size());
  return status_ = own_statuses_.data();
}

checked_call::typed_memory checked_call::resolve(const operand& data, int index, int blocks) {
  const auto& uneven = data.uneven;
  const MPI_Count count = uneven ? uneven->counts.at(index, "counts") : data.count;
  if (count == 0) return {};
  const bool in_bytes = uneven && uneven->types != nullptr;
  const datatype_object& type = committed_type(in_bytes ? uneven->types[index] : data.type, count);
  if (type.checked_as == 0) type.checked_as = intern(pattern_of(type)) + 1;

  const MPI_Count place = uneven        ? uneven->displacements.at(index, "displacements")
                          : data.blocks ? index * count
                                        : 0;
  mutable_buffer memory = buffer_of(data.base, bytes_in(count, blocks), type);
  memory.data = detail::displace(memory.data, place * (in_bytes ? 1 : type.shape.extent()));
  return {memory, {type.checked_as - 1, memory.size / blocks}};
}

void checked_call::input(const operand& data) { reads(resolve(data).memory); }

void checked_call::output(const operand& data) { writes(resolve(data).memory); }

void checked_call::made(handle_kind kind, handle_bits bits, const char* name) {
  const object* made = dynamic_handle::is(bits) ? directory_of(kind).find(bits) : nullptr;
  if (made == nullptr) return;
  if (kind == handle_kind::datatype && static_cast<const datatype_object*>(made)->permanent()) {
    return;
  }
  call::made(bits, name);
  if (kind == handle_kind::window || kind == handle_kind::file) opened(bits);
}

void checked_call::free_comm(const MPI_Comm* comm) {
  free(comm);
  closes(comm_of(*comm).native);
}

void checked_call::free_win(const MPI_Win* window) {
  free(window);
  closing_ = to_bits(*window);
}

void checked_call::free_file(const MPI_File* file) {
  free(file);
  closing_ = to_bits(*file);
}

void checked_call::provide(int level) {
  using enum check::thread_level;
  provides(concurrent || level == MPI_THREAD_MULTIPLE ? multiple
           : level == MPI_THREAD_SERIALIZED           ? serialized
           : level == MPI_THREAD_FUNNELED             ? funneled
                                                      : single);
}

void checked_call::revoke() { check::stop_comparing("the program revokes a communicator"); }

void checked_call::send(const operand& data, int to, int tag, MPI_Comm comm,
                        check::message_role role) {
  const envelope e = outgoing(data.base, data.count, data.type, to, tag, comm_of(comm));
  if (e.nobody) return;
  reads(e.data);
  transfers(role, e.comm.native, to, tag, resolve(data).types);
}

void checked_call::receive(const operand& data, int from, int tag, MPI_Comm comm) {
  const envelope e =
      incoming(const_cast<void*>(data.base), data.count, data.type, from, tag, comm_of(comm));
  if (e.nobody) return;
  writes(e.data);
  transfers(check::message_role::receive, e.comm.native, e.rank, e.tag, resolve(data).types);
}

void checked_call::replace(const operand& data, int to, int send_tag, int from, int receive_tag,
                           MPI_Comm comm) {
  if (from == MPI_PROC_NULL) return send(data, to, send_tag, comm);
  const envelope e = outgoing(data.base, data.count, data.type, to, send_tag, comm_of(comm));
  receive(data, from, receive_tag, comm);
  if (e.nobody) return;
  transfers(check::message_role::standard_send, e.comm.native, to, send_tag, resolve(data).types);
}

void checked_call::receive_claimed(const operand& data, const MPI_Message* message) {
  if (pointee(message) == MPI_MESSAGE_NO_PROC) return;
  output(data);
  receives_claimed(to_bits(*message), resolve(data).types);
}

void checked_call::found(MPI_Comm comm, bool chosen, bool any, MPI_Message message) {
  if (!any || status_->MPI_SOURCE == MPI_PROC_NULL) return;
  probed(comm_of(comm).native, receipt_of(status_, false), chosen,
         message != MPI_MESSAGE_NULL ? to_bits(message) : 0);
}

void checked_call::watch(int count, const MPI_Request* handles, bool surely) {
  for (const MPI_Request handle : array_argument(handles, count, "requests")) {
    const request_slot* work = find_work(handle);
    watched_.push_back({work != nullptr, ref<counted>(work ? work->extension.get() : nullptr)});
    watches(work != nullptr ? to_bits(handle) : 0, surely);
  }
  handles_ = handles;
}

void checked_call::await(int count, const MPI_Request* handles) { watch(count, handles, true); }

void checked_call::poll(int count, const MPI_Request* handles) { watch(count, handles, false); }

void checked_call::poll_some(int count, const MPI_Request* handles) {
  order_ = status_order::completed;
  poll(count, handles);
}

void checked_call::end_watched(int code) {
  std::size_t ended = 0;
  for (std::size_t i = 0; i != watched_.size(); ++i) {
    if (!watched_[i].active || find_work(handles_[i]) != nullptr) continue;
    const std::size_t place = order_ == status_order::all ? i : ended++;
    completed(i, receipt_of(status_ + place, code != MPI_SUCCESS));
  }
}

void checked_call::inspected(int count, const MPI_Request* handles) {
  for (const MPI_Request handle : std::span(handles, count)) {
    const request_slot* work = find_work(handle);
    if (work != nullptr && work->done()) seen_done(to_bits(handle));
  }
}

void checked_call::restart(int count, const MPI_Request* handles) {
  for (const MPI_Request handle : array_argument(handles, count, "requests")) {
    restarts(to_bits(handle));
  }
}

void checked_call::cancel(const MPI_Request* handle) { cancels(to_bits(pointee(handle))); }

}  // namespace onward::mpi
