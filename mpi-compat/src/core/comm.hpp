#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <onward/communicator.hpp>

#include "core/info.hpp"
#include "core/object.hpp"
#include "point_to_point/buffered.hpp"

namespace onward::mpi {

/// A Cartesian grid or a graph; the topology functions define it.
struct topology;

class comm_object final : public annotated {
 public:
  using handle_type = MPI_Comm;
  static constexpr handle_kind kind = handle_kind::comm;

  explicit comm_object(communicator made) noexcept : native(std::move(made)) {}
  bool builtin_attribute(int key, void*& value) override;

  communicator native;
  /// Null if it has none. Duplicates share it.
  std::shared_ptr<const mpi::topology> topology;
  info_entries hints;
  send_buffer buffer;
};

[[gnu::always_inline]] inline comm_object& comm_of(MPI_Comm comm) {
  return lookup<comm_object>(comm);
}

/// A handle for a communicator made from `parent`, whose error handler it inherits.
/// A null communicator gives MPI_COMM_NULL.
MPI_Comm publish_comm(const comm_object& parent, communicator made,
                      std::shared_ptr<const topology> shape = nullptr);

class group_object final : public object {
 public:
  using handle_type = MPI_Group;
  static constexpr handle_kind kind = handle_kind::group;

  /// The rank in the job of each member.
  std::vector<int> members;
};

inline const group_object& group_of(MPI_Group group) { return lookup<group_object>(group); }

/// No members give MPI_GROUP_EMPTY.
MPI_Group publish_group(std::span<const int> members);

/// For each of `members`, its position in `among`, or MPI_UNDEFINED. Both hold ranks in the job.
std::vector<int> positions_of(std::span<const int> members, std::span<const int> among);

/// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_members(std::span<const int> first, std::span<const int> second);

}  // namespace onward::mpi
