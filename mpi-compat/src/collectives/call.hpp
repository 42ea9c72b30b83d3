#pragma once

// What the blocking and the nonblocking form of each collective share: the checks of its arguments.

#include <span>
#include <utility>
#include <vector>

#include <onward/collectives.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/request.hpp"
#include "data/datatype.hpp"

namespace onward::mpi {

// The ways in which MPI describes blocks of memory.

/// One block; or, between neighbours, the same block for each.
struct same_block {
  const void* base;
  int count;
  MPI_Datatype type;
};

/// Consecutive blocks of `count` elements.
struct equal_blocks {
  const void* base;
  int count;
  MPI_Datatype type;
};

/// Displacements count elements.
struct uneven_blocks {
  const void* base;
  const int* counts;
  const int* displacements;
  MPI_Datatype type;
};

/// Displacements count bytes.
template <class Displacement>
struct typed_blocks {
  const void* base;
  const int* counts;
  const Displacement* displacements;
  const MPI_Datatype* types;
};

inline int checked_root(const communicator& comm, int root) {
  if (root < 0 || root >= comm.size()) {
    fail(MPI_ERR_ROOT, "the root %d is not in the communicator, whose ranks are 0 to %d", root,
         comm.size() - 1);
  }
  return root;
}

/// Turns a call's arguments into buffers, and holds the datatypes that these point to.
class collective_call {
 public:
  explicit collective_call(MPI_Comm comm) : comm_(comm_of(comm)) {}

  [[nodiscard]] comm_object& object() const noexcept { return comm_; }
  [[nodiscard]] const communicator& comm() const noexcept { return comm_.native; }
  [[nodiscard]] int root(int root) const { return checked_root(comm(), root); }
  [[nodiscard]] std::span<const int> counts(const int* counts) const {
    return array_argument(counts, comm().size(), "counts");
  }

  mutable_buffer buffer(const same_block& block) {
    return buffer_at(block.base, 0, block.count, committed_type(block.type));
  }

  mutable_buffer block(const same_block& all, int /*index*/) { return buffer(all); }
  mutable_buffer block(const equal_blocks& all, int index) {
    const datatype_object& type = committed_type(all.type);
    return buffer_at(all.base, type.shape.extent() * all.count * index, all.count, type);
  }
  mutable_buffer block(const uneven_blocks& all, int index) {
    const datatype_object& type = committed_type(all.type);
    return buffer_at(all.base,
                     type.shape.extent() * entry(all.displacements, index, "displacements"),
                     entry(all.counts, index, "counts"), type);
  }
  template <class Displacement>
  mutable_buffer block(const typed_blocks<Displacement>& all, int index) {
    // Programs often leave the type of an empty block null.
    const int count = entry(all.counts, index, "counts");
    if (count == 0) return {};
    return buffer_at(all.base, entry(all.displacements, index, "displacements"), count,
                     committed_type(entry(all.types, index, "types")));
  }

  /// A block for each rank, in the form that the runtime takes.
  template <class Buffer>
  Buffer all(const equal_blocks& blocks) {
    const auto count = static_cast<MPI_Count>(checked_count(blocks.count)) * comm().size();
    return buffer_at(blocks.base, 0, count, committed_type(blocks.type));
  }
  template <class Buffer, class Blocks>
  std::vector<Buffer> all(const Blocks& blocks) {
    std::vector<Buffer> list(comm().size());
    for (int rank = 0; rank < comm().size(); ++rank) list[rank] = block(blocks, rank);
    return list;
  }

  void hold(const datatype_object& type) {
    if (held_.empty() || held_.back().get() != &type) held_.emplace_back(type);
  }
  /// For a user's operation, which is given the handle and may ask about it.
  void hold_handle(MPI_Datatype type) { held_.push_back(borrow_handle(type)); }
  std::vector<ref<const counted>> take_held() noexcept { return std::move(held_); }

 private:
  template <class T>
  static T entry(const T* array, int index, const char* name) {
    return (&required(array, name))[index];
  }
  mutable_buffer buffer_at(const void* base, std::ptrdiff_t offset, MPI_Count count,
                           const datatype_object& type) {
    // MPI_IN_PLACE is for buffer_of to reject. An offset must not hide it, or turn null into it.
    if (base == MPI_IN_PLACE || count == 0) offset = 0;
    const mutable_buffer result = buffer_of(detail::displace(base, offset), count, type);
    if (result.shape != nullptr) hold(type);
    return result;
  }

  comm_object& comm_;
  std::vector<ref<const counted>> held_;
};

/// `make(call)` returns the routine.
template <class Make>
int run_collective(MPI_Comm comm, Make make, const char* function = __builtin_FUNCTION()) {
  const auto body = [&](call_site site) {
    collective_call call(comm);
    run(make(call), site);
  };
  return guarded(on_comm(comm), body, function);
}

/// Out of line, so that every collective shares one kind of request.
MPI_Request collective_request(collective_call& call, routine work, call_site site);

template <class Make>
int start_collective(MPI_Comm comm, MPI_Request* request, Make make,
                     const char* function = __builtin_FUNCTION()) {
  const auto body = [&](call_site site) {
    collective_call call(comm);
    MPI_Request& result = required(request, "request");
    result = collective_request(call, make(call), site);
  };
  return guarded(on_comm(comm), body, function);
}

}  // namespace onward::mpi
