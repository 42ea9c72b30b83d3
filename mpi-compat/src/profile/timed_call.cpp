#include "profile/timed_call.hpp"

#include <unordered_map>

#include "core/comm.hpp"
#include "data/datatype.hpp"
#include "point_to_point/request_pool.hpp"
#include "windows/window.hpp"

namespace onward::mpi {
namespace {

using detail::profiled_call;

std::size_t profiled_size(MPI_Count count, MPI_Datatype type) noexcept {
  const auto* found = find_object<datatype_object>(type);
  return found != nullptr && count > 0 ? static_cast<std::size_t>(count) * found->shape.size() : 0;
}

/// Negative for MPI_PROC_NULL and MPI_ANY_SOURCE.
int rank_in_job_of(const communicator& comm, int rank) noexcept {
  if (rank < 0 || rank >= comm.peer_count()) return -1;
  return (comm.is_inter() ? comm.remote_group() : comm.group()).members()[rank];
}

int rank_in_job_of(MPI_Comm comm, int rank) noexcept {
  const auto* found = find_object<comm_object>(comm);
  return found != nullptr ? rank_in_job_of(found->native, rank) : -1;
}

/// The receiver and the size of each persistent send. It needs a critical section.
std::unordered_map<handle_bits, std::pair<int, std::size_t>>& prepared_sends() {
  static auto* const sends = new std::unordered_map<handle_bits, std::pair<int, std::size_t>>;
  return *sends;
}

}  // namespace

void timed_call::needs_all(MPI_Comm comm) noexcept {
  if (const auto* found = find_object<comm_object>(comm)) {
    native_.meets(found->native, profiled_call::everyone);
  }
}

void timed_call::needs_root(MPI_Comm comm, int root) noexcept {
  if (const auto* found = find_object<comm_object>(comm)) {
    native_.meets(found->native, root >= 0 ? root : profiled_call::not_known);
  }
}

void timed_call::root_needs_all(MPI_Comm comm, int root) noexcept {
  const auto* found = find_object<comm_object>(comm);
  const bool is_root =
      found != nullptr && !found->native.is_inter() && found->native.rank() == root;
  is_root ? needs_all(comm) : needs_some(comm);
}

void timed_call::needs_some(MPI_Comm comm) noexcept { needs_root(comm, profiled_call::not_known); }

void timed_call::sent(MPI_Comm comm, int to, MPI_Count count, MPI_Datatype type) noexcept {
  if (to >= 0) native_.sends(rank_in_job_of(comm, to), profiled_size(count, type));
}

void timed_call::accessed(MPI_Win window, int target, MPI_Count count, MPI_Datatype type) noexcept {
  const auto* found = find_object<window_object>(window);
  if (found == nullptr || target < 0) return;
  native_.sends(rank_in_job_of(found->ranks, target), profiled_size(count, type));
}

void timed_call::moved(MPI_Count count, MPI_Datatype type) noexcept {
  native_.sends(-1, profiled_size(count, type));
}

void timed_call::sent_to_each(MPI_Comm comm, integer_array counts, MPI_Datatype type) noexcept {
  const communicator& ranks = find_object<comm_object>(comm)->native;
  for (int rank = 0; rank != ranks.peer_count(); ++rank) {
    const std::size_t bytes = profiled_size(counts.at(rank, "counts"), type);
    if (bytes != 0) native_.sends(rank_in_job_of(ranks, rank), bytes);
  }
}

void timed_call::prepared_send(MPI_Request request, MPI_Comm comm, int to, MPI_Count count,
                               MPI_Datatype type) noexcept {
  if (to < 0) return;
  const critical_section guard;
  prepared_sends()[to_bits(request)] = {rank_in_job_of(comm, to), profiled_size(count, type)};
}

void timed_call::started(const MPI_Request* handles, int count) noexcept {
  const critical_section guard;
  for (int i = 0; i != count; ++i) {
    const auto send = prepared_sends().find(to_bits(handles[i]));
    if (send != prepared_sends().end()) native_.sends(send->second.first, send->second.second);
  }
}

void timed_call::freeing(const MPI_Request* request) noexcept {
  const critical_section guard;
  if (request != nullptr) prepared_sends().erase(to_bits(*request));
}

void timed_call::tested_in_vain(const MPI_Request* handles, int count) noexcept {
  for (int i = 0; i != count; ++i) {
    const request_slot* work = find_work(handles[i]);
    if (work != nullptr && !work->done()) return native_.found_nothing(*work->pending);
  }
}

void timed_call::probed_in_vain(MPI_Comm comm, int from) noexcept {
  native_.found_nothing(rank_in_job_of(comm, from));
}

}  // namespace onward::mpi
