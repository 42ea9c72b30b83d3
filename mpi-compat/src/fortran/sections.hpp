#pragma once

// In mpi_f08 a buffer is an array section, which may have gaps. MPI is to treat it as if its
// elements were adjacent, also after a nonblocking call has returned.

#include <mpi.h>

#include <array>
#include <cstddef>
#include <memory>

#include "fortran/arguments.hpp"

namespace onward::mpi::fortran {

/// Runs of adjacent bytes, repeated along each axis; the first axis varies fastest.
struct section {
  /// Reads gfortran's or flang's descriptor, and fails on any other.
  explicit section(const void* descriptor);

  [[nodiscard]] bool contiguous() const noexcept { return rank == 0; }
  [[nodiscard]] std::size_t runs() const noexcept;

  struct axis {
    std::ptrdiff_t extent;
    std::ptrdiff_t step;  // In bytes.
  };
  static constexpr int max_rank = 15;

  std::byte* first = nullptr;
  std::size_t element_size = 0;
  std::size_t run_size = 0;
  int rank = 0;
  std::array<axis, max_rank> axes;

 private:
  void add(axis next) noexcept;
};

/// What a BIND(C) procedure was given, in the form that the same compiler passes to other
/// procedures.
class native_descriptor {
 public:
  explicit native_descriptor(const void* given) noexcept;
  native_descriptor(const native_descriptor&) = delete;

  [[nodiscard]] const void* get() const noexcept { return result_; }

 private:
  const void* result_;
  alignas(void*) std::array<std::byte, 40 + 24 * section::max_rank> converted_;
};

void* first_address(const void* descriptor);
/// Fails if the section has gaps.
void* contiguous_address(const void* descriptor);

/// For a buffer that MPI goes on using: a datatype skips its gaps, and nothing is copied.
class typed_section {
 public:
  typed_section(const void* descriptor, MPI_Count elements, int type);
  typed_section(const typed_section&) = delete;
  ~typed_section();

  // The arguments for the call, of which it takes one count.
  void* address;
  int count;
  MPI_Count large_count;
  int datatype;

 private:
  MPI_Datatype made_ = MPI_DATATYPE_NULL;
};

class staging_area;

/// For a blocking call or a collective, which may cut the buffer into blocks or reduce it: a copy
/// without the gaps.
class staged_section {
 public:
  staged_section(const void* descriptor, direction way);
  staged_section(const staged_section&) = delete;
  /// Copies the results back, unless a request is to.
  ~staged_section() {
    if (area_) copy_out();
  }

  [[nodiscard]] void* get() const noexcept { return address_; }
  /// Fails if the call would reach beyond the copy.
  void must_hold(MPI_Count count, int type) const {
    if (area_ && count > 0) check_reach(count, type);
  }
  /// The request now owns the copy. It renews it at each start, and copies back at each end.
  void leave_to(int request);

 private:
  void copy_out() noexcept;
  void check_reach(MPI_Count count, int type) const;

  void* address_;
  std::shared_ptr<staging_area> area_;
};

}  // namespace onward::mpi::fortran
