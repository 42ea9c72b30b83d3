#pragma once

// Turns Fortran's arguments into C's. Each class lives for one call, as a temporary, and stores
// the call's results when it ends.

#include <mpi.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/entry.hpp"
#include "core/status.hpp"
#include "sentinels.hpp"
#include "traits.hpp"

/// One more name for a function with C linkage. It is weak, so that a profiler can replace it.
#define ONWARD_EXPORT_AS(symbol, target) \
  ONWARD_API [[gnu::weak, gnu::alias(#target)]] decltype(target) alias_##symbol __asm__(#symbol);

namespace onward::mpi::fortran {

enum class direction : std::uint8_t { in, out, inout };

/// In mpi_f08 it is optional.
inline void set_ierror(int* ierror, int code) noexcept {
  if (ierror != nullptr) *ierror = code;
}

inline void* buffer_argument(void* address) noexcept {
  if (is_bottom(address)) return MPI_BOTTOM;
  if (is_in_place(address)) return MPI_IN_PLACE;
  return is_buffer_automatic(address) ? MPI_BUFFER_AUTOMATIC : address;
}

inline int* weights_argument(int* weights) noexcept {
  if (is_unweighted(weights)) return MPI_UNWEIGHTED;
  return is_weights_empty(weights) ? MPI_WEIGHTS_EMPTY : weights;
}

inline int* errcodes_argument(int* codes) noexcept {
  return is_errcodes_ignore(codes) ? MPI_ERRCODES_IGNORE : codes;
}

inline void* as_pointer(MPI_Aint value) noexcept { return reinterpret_cast<void*>(value); }

/// MPICH's predefined keys are odd in C, and one higher in Fortran.
inline int c_key(int key) noexcept {
  const bool predefined = abi::like_mpich && key >> 26 == MPI_TAG_UB >> 26;
  return predefined && key % 2 == 0 ? key - 1 : key;
}

inline void count_from_one(int* indices, int count) noexcept {
  for (int i = 0; i < count; ++i) {
    if (indices[i] != MPI_UNDEFINED) ++indices[i];
  }
}

// The lengths of arrays. A wrong communicator gives 0, and the call itself then reports it.
int peers_of(int comm) noexcept;
int indegree_of(int comm) noexcept;
int outdegree_of(int comm) noexcept;
bool is_root(int comm, int root) noexcept;

std::vector<MPI_Aint> widened(const int* values, int count);

/// An address-sized result of which MPI 1 gives Fortran only the low half.
class truncated_result {
 public:
  explicit truncated_result(int* target) noexcept : target_(target), value_(*target) {}
  truncated_result(const truncated_result&) = delete;
  ~truncated_result() { *target_ = static_cast<int>(value_); }

  MPI_Aint* get() noexcept { return &value_; }

 private:
  int* target_;
  MPI_Aint value_;
};

template <class Handle>
class handle_result {
 public:
  handle_result(int* target, Handle first) noexcept : target_(target), handle_(first) {}
  handle_result(const handle_result&) = delete;
  ~handle_result() { *target_ = abi::to_integer(handle_); }

  Handle* get() noexcept { return &handle_; }

 private:
  int* target_;
  Handle handle_;
};

template <class Handle>
class handle_array {
 public:
  [[gnu::noinline]] handle_array(int* numbers, MPI_Count count, direction way, Handle null)
      : results_(way == direction::in ? nullptr : numbers),
        handles_(std::max<MPI_Count>(count, 0), null) {
    if (way == direction::out) return;
    std::transform(numbers, numbers + handles_.size(), handles_.begin(), abi::from_integer<Handle>);
  }
  handle_array(const handle_array&) = delete;
  [[gnu::noinline]] ~handle_array() {
    if (results_ == nullptr) return;
    std::transform(handles_.begin(), handles_.end(), results_, abi::to_integer<Handle>);
  }

  Handle* get() noexcept { return handles_.data(); }

 private:
  int* results_;
  std::vector<Handle> handles_;
};

/// Statuses hold the same bytes in both languages, but C's may need more alignment.
class status_argument {
 public:
  status_argument(int* numbers, int count) : given_(numbers), statuses_(MPI_STATUS_IGNORE) {
    if (is_status_ignore(numbers) || is_statuses_ignore(numbers)) return;
    if (alignof(MPI_Status) == alignof(int) || to_bits(numbers) % alignof(MPI_Status) == 0) {
      statuses_ = static_cast<MPI_Status*>(given_);
    } else {
      copy_in(count);
    }
  }
  status_argument(const status_argument&) = delete;
  ~status_argument() {
    if (copied_ != 0) copy_out();
  }

  [[nodiscard]] MPI_Status* get() const noexcept { return statuses_; }

 private:
  void copy_in(int count);
  void copy_out() noexcept;

  void* given_;
  MPI_Status* statuses_;
  std::size_t copied_ = 0;
  MPI_Status single_;
  std::vector<MPI_Status> several_;
};

}  // namespace onward::mpi::fortran
