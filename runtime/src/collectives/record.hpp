#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <onward/operation.hpp>
#include <onward/routine.hpp>

#include "protocol/context.hpp"

namespace onward::detail {

enum class collective_kind : std::uint8_t {
  barrier,
  broadcast,
  gather,
  gather_uneven,
  scatter,
  scatter_uneven,
  allgather,
  allgather_uneven,
  alltoall,
  alltoall_uneven,
  neighbours,
  reduce,
  allreduce,
  reduce_scatter,
  inclusive_scan,
  exclusive_scan,
  duplicate,
  split,
  subset,
  subset_among_members,
  merge,
};

/// The name of the native function.
const char* name_of(collective_kind kind) noexcept;

inline constexpr int no_root = -1;

/// One rank's view of one collective. Two records with the same context and sequence describe the
/// same collective, and it can finish only if their kind, root and size agree too.
struct collective_record {
  std::uint64_t context = 0;   // The communicator's own; its messages use the odd one above.
  std::uint64_t sequence = 0;  // How many collectives this rank started on it before.
  std::size_t size = 0;        // In bytes; 0 where ranks may differ.
  call_site site;
  int root = no_root;
  collective_kind kind{};
};

/// A collective that has started and is not done. Its sends and receives carry its call site.
struct pending_collective : list_hook, collective_record {
  /// What the application waits on: a routine, or for a blocking form a condition.
  const operation* owner = nullptr;
  /// It waits for an earlier collective of this rank on the same communicator, and not for a peer.
  /// Its routine is then suspended on a condition that the engine does not watch.
  bool queued = false;
};

/// What diagnosis may read of one rank's collectives, under the engine's lock.
struct collective_log {
  list<pending_collective> pending;
  /// The latest that finished, in no order; unused entries have an empty site. A rank that only
  /// sends can finish a collective that its peers disagree with.
  std::array<collective_record, 8> finished;
  std::uint64_t finished_count = 0;

  collective_record& next_finished() noexcept {
    return finished[finished_count++ % finished.size()];
  }
};

/// Like duplicate(), for the traffic of a window or a file. Until end_opening(), a revocation of
/// `comm` reaches it too.
routine duplicate_for(context_owner owner, const communicator& comm, communicator& result,
                      call_site site);
void end_opening(const communicator& own);

}  // namespace onward::detail
