#include "core/errors.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <new>

#include <onward/detail/source.hpp>

#include "core/entry.hpp"
#include "core/lifecycle.hpp"
#include "files/error_classes.hpp"
#include "traits.hpp"

namespace onward::mpi {
namespace {

// Codes are plain classes, because programs compare them with constants. So the details that
// MPI_Error_string adds are kept here.
thread_local int latest_code = MPI_SUCCESS;
// No std::string, which would be gone by the time that an exit handler calls MPI.
thread_local std::array<char, MPI_MAX_ERROR_STRING> latest_message;

errhandler_object* file_default = nullptr;  // Holds a reference.

int class_of(std::error_code code) noexcept {
  if (code.category() == std::generic_category()) return file_error_class(code.value());
  if (code == errc::truncated) return MPI_ERR_TRUNCATE;
  if (code == errc::peer_failed)
    return outlives_ranks ? MPIX_ERR_PROC_FAILED : MPI_ERR_PROC_ABORTED;
  if (code == errc::revoked) return MPIX_ERR_REVOKED;
  if (code == errc::invalid_argument) return MPI_ERR_ARG;
  if (code == errc::out_of_resources) return MPI_ERR_NO_MEM;
  if (code == errc::internal) return MPI_ERR_INTERN;
  return MPI_ERR_OTHER;
}

std::string describe_failure(const failure& what, const char* call, bool with_rank) {
  std::string text = call;
  if (with_rank && rank_in_job >= 0) text += " on rank " + std::to_string(rank_in_job);
  std::string_view cause = what.what();
  // The runtime's own errors may begin with the call's name already.
  if (const std::string prefix = std::string(call) + ": "; cause.starts_with(prefix)) {
    cause.remove_prefix(prefix.size());
  }
  text.append(": ").append(cause);
  if (const error_class* known = find_error_class(what.code())) {
    text.append(" (").append(known->name).append(")");
  }
  return text;
}

annotated* find_scope(error_scope scope) noexcept {
  return static_cast<annotated*>(directory_of(scope.kind).find(scope.handle));
}

/// MPI 4 gives errors of no object to MPI_COMM_SELF, and MPI 3 to MPI_COMM_WORLD. Serve both.
annotated* fallback_scope() noexcept {
  annotated* self = find_scope(on_comm(MPI_COMM_SELF));
  const critical_section guard;
  return self != nullptr && self->errhandler ? self : find_scope(on_comm(MPI_COMM_WORLD));
}

/// Returns the code for the call to return. MPICH lets a handler change that.
template <class Handle>
int call_handler(const errhandler_object& handler, handle_bits bits, int code) {
  auto handle = from_bits<Handle>(bits);
  int changed = code;
  if (is_fortran(handler.convention.written_in)) {
    int number = abi::to_integer(handle);
    call_procedure(handler.function, &number, &changed);
  } else if (handler.convention.written_in == language::cxx) {
    const handle_kind kind = handler.target_kind;
    const int mpich_kind = kind == handle_kind::comm ? 0 : kind == handle_kind::file ? 1 : 2;
    call_procedure(handler.convention.proxy, mpich_kind, &handle, &changed, handler.function);
  } else if (handler.convention.written_in == language::c_with_state) {
    call_procedure(handler.function, handle, code, handler.convention.state.get());
  } else {
    reinterpret_cast<void (*)(Handle*, int*, ...)>(handler.function)(&handle, &changed);
  }
  return abi::like_mpich ? changed : code;
}

int deliver(const errhandler_object* handler, handle_bits bits, const failure& what,
            const char* call) {
  if (is_fatal(handler)) die(what, call);
  latest_code = what.code();
  std::snprintf(latest_message.data(), latest_message.size(), "%s",
                describe_failure(what, call, true).c_str());
  if (handler->function == nullptr) return what.code();
  switch (handler->target_kind) {
    case handle_kind::file:
      return call_handler<MPI_File>(*handler, bits, what.code());
    case handle_kind::window:
      return call_handler<MPI_Win>(*handler, bits, what.code());
    case handle_kind::session:
      return call_handler<MPI_Session>(*handler, bits, what.code());
    default:
      return call_handler<MPI_Comm>(*handler, bits, what.code());
  }
}

}  // namespace

void fail(int code, const char* format, ...) {
  std::array<char, 1024> cause{};
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(cause.data(), cause.size(), format, arguments);
  va_end(arguments);
  throw failure(code, cause.data());
}

void throw_error_of(const operation& failed) { throw failed.error(); }

failure failure_of(const error& native) { return {class_of(native.code()), native.what()}; }

failure current_failure() {
  try {
    throw;
  } catch (const failure& known) {
    return known;
  } catch (const error& native) {
    return failure_of(native);
  } catch (const std::bad_alloc&) {
    return {MPI_ERR_NO_MEM, "out of memory"};
  } catch (const std::length_error&) {
    return {MPI_ERR_NO_MEM, "the call needs more memory than can exist; check its counts"};
  } catch (const std::exception& other) {
    return {MPI_ERR_OTHER, other.what()};
  }
  // Anything else, such as the unwinding of a cancelled thread, is not ours to stop.
}

std::string latest_error_message(int code) {
  return code == latest_code ? latest_message.data() : "";
}

ref<errhandler_object> default_file_errhandler() {
  const critical_section guard;
  if (file_default != nullptr) return ref(file_default);
  return ref(find_object<errhandler_object>(MPI_ERRORS_RETURN));
}

void set_default_file_errhandler(const ref<errhandler_object>& handler) {
  const critical_section guard;
  handler->retain();
  if (file_default != nullptr) file_default->release();
  file_default = handler.get();
}

ref<errhandler_object> handler_for(annotated* scope) {
  if (scope == nullptr) scope = fallback_scope();
  if (scope == nullptr) return {};
  const critical_section guard;
  return scope->errhandler;
}

bool is_fatal(const errhandler_object* handler) noexcept {
  return handler == nullptr ||
         (handler->function == nullptr && handle_of(*handler) != MPI_ERRORS_RETURN);
}

void die(const failure& what, const char* call) {
  // A running job names the rank itself.
  std::string message = describe_failure(what, call, running_job == nullptr);
  if (what.code() == MPIX_ERR_PROC_FAILED || what.code() == MPIX_ERR_PROC_FAILED_PENDING ||
      what.code() == MPIX_ERR_REVOKED) {
    message += "; to go on, set MPI_ERRORS_RETURN on each communicator and window";
  }
  const int status = what.code() > 0 && what.code() < 126 ? what.code() : 1;
  if (running_job != nullptr) running_job->abort(status, message);
  // The message goes first, as a launcher may end a rank that failed to start at any moment.
  std::fprintf(stderr, "onward: %s\n", message.c_str());
  std::fputs(detail::list_frames(detail::own_backtrace(), 4).c_str(), stderr);
  std::fflush(nullptr);
  std::_Exit(status);
}

int raise_error(annotated* scope, const failure& what, const char* call) {
  if (scope == nullptr) scope = fallback_scope();
  return deliver(handler_for(scope).get(), scope != nullptr ? scope->handle : 0, what, call);
}

int report_exception(error_scope scope, const char* call) {
  try {
    throw;
  } catch (const handled_error& handled) {
    return handled.code;
  } catch (const request_failure& late) {
    return raise_error(late.scope.get(), late, call);
  } catch (...) {
    const failure what = current_failure();
    annotated* owner = find_scope(scope);
    if (owner == nullptr && scope.kind == handle_kind::file && running_job != nullptr) {
      return deliver(default_file_errhandler().get(), to_bits(MPI_FILE_NULL), what, call);
    }
    return raise_error(owner, what, call);
  }
}

int code_of_exception() {
  const int code = current_failure().code();
  if (std::string_view(find_error_class(code)->name).starts_with("MPI_T_")) return code;
  return code == MPI_ERR_NO_MEM ? MPI_T_ERR_MEMORY : MPI_T_ERR_INVALID;
}

}  // namespace onward::mpi
