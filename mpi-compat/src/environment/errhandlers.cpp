// Error handlers of communicators, files, sessions and windows.

#include <string>

#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/lifecycle.hpp"
#include "files/file.hpp"

namespace onward::mpi {
namespace {

template <class Function>
MPI_Errhandler create_errhandler(handle_kind kind, Function* function) {
  if (function == nullptr) fail(MPI_ERR_ARG, "the handler function is a null pointer");
  const auto handler = make_ref<errhandler_object>();
  handler->function = erased(function);
  handler->target_kind = kind;
  const critical_section guard(at_any_level);
  return publish(handler);
}

}  // namespace

void define_predefined_errhandlers() {
  for (MPI_Errhandler handle : {MPI_ERRORS_ARE_FATAL, MPI_ERRORS_ABORT, MPI_ERRORS_RETURN}) {
    predefine(handle, make_ref<errhandler_object>());
  }
#ifndef ONWARD_MPI_ABI_STANDARD
  define_throwing_errhandler();
#endif
}

ref<errhandler_object> errhandler_for_kind(MPI_Errhandler handle, handle_kind kind) {
  ref handler(lookup<errhandler_object>(handle));
  if (!handler->predefined() && handler->target_kind != kind) {
    fail(MPI_ERR_ARG, "the error handler was created for another kind of object");
  }
  return handler;
}

MPI_Errhandler share_errhandler(const ref<errhandler_object>& handler) {
  if (!handler) return MPI_ERRORS_ARE_FATAL;
  // Programs compare it with the handle that they set, so reuse that while it exists.
  const critical_section guard(at_any_level);
  if (!handler->predefined() && handler->handle_copies++ == 0) {
    handler->handle = 0;
    publish(handler);
  }
  return handle_of(*handler);
}

void mpi_comm_create_errhandler(MPI_Comm_errhandler_function* function, MPI_Errhandler& result) {
  result = create_errhandler(handle_kind::comm, function);
}

void mpi_file_create_errhandler(MPI_File_errhandler_function* function, MPI_Errhandler& result) {
  result = create_errhandler(handle_kind::file, function);
}

void mpi_session_create_errhandler(MPI_Session_errhandler_function* function,
                                   MPI_Errhandler& result) {
  result = create_errhandler(handle_kind::session, function);
}

void mpi_win_create_errhandler(MPI_Win_errhandler_function* function, MPI_Errhandler& result) {
  result = create_errhandler(handle_kind::window, function);
}

template <class Owner>
void mpi_set_errhandler(Owner& owner, MPI_Errhandler handle) {
  const ref<errhandler_object> handler = errhandler_for_kind(handle, Owner::kind);
  const critical_section guard;
  owner.errhandler = handler;
}

void mpi_get_errhandler(annotated& owner, MPI_Errhandler& result) {
  result = share_errhandler(handler_for(&owner));
}

void mpi_file_set_errhandler(MPI_File file, MPI_Errhandler handle) {
  the_job();
  if (file != MPI_FILE_NULL) return mpi_set_errhandler(file_of(file), handle);
  set_default_file_errhandler(errhandler_for_kind(handle, handle_kind::file));
}

void mpi_file_get_errhandler(MPI_File file, MPI_Errhandler& result) {
  the_job();
  result = share_errhandler(file == MPI_FILE_NULL ? default_file_errhandler()
                                                  : handler_for(&file_of(file)));
}

void mpi_call_errhandler(call_site site, annotated& owner, int code) {
  raise_error(&owner, {code, "the program raised the error code " + std::to_string(code)},
              site.text);
}

void mpi_errhandler_free(MPI_Errhandler& handle) {
  const critical_section guard(at_any_level);
  auto& handler = lookup<errhandler_object>(handle);
  if (!handler.predefined() && --handler.handle_copies == 0) retire<errhandler_object>(handle);
  handle = MPI_ERRHANDLER_NULL;
}

}  // namespace onward::mpi
