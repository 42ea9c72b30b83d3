// What the C++ bindings of MPICH and Intel MPI need besides MPI's functions: ways to have their
// own code call a program's callbacks. MPICH 5 has new ones for operations and error handlers.

#include "vendors/hooks.hpp"
#include "core/errors.hpp"
#include "core/object.hpp"
#include "entries.hpp"

namespace onward::mpi {
namespace {

using destructor = void (*)(void*);

void set_proxy(const char* call, handle_kind kind, int handle, procedure proxy,
               procedure delete_proxy = nullptr) {
  guarded(call, [&] {
    convention_of(kind, to_bits(handle)) = {language::cxx, proxy, delete_proxy, nullptr};
  });
}

void let_call_return(int* /*handle*/, int* /*code*/, ...) {}

/// `code` is that of the call that made the object.
int add_state(int code, handle_kind kind, const int* handle, void* state, destructor at_end) {
  if (code != MPI_SUCCESS) return code;
  calling_convention& convention = convention_of(kind, to_bits(*handle));
  convention.written_in = language::c_with_state;
  convention.state.reset(
      state, at_end != nullptr ? at_end : +[](void*) {});
  return MPI_SUCCESS;
}

}  // namespace

extern "C" {

ONWARD_API void MPII_Keyval_set_proxy(int key, procedure copy_proxy, procedure delete_proxy) {
  set_proxy(__func__, handle_kind::keyval, key, copy_proxy, delete_proxy);
}

ONWARD_API void MPII_Op_set_cxx(MPI_Op op, procedure proxy) {
  set_proxy(__func__, handle_kind::op, op, proxy);
}

ONWARD_API void MPII_Errhandler_set_cxx(MPI_Errhandler handler, procedure proxy) {
  set_proxy(__func__, handle_kind::errhandler, handler, proxy);
}

// The functions' real types are those that language::c_with_state describes.

ONWARD_API int MPIX_Op_create_x(MPI_User_function_c* function, destructor at_end, int commute,
                                void* state, MPI_Op* op) {
  return add_state(entry::Op_create_c(__func__, nullptr, function, commute, op), handle_kind::op,
                   op, state, at_end);
}

#define ONWARD_HANDLER_WITH_STATE(kind)                                                           \
  ONWARD_API int MPIX_##kind##_create_errhandler_x(MPI_##kind##_errhandler_function* function,    \
                                                   destructor at_end, void* state, int* result) { \
    return add_state(entry::kind##_create_errhandler(__func__, nullptr, function, result),        \
                     handle_kind::errhandler, result, state, at_end);                             \
  }
ONWARD_HANDLER_WITH_STATE(Comm)
ONWARD_HANDLER_WITH_STATE(File)
ONWARD_HANDLER_WITH_STATE(Win)
#undef ONWARD_HANDLER_WITH_STATE

}  // extern "C"

// The bindings throw by themselves when a call returns an error and they find this handler set.
void define_throwing_errhandler() {
  constexpr MPI_Errhandler errors_throw_exceptions = 0x54000002;
  const auto handler = make_ref<errhandler_object>();
  handler->function = erased(let_call_return);
  predefine(errors_throw_exceptions, handler);
}

}  // namespace onward::mpi
