// What a program, or a Fortran layer above this library, may ask about the ABI. Onward has
// Fortran's datatypes built in, with the sizes that gfortran and flang use by default.

#include <cstring>
#include <string>

#include "core/entry.hpp"
#include "core/info.hpp"

namespace onward::mpi {
namespace {

// A program that was built with Open MPI's own header has no handles for them.
#ifdef ONWARD_MPI_ABI_OPENMPI
constexpr bool has_rare_types = false;
#else
constexpr bool has_rare_types = true;
#endif

void check_logical_size(int size) {
  if (size == 1 || size == 2 || size == 4 || size == 8 || size == 16) return;
  fail(MPI_ERR_ARG, "no LOGICAL has %d bytes; use 1, 2, 4, 8 or 16", size);
}

}  // namespace

void mpi_abi_get_version(int& version, int& subversion) {
#ifdef MPI_ABI_VERSION
  version = MPI_ABI_VERSION;
  subversion = MPI_ABI_SUBVERSION;
#else
  version = subversion = -1;
#endif
}

void mpi_abi_get_info(MPI_Info& info) {
  info_entries sizes;
  sizes.set("mpi_aint_size", std::to_string(sizeof(MPI_Aint)));
  sizes.set("mpi_count_size", std::to_string(sizeof(MPI_Count)));
  sizes.set("mpi_offset_size", std::to_string(sizeof(MPI_Offset)));
  info = publish_info(std::move(sizes));
}

void mpi_abi_get_fortran_info(MPI_Info& info) {
  info_entries facts;
  for (const std::string type : {"logical", "integer", "real"})
    facts.set("mpi_" + type + "_size", "4");
  facts.set("mpi_double_precision_size", "8");
  for (const std::string type : {"logical1", "logical2", "logical4", "logical8", "integer1",
                                 "integer2", "integer4", "integer8", "real4", "real8", "real16",
                                 "complex8", "complex16", "complex32", "double_complex"}) {
    facts.set("mpi_" + type + "_supported", "true");
  }
  for (const std::string type : {"logical16", "integer16", "real2", "complex4"}) {
    facts.set("mpi_" + type + "_supported", has_rare_types ? "true" : "false");
  }
  info = publish_info(std::move(facts));
}

// The standard has a library that knows these facts already refuse to be told them.
void mpi_abi_set_fortran_info(MPI_Info info) {
  hints_of(info);
  fail(MPI_ERR_ABI, "the sizes of Fortran's types are set already; ask MPI_Abi_get_fortran_info");
}

void mpi_abi_get_fortran_booleans(int size, void* logical_true, void* logical_false, int& is_set) {
  check_logical_size(size);
  std::memset(&required(static_cast<char*>(logical_false), "logical_false"), 0, size);
  std::memset(&required(static_cast<char*>(logical_true), "logical_true"), 0, size);
  *static_cast<char*>(logical_true) = 1;
  is_set = 1;
}

void mpi_abi_set_fortran_booleans(int size, void* /*logical_true*/, void* /*logical_false*/) {
  check_logical_size(size);
  fail(MPI_ERR_ABI, "true is 1 and false is 0 already; ask MPI_Abi_get_fortran_booleans");
}

}  // namespace onward::mpi
