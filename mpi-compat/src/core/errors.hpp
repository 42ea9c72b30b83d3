#pragma once

#include <string>

#include <onward/error.hpp>

#include "core/object.hpp"

namespace onward::mpi {

/// The failure of a request. Its own object's handler hears of it, not that of the call.
class request_failure : public failure {
 public:
  request_failure(const failure& what, ref<annotated> whose)
      : failure(what), scope(std::move(whose)) {}

  ref<annotated> scope;
};

/// An error whose handler has run already, on its way out of the call.
struct handled_error {
  int code;
};

failure failure_of(const error& native);
/// Inside a catch block: the exception in MPI's terms.
failure current_failure();

/// The handler in force on `scope`, or for calls that have none if that is null. Null means that
/// errors are fatal.
ref<errhandler_object> handler_for(annotated* scope);
bool is_fatal(const errhandler_object* handler) noexcept;

/// Gives an error to the handler of `scope`, and returns its code if the handler returns.
int raise_error(annotated* scope, const failure& what, const char* call);
/// Ends the job because of an error.
[[noreturn]] void die(const failure& what, const char* call);

/// Fails unless the handler suits objects of this kind.
ref<errhandler_object> errhandler_for_kind(MPI_Errhandler handle, handle_kind kind);
/// A handle for the program to free. Null gives MPI_ERRORS_ARE_FATAL.
MPI_Errhandler share_errhandler(const ref<errhandler_object>& handler);

/// MPI::ERRORS_THROW_EXCEPTIONS. The standard ABI has no C++ bindings.
void define_throwing_errhandler();

/// Runs `body(handler)` for a call that is given an error handler, as it has no object yet.
template <class Body>
void under_errhandler(MPI_Errhandler handle, handle_kind kind, Body body) {
  const auto scope = make_ref<annotated>();
  scope->handle = null_handle(kind);
  if (handle != MPI_ERRHANDLER_NULL) scope->errhandler = errhandler_for_kind(handle, kind);
  try {
    body(scope->errhandler);
  } catch (const std::exception&) {
    throw request_failure(current_failure(), scope);
  }
}

/// The handler of MPI_FILE_NULL, which a new file inherits.
ref<errhandler_object> default_file_errhandler();
void set_default_file_errhandler(const ref<errhandler_object>& handler);

struct error_class {
  int code;
  const char* name;
  const char* meaning;
};

/// Null if `code` is not one of the standard's.
const error_class* find_error_class(int code) noexcept;

/// The highest code, with those that the program has added.
int last_error_code();

/// The message of this thread's latest error, if it had this code; otherwise empty.
std::string latest_error_message(int code);

}  // namespace onward::mpi
