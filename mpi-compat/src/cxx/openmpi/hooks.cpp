// Open MPI 4's C++ bindings. Its mpi.h drags a few of their symbols into every C++ program, and
// these are here, so that such a program runs without libmpi_cxx. A program that really uses the
// bindings gets that library, which needs the rest of this file.

#include "vendors/hooks.hpp"
#include "core/errors.hpp"
#include "data/op.hpp"
#include "entries.hpp"

namespace onward::mpi {

/// An object of the bindings, such as an MPI::Comm.
template <class Handle>
struct bound_object {
  const void* const* methods;
  Handle handle;
};

extern "C" {

// They exist only if the bindings are in use.
ONWARD_API [[gnu::weak]] extern const void* const datatype_vtable[] __asm__("_ZTVN3MPI8DatatypeE");
ONWARD_API [[gnu::weak]] void ompi_mpi_cxx_comm_throw_excptn_fctn(MPI_Comm*, int*, ...);

ONWARD_API void construct_comm(bound_object<MPI_Comm>* self) __asm__("_ZN3MPI4CommC2Ev");
ONWARD_API void free_datatype(bound_object<MPI_Datatype>* self) __asm__("_ZN3MPI8Datatype4FreeEv");
ONWARD_API void free_win(bound_object<MPI_Win>* self) __asm__("_ZN3MPI3Win4FreeEv");

// The class is abstract, so a derived one's constructor sets the methods.
void construct_comm(bound_object<MPI_Comm>* self) { self->handle = MPI_COMM_NULL; }
void free_datatype(bound_object<MPI_Datatype>* self) { MPI_Type_free(&self->handle); }
void free_win(bound_object<MPI_Win>* self) { MPI_Win_free(&self->handle); }

ONWARD_API void ompi_mpi_cxx_op_intercept(void* in, void* inout, const int* count,
                                          const MPI_Datatype* type, procedure function) {
  // A virtual table's methods follow an offset and the type's description.
  const bound_object<MPI_Datatype> bound{datatype_vtable + 2, *type};
  call_procedure(function, in, inout, *count, &bound);
}

/// The operation was made with the intercept for its function.
ONWARD_API void ompi_op_set_cxx_callback(MPI_Op handle, MPI_User_function* function) {
  guarded("MPI::Op::Init", [&] {
    auto& op = lookup<op_object>(handle);
    op.convention.written_in = language::cxx;
    op.convention.proxy = erased(std::exchange(op.function, function));
  });
}

// The bindings write into the first of these, and only name the others.
alignas(32) ONWARD_API char ompi_mpi_errors_throw_exceptions[1024];
alignas(32) ONWARD_API char ompi_errcodes_intern[120];
alignas(32) ONWARD_API char ompi_registered_datareps[64];
ONWARD_API int ompi_errcode_intern_lastused;

// Around these, the bindings read and write Open MPI's own structures behind a handle.
#define ONWARD_UNSUPPORTED(name, call)                                                      \
  ONWARD_API void name() {                                                                  \
    die({MPI_ERR_UNSUPPORTED_OPERATION,                                                     \
         "Onward cannot serve it in Open MPI's C++ bindings; call the C function instead"}, \
        call);                                                                              \
  }
ONWARD_UNSUPPORTED(ompi_attr_create_keyval, "Create_keyval")
ONWARD_UNSUPPORTED(ompi_errhandler_create, "Create_errhandler")
ONWARD_UNSUPPORTED(ompi_errhandler_invoke, "Call_errhandler")
#undef ONWARD_UNSUPPORTED

}  // extern "C"

void define_throwing_errhandler() {
  if (ompi_mpi_cxx_comm_throw_excptn_fctn == nullptr) return;
  const auto handler = make_ref<errhandler_object>();
  // It ignores the handle, and so serves every kind of object.
  handler->function = erased(ompi_mpi_cxx_comm_throw_excptn_fctn);
  predefine(reinterpret_cast<MPI_Errhandler>(ompi_mpi_errors_throw_exceptions), handler);
}

}  // namespace onward::mpi
