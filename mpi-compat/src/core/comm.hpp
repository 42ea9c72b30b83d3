#pragma once

#include <memory>
#include <utility>
#include <vector>

#include <onward/communicator.hpp>

#include "core/failure.hpp"
#include "core/info.hpp"
#include "core/object.hpp"
#include "point_to_point/buffered.hpp"

namespace onward::mpi {

/// A Cartesian grid or a graph; the topology functions define it.
struct topology;

class session_object final : public annotated {
 public:
  using handle_type = MPI_Session;
  static constexpr handle_kind kind = handle_kind::session;

  info_entries hints;
  send_buffer buffer;
};

inline session_object& session_of(MPI_Session session) { return lookup<session_object>(session); }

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
  /// Null unless it derives from a session.
  ref<session_object> session;
};

[[gnu::always_inline]] inline comm_object& comm_of(MPI_Comm comm) {
  return lookup<comm_object>(comm);
}

/// The session that a request's scope derives from, or null.
inline const session_object* session_behind(const annotated* scope) noexcept {
  const auto* comm = dynamic_cast<const comm_object*>(scope);
  return comm != nullptr ? comm->session.get() : nullptr;
}

/// For the calls that take no intercommunicator.
inline const communicator& one_group_of(const comm_object& comm) {
  if (comm.native.is_inter()) {
    fail(MPI_ERR_COMM, "this call takes no intercommunicator; use MPI_Intercomm_merge first");
  }
  return comm.native;
}

/// A handle for a communicator made from `parent`, whose error handler it inherits.
/// A null communicator gives MPI_COMM_NULL.
MPI_Comm publish_comm(const comm_object& parent, communicator made,
                      std::shared_ptr<const topology> shape = nullptr);

/// What MPI_Comm_free and MPI_Comm_disconnect do before they retire the handle.
comm_object& prepare_to_free(MPI_Comm handle, const char* how);

class group_object final : public object {
 public:
  using handle_type = MPI_Group;
  static constexpr handle_kind kind = handle_kind::group;

  process_group native;
  /// Null unless it derives from a session.
  ref<session_object> session;
};

inline const group_object& group_of(MPI_Group group) { return lookup<group_object>(group); }

/// No members give MPI_GROUP_EMPTY.
MPI_Group publish_group(process_group members, ref<session_object> session = {});

/// For each of `members`, its position in `among`, or MPI_UNDEFINED.
std::vector<int> positions_of(const process_group& members, const process_group& among);

/// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
int compare_members(const process_group& first, const process_group& second);

}  // namespace onward::mpi
