// Intercommunicators, and communicators that are made from groups alone.

#include <onward/collectives.hpp>

#include "communicators/at_root.hpp"
#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace onward::mpi {
namespace {

const communicator& two_groups_of(const comm_object& comm) {
  if (!comm.native.is_inter()) fail(MPI_ERR_COMM, "this call needs an intercommunicator");
  return comm.native;
}

void check_leader(int rank, int size, const char* which) {
  if (rank < 0 || rank >= size) {
    fail(MPI_ERR_RANK, "the %s leader is rank %d, but the ranks are 0 to %d", which, rank,
         size - 1);
  }
}

/// `make(group, tag)` returns the communicator.
template <class Make>
void create_from_group(MPI_Group group, const char* tag, MPI_Info info, MPI_Errhandler errhandler,
                       MPI_Comm* result, Make make) {
  under_errhandler(errhandler, handle_kind::comm, [&](const ref<errhandler_object>& handler) {
    MPI_Comm& handle = required(result, "newcomm");
    const group_object& members = group_of(group);
    const std::string_view text = text_argument(tag, "stringtag");
    if (text.size() > MPI_MAX_STRINGTAG_LEN) {
      fail(MPI_ERR_ARG, "the tag is longer than MPI_MAX_STRINGTAG_LEN, %d", MPI_MAX_STRINGTAG_LEN);
    }
    info_entries hints = hints_of(info);
    const auto made = make_ref<comm_object>(make(members.native, text));
    made->errhandler = handler;
    made->hints = std::move(hints);
    made->session = members.session;
    handle = made->native ? publish(made) : MPI_COMM_NULL;
  });
}

}  // namespace

void mpi_comm_test_inter(const comm_object& comm, int& flag) { flag = comm.native.is_inter(); }

void mpi_comm_remote_size(const comm_object& comm, int& size) {
  size = two_groups_of(comm).peer_count();
}

void mpi_comm_remote_group(const comm_object& comm, MPI_Group& result) {
  result = publish_group(two_groups_of(comm).remote_group(), comm.session);
}

void mpi_intercomm_create(call_site site, const comm_object& local, int leader, MPI_Comm peer_comm,
                          int remote_leader, int tag, MPI_Comm& result) {
  check_leader(leader, one_group_of(local).size(), "local");
  communicator peers;
  check_at_root(local, leader, site, [&] {
    peers = comm_of(peer_comm).native;
    check_leader(remote_leader, peers.peer_count(), "remote");
    if (tag < 0) fail(MPI_ERR_TAG, "the tag %d is negative", tag);
  });
  result = publish_comm(local, the_job().make_intercommunicator(local.native, leader, peers,
                                                                remote_leader, tag, site));
}

void mpi_intercomm_merge(call_site site, const comm_object& comm, int high, MPI_Comm& result) {
  communicator made;
  run(merge(two_groups_of(comm), high != 0, made), site);
  result = publish_comm(comm, std::move(made));
}

void mpi_comm_create_from_group(call_site site, MPI_Group group, const char* tag, MPI_Info info,
                                MPI_Errhandler errhandler, MPI_Comm* result) {
  create_from_group(group, tag, info, errhandler, result,
                    [&](const process_group& members, std::string_view text) {
                      return the_job().make_communicator(members, text, site);
                    });
}

void mpi_intercomm_create_from_groups(call_site site, MPI_Group local_group, int leader,
                                      MPI_Group remote_group, int remote_leader, const char* tag,
                                      MPI_Info info, MPI_Errhandler errhandler, MPI_Comm* result) {
  const auto make = [&](const process_group& local, std::string_view text) {
    if (local.size() == 0 || remote_group == MPI_GROUP_EMPTY) return communicator();
    check_leader(leader, local.size(), "local");
    process_group remote;
    // The runtime checks the remote leader, and tells the whole group if it is wrong.
    if (local.members()[leader] == the_job().self().members().front()) {
      remote = group_of(remote_group).native;
    }
    return the_job().make_intercommunicator(local, leader, remote, remote_leader, text, site);
  };
  create_from_group(local_group, tag, info, errhandler, result, make);
}

}  // namespace onward::mpi
