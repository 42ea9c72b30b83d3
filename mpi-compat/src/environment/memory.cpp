#include <algorithm>
#include <bit>
#include <cstdlib>
#include <unordered_set>

#include "core/entry.hpp"
#include "core/info.hpp"

namespace onward::mpi {
namespace {

/// Never destroyed, as the destructors of a program's globals may still free memory.
std::unordered_set<void*>& allocated_blocks() {
  static auto* const blocks = new std::unordered_set<void*>;
  return *blocks;
}

/// Copies are fastest between aligned buffers, and a block of its own pages pins no neighbours.
std::size_t block_alignment(std::size_t size, const info_entries& hints) {
  const std::size_t natural = size >= 4096 ? 4096 : 64;
  const std::string* hint = hints.find("mpi_minimum_memory_alignment");
  if (hint == nullptr) return natural;
  const std::size_t wanted = std::max(integer_hint(*hint).value_or(0), 0L);
  if (!std::has_single_bit(wanted)) {
    fail(MPI_ERR_INFO_VALUE, "mpi_minimum_memory_alignment is '%s', and must be a power of two",
         hint->c_str());
  }
  return std::max(wanted, natural);
}

}  // namespace

void mpi_alloc_mem(MPI_Aint size, MPI_Info info, void*& result) {
  if (size < 0) fail(MPI_ERR_ARG, "the size %ld is negative", size);
  void* block = nullptr;
  if (posix_memalign(&block, block_alignment(size, hints_of(info)), size != 0 ? size : 1) != 0) {
    fail(MPI_ERR_NO_MEM, "cannot allocate %ld bytes", size);
  }
  const critical_section guard;
  allocated_blocks().insert(block);
  result = block;
}

void mpi_free_mem(void* base) {
  const critical_section guard;
  if (base != nullptr && allocated_blocks().erase(base) == 0) {
    fail(MPI_ERR_BASE, "%p did not come from MPI_Alloc_mem, or is freed already", base);
  }
  std::free(base);
}

}  // namespace onward::mpi
