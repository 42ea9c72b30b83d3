// One-sided accesses and their epochs.

#include <algorithm>

#include "check/checked_call.hpp"
#include "data/datatype.hpp"
#include "windows/window.hpp"

namespace onward::mpi {
namespace {

check::epoch_kind epoch_towards(const window_object& w, int rank) {
  using enum check::epoch_kind;
  const critical_section guard;
  if (w.locked_all) return shared_lock;
  if (const auto lock = w.locks.find(rank); lock != w.locks.end()) {
    return lock->second == lock_mode::shared ? shared_lock : alone;
  }
  return w.started && std::ranges::binary_search(*w.started, rank) ? group : fence;
}

}  // namespace

void checked_call::access(const target_operand& target, check::access_mode mode,
                          const operand* origin, const operand* result) {
  // The call touches nothing, so no buffer that has been named counts.
  if (target.rank == MPI_PROC_NULL) return doubt();
  const window_object& w = window_of(target.window);
  w.check_rank(target.rank);
  w.check_access(target.rank);

  // Any address but null will do as a base, since only offsets from it count.
  const typed_memory there = resolve(one(&w, target.count, target.type));
  const std::ptrdiff_t offset =
      static_cast<std::size_t>(target.displacement) * w.native.unit(target.rank) +
      (to_bits(there.memory.data) - to_bits(&w));
  remote_buffer reached{target.rank, offset, there.memory.size, there.memory.shape};
  if (origin != nullptr) {
    const typed_memory from = resolve(*origin);
    reached.size = std::min(reached.size, from.memory.size);
    reads(from.memory);
    pairs(from.types, there.types);
  }
  if (result != nullptr) {
    typed_memory to = resolve(*result);
    to.memory.size = std::min(to.memory.size, reached.size);
    writes(to.memory);
    pairs(there.types, to.types);
  }
  if (reached.size != 0 && !w.native.holds(reached)) fail(MPI_ERR_RMA_RANGE, "it does not fit");

  const check::epoch_kind epoch = epoch_towards(w, target.rank);
  const bool open_to_all = epoch == check::epoch_kind::fence || w.locked_all;
  accesses({to_bits(target.window), reached, mode, epoch,
            std::span(static_cast<const std::byte*>(w.base), open_to_all ? w.size : 0)});
}

void checked_call::put(const operand& origin, const target_operand& target) {
  access(target, check::access_mode::write, &origin, nullptr);
}

void checked_call::get(const operand& origin, const target_operand& target) {
  access(target, check::access_mode::read, nullptr, &origin);
}

void checked_call::update(const operand& origin, const target_operand& target) {
  access(target, check::access_mode::atomic_write, &origin, nullptr);
}

void checked_call::fetch(const operand& origin, const operand& result, MPI_Op op,
                         const target_operand& target) {
  if (op == MPI_NO_OP) return access(target, check::access_mode::atomic_read, nullptr, &result);
  access(target, check::access_mode::atomic_write, &origin, &result);
}

void checked_call::fence(MPI_Win window, int assertions) {
  const check::fence_assertions asserted{(assertions & MPI_MODE_NOPRECEDE) != 0,
                                         (assertions & MPI_MODE_NOSUCCEED) != 0};
  constexpr const char* words[2][2] = {
      {"neither MPI_MODE_NOPRECEDE nor MPI_MODE_NOSUCCEED", "MPI_MODE_NOSUCCEED"},
      {"MPI_MODE_NOPRECEDE", "MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED"}};
  agrees_on(words[asserted.none_precede][asserted.none_succeed]);
  fences(to_bits(window), asserted);
}

void checked_call::open_epoch(MPI_Win window) { opens_epoch(to_bits(window)); }

void checked_call::end_access(MPI_Win window) {
  if (const auto& targets = window_of(window).started) ends_access(to_bits(window), *targets);
}

void checked_call::expose(MPI_Win window, MPI_Group origins) {
  exposed(to_bits(window), group_of(origins).native);
}

void checked_call::flush(MPI_Win window, int rank, bool remotely) {
  if (rank != MPI_PROC_NULL) flush_ = {to_bits(window), rank, remotely};
}

void checked_call::flush_all(MPI_Win window, bool remotely) {
  flush_ = {to_bits(window), check::everyone, remotely};
}

}  // namespace onward::mpi
