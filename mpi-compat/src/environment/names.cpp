// Names of communicators, datatypes and windows.

#include <string_view>

#include "core/comm.hpp"
#include "core/text.hpp"
#include "data/datatype.hpp"
#include "windows/window.hpp"

namespace onward::mpi {

void mpi_set_name(annotated& owner, const char* name) {
  const std::string_view text = text_argument(name, "name").substr(0, MPI_MAX_OBJECT_NAME - 1);
  const std::string_view trimmed = text.substr(0, text.find_last_not_of(' ') + 1);
  if (auto* comm = dynamic_cast<comm_object*>(&owner)) comm->native.set_name(trimmed);
  if (auto* window = dynamic_cast<window_object*>(&owner)) window->native.set_name(trimmed);
  const critical_section guard;
  owner.name = trimmed;
}

void mpi_comm_get_name(MPI_Comm handle, char* name, int& length) {
  const critical_section guard;
  length = copy_text(handle == MPI_COMM_NULL ? "MPI_COMM_NULL" : comm_of(handle).name, name,
                     MPI_MAX_OBJECT_NAME, "name");
}

void mpi_type_get_name(MPI_Datatype handle, char* name, int& length) {
  const critical_section guard;
  length = copy_text(handle == MPI_DATATYPE_NULL ? "MPI_DATATYPE_NULL" : type_of(handle).name, name,
                     MPI_MAX_OBJECT_NAME, "name");
}

void mpi_win_get_name(MPI_Win handle, char* name, int& length) {
  const critical_section guard;
  length = copy_text(handle == MPI_WIN_NULL ? "MPI_WIN_NULL" : window_of(handle).name, name,
                     MPI_MAX_OBJECT_NAME, "name");
}

}  // namespace onward::mpi
