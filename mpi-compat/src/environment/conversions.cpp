// Handles and statuses as integers: for Fortran, or in the standard ABI for any language.

#include <cstring>

#include "core/entry.hpp"
#include "core/status.hpp"
#include "traits.hpp"

namespace onward::mpi {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONWARD_CONVERSIONS_NAMED(to, from, type)                           \
  ONWARD_MPI(to, type handle) { return abi::to_integer(to_bits(handle)); } \
  ONWARD_MPI_RETURNING(type, from, int number) {                           \
    return from_bits<type>(abi::from_integer(number));                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

#ifdef MPI_ABI_VERSION
#define ONWARD_CONVERSIONS(name, type) ONWARD_CONVERSIONS_NAMED(name##_toint, name##_fromint, type)
#else
#define ONWARD_CONVERSIONS(name, type) ONWARD_CONVERSIONS_NAMED(name##_c2f, name##_f2c, type)

ONWARD_MPI(Status_c2f, const MPI_Status* status, MPI_Fint* numbers) {
  return guarded(
      [&] { std::memcpy(&required(numbers, "f_status"), &real_status(status), sizeof *status); });
}

ONWARD_MPI(Status_f2c, const MPI_Fint* numbers, MPI_Status* status) {
  return guarded(
      [&] { std::memcpy(&real_status(status), &required(numbers, "f_status"), sizeof *status); });
}
#endif

ONWARD_CONVERSIONS(Comm, MPI_Comm)
ONWARD_CONVERSIONS(Errhandler, MPI_Errhandler)
ONWARD_CONVERSIONS(File, MPI_File)
ONWARD_CONVERSIONS(Group, MPI_Group)
ONWARD_CONVERSIONS(Info, MPI_Info)
ONWARD_CONVERSIONS(Message, MPI_Message)
ONWARD_CONVERSIONS(Op, MPI_Op)
ONWARD_CONVERSIONS(Request, MPI_Request)
ONWARD_CONVERSIONS(Type, MPI_Datatype)
ONWARD_CONVERSIONS(Win, MPI_Win)

#undef ONWARD_CONVERSIONS
#undef ONWARD_CONVERSIONS_NAMED

}  // namespace onward::mpi
