// Error handlers of communicators, files and windows.

#include <string>

#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/session.hpp"

namespace onward::mpi {
namespace {

annotated& scope_object(error_scope scope) {
  return static_cast<annotated&>(lookup(scope.kind, scope.handle));
}

bool is_null_file(error_scope scope) {
  return scope.kind == handle_kind::file && scope.handle == to_bits(MPI_FILE_NULL);
}

template <class Function>
void* erased(Function* function) {
  return reinterpret_cast<void*>(function);
}

int create_errhandler(handle_kind kind, void* function, MPI_Errhandler* result,
                      const char* entry = __builtin_FUNCTION()) {
  const auto body = [&] {
    MPI_Errhandler& handle = required(result, "errhandler");
    if (function == nullptr) fail(MPI_ERR_ARG, "the handler function is a null pointer");
    const auto handler = make_ref<errhandler_object>();
    handler->function = reinterpret_cast<void (*)()>(function);
    handler->target_kind = kind;
    handle = publish(handler);
  };
  return guarded(body, entry);
}

int set_errhandler(error_scope scope, MPI_Errhandler handle,
                   const char* entry = __builtin_FUNCTION()) {
  const auto body = [&] {
    annotated* owner = is_null_file(scope) ? nullptr : &scope_object(scope);
    const ref handler(lookup<errhandler_object>(handle));
    if (handler->function != nullptr && handler->target_kind != scope.kind) {
      fail(MPI_ERR_ARG, "the error handler was created for another kind of object");
    }
    if (owner == nullptr) return set_default_file_errhandler(handler);
    const critical_section guard;
    owner->errhandler = handler;
  };
  return guarded(scope, body, entry);
}

int get_errhandler(error_scope scope, MPI_Errhandler* result,
                   const char* entry = __builtin_FUNCTION()) {
  const auto body = [&] {
    the_job();
    MPI_Errhandler& handle = required(result, "errhandler");
    const auto handler =
        is_null_file(scope) ? default_file_errhandler() : handler_for(&scope_object(scope));
    if (!handler) {
      handle = MPI_ERRORS_ARE_FATAL;
    } else if (handler->predefined()) {
      handle = handle_of(*handler);
    } else {
      // Programs compare it with the handle that they set, so reuse that while it exists.
      const critical_section guard;
      if (handler->handle_copies++ == 0) {
        handler->handle = 0;
        publish(handler);
      }
      handle = handle_of(*handler);
    }
  };
  return guarded(scope, body, entry);
}

int call_errhandler(error_scope scope, int code, const char* entry = __builtin_FUNCTION()) {
  const auto body = [&] {
    raise_error(&scope_object(scope),
                {code, "the program raised the error code " + std::to_string(code)}, entry + 1);
  };
  return guarded(scope, body, entry);
}

}  // namespace

void define_predefined_errhandlers() {
  for (MPI_Errhandler handle : {MPI_ERRORS_ARE_FATAL, MPI_ERRORS_ABORT, MPI_ERRORS_RETURN}) {
    predefine(handle, make_ref<errhandler_object>());
  }
}

ONWARD_MPI(Comm_create_errhandler, MPI_Comm_errhandler_function* function, MPI_Errhandler* result) {
  return create_errhandler(handle_kind::comm, erased(function), result);
}
ONWARD_MPI(File_create_errhandler, MPI_File_errhandler_function* function, MPI_Errhandler* result) {
  return create_errhandler(handle_kind::file, erased(function), result);
}
ONWARD_MPI(Win_create_errhandler, MPI_Win_errhandler_function* function, MPI_Errhandler* result) {
  return create_errhandler(handle_kind::window, erased(function), result);
}
ONWARD_MPI(Errhandler_create, MPI_Comm_errhandler_function* function, MPI_Errhandler* result) {
  return create_errhandler(handle_kind::comm, erased(function), result);
}

ONWARD_MPI(Comm_set_errhandler, MPI_Comm comm, MPI_Errhandler handler) {
  return set_errhandler(on_comm(comm), handler);
}
ONWARD_MPI(File_set_errhandler, MPI_File file, MPI_Errhandler handler) {
  return set_errhandler(on_file(file), handler);
}
ONWARD_MPI(Win_set_errhandler, MPI_Win win, MPI_Errhandler handler) {
  return set_errhandler(on_win(win), handler);
}
ONWARD_MPI(Errhandler_set, MPI_Comm comm, MPI_Errhandler handler) {
  return set_errhandler(on_comm(comm), handler);
}

ONWARD_MPI(Comm_get_errhandler, MPI_Comm comm, MPI_Errhandler* handler) {
  return get_errhandler(on_comm(comm), handler);
}
ONWARD_MPI(File_get_errhandler, MPI_File file, MPI_Errhandler* handler) {
  return get_errhandler(on_file(file), handler);
}
ONWARD_MPI(Win_get_errhandler, MPI_Win win, MPI_Errhandler* handler) {
  return get_errhandler(on_win(win), handler);
}
ONWARD_MPI(Errhandler_get, MPI_Comm comm, MPI_Errhandler* handler) {
  return get_errhandler(on_comm(comm), handler);
}

ONWARD_MPI(Comm_call_errhandler, MPI_Comm comm, int code) {
  return call_errhandler(on_comm(comm), code);
}
ONWARD_MPI(File_call_errhandler, MPI_File file, int code) {
  return call_errhandler(on_file(file), code);
}
ONWARD_MPI(Win_call_errhandler, MPI_Win win, int code) {
  return call_errhandler(on_win(win), code);
}

ONWARD_MPI(Errhandler_free, MPI_Errhandler* errhandler) {
  return guarded([&] {
    MPI_Errhandler& handle = required(errhandler, "errhandler");
    const critical_section guard;
    auto& handler = lookup<errhandler_object>(handle);
    if (!handler.predefined() && --handler.handle_copies == 0) retire<errhandler_object>(handle);
    handle = MPI_ERRHANDLER_NULL;
  });
}

}  // namespace onward::mpi
