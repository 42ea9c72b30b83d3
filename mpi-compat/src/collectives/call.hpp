#pragma once

// What all collectives share: the checks of their arguments, and their three shapes.

#include <exception>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <onward/detail/uneven.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/request.hpp"
#include "data/datatype.hpp"

namespace onward::mpi {

// The ways in which MPI describes blocks of memory.

/// One block; or, between neighbours, the same block for each.
struct same_block {
  const void* base;
  MPI_Count count;
  MPI_Datatype type;
};

/// Consecutive blocks of `count` elements.
struct equal_blocks {
  const void* base;
  MPI_Count count;
  MPI_Datatype type;
};

/// Displacements count elements.
struct uneven_blocks {
  const void* base;
  integer_array counts;
  integer_array displacements;
  MPI_Datatype type;
};

/// Displacements count bytes.
struct typed_blocks {
  const void* base;
  integer_array counts;
  integer_array displacements;
  const MPI_Datatype* types;
};

/// A root that is no rank: valid only on an intercommunicator.
[[gnu::cold]] int unusual_root(const communicator& comm, int root);

/// In the runtime's terms, where it is negative in the root's own group of an intercommunicator.
inline int checked_root(const communicator& comm, int root) {
  return root >= 0 && root < comm.peer_count() ? root : unusual_root(comm, root);
}

/// `root` has been checked.
inline bool is_root_here(const communicator& comm, int root) noexcept {
  return root == (comm.is_inter() ? this_root : comm.rank());
}

/// The communicator in whose order a collective takes its place. MPICH counts blocking ones apart
/// from the rest, and programs rely on that: one rank may start an MPI_Iallreduce before a barrier,
/// and another after it. The job follows MPICH if all its ranks have that ABI and no native calls.
inline const communicator& ordered_for(const call_form& form, const comm_object& comm) {
  return form.blocking() ? comm.native : detail::second_order_of(comm.native);
}

/// Turns a call's arguments into buffers, and holds the datatypes that these point to.
class collective_call {
 public:
  collective_call(const call_form& form, comm_object& comm) noexcept : form_(form), comm_(comm) {}

  [[nodiscard]] comm_object& object() const noexcept { return comm_; }
  [[nodiscard]] const communicator& comm() const noexcept { return comm_.native; }
  [[nodiscard]] int root(int root) const { return checked_root(comm(), root); }

  mutable_buffer buffer(const same_block& block) {
    return buffer_at(block.base, 0, block.count, committed_type(block.type, block.count));
  }

  mutable_buffer block(const same_block& all, int /*index*/) { return buffer(all); }
  [[gnu::always_inline]] mutable_buffer block(const equal_blocks& all, int index) {
    const datatype_object& type = committed_type(all.type, all.count);
    return buffer_at(all.base, bytes_in(all.count, index) * type.shape.extent(), all.count, type);
  }
  [[gnu::always_inline]] mutable_buffer block(const uneven_blocks& all, int index) {
    const MPI_Count count = all.counts.at(index, "counts");
    const datatype_object& type = committed_type(all.type, count);
    return buffer_at(all.base, type.shape.extent() * all.displacements.at(index, "displacements"),
                     count, type);
  }

  mutable_buffer block(const typed_blocks& all, int index) {
    // Programs often leave the type of an empty block null.
    const MPI_Count count = all.counts.at(index, "counts");
    if (count == 0) return {};
    return buffer_at(all.base, all.displacements.at(index, "displacements"), count,
                     committed_type((&required(all.types, "types"))[index]));
  }

  /// A block for each rank, in the form that the runtime takes.
  template <class Buffer>
  Buffer all(const equal_blocks& blocks) {
    const auto count = static_cast<MPI_Count>(bytes_in(blocks.count, comm().peer_count()));
    return buffer_at(blocks.base, 0, count, committed_type(blocks.type, count));
  }
  template <class Buffer, class Blocks>
  detail::pooled_list<Buffer> all(const Blocks& blocks) {
    detail::pooled_list<Buffer> list(comm().peer_count());
    for (int rank = 0; rank < comm().peer_count(); ++rank) list[rank] = block(blocks, rank);
    return list;
  }

  /// Keeps what a reduction uses. A user's operation is given the handle, and may ask about it.
  void hold(const datatype_object& type, const reduction& op) {
    hold(type);
    calls_user_code_ = op.calls_user_code();
    if (calls_user_code_) held_.push_back(borrow_handle(handle_of(type)));
  }

  /// For a check of what this rank sends itself, which its peers cannot see. A blocking call that
  /// fails it takes part all the same, and fails at its end, or the rank's next call would meet
  /// their present one.
  template <class Check>
  bool passes(const Check& check) {
    try {
      check();
      return true;
    } catch (const failure&) {
      if (!form_.blocking()) throw;
      refusal_ = std::current_exception();
      return false;
    }
  }

  /// Runs, starts or prepares the collective, as the call's shape says. `make(comm, lists...)`
  /// returns its routine, and takes over the lists. A persistent request calls it again for each
  /// start, with copies of the lists, so it must own its other arguments.
  template <class Make, class... Lists>
  void issue(const Make& make, Lists&... lists) {
    if (form_.shape != call_shape::persistent)
      return run_or_start(make(ordered_for(form_, comm_), std::move(lists)...));
    prepare([make, ... kept = std::move(lists)](const communicator& c) {
      return make(c, Lists(kept)...);
    });
  }

 private:
  void run_or_start(routine&& work) {
    if (!form_.blocking()) return start(std::move(work));
    run(work, form_.site);
    if (refusal_) std::rethrow_exception(refusal_);
  }
  void start(routine&& work);
  void prepare(std::function<routine(const communicator&)> make);

  void hold(const datatype_object& type) {
    if (type.predefined()) return;
    if (held_.empty() || held_.back().get() != &type) held_.emplace_back(type);
  }
  [[gnu::always_inline]] mutable_buffer buffer_at(const void* base, std::ptrdiff_t offset,
                                                  MPI_Count count, const datatype_object& type) {
    // MPI_IN_PLACE is for buffer_of to reject. An offset must not hide it, or turn null into it.
    if (base == MPI_IN_PLACE || count == 0) offset = 0;
    const mutable_buffer result = buffer_of(detail::displace(base, offset), count, type);
    if (result.shape != nullptr) hold(type);
    return result;
  }

  call_form form_;
  comm_object& comm_;
  std::vector<ref<const counted>> held_;
  std::exception_ptr refusal_;
  bool calls_user_code_ = false;
};

}  // namespace onward::mpi
