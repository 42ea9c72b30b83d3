// Splitting by what ranks share. The one hardware resource that Onward tells apart is the host.

#include <onward/collectives.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"

namespace onward::mpi {
namespace {

constexpr std::string_view host_resource = "onward://host";

enum class shared_thing : std::uint8_t { nothing, process, host, job };

shared_thing thing_named_by(int type, const info_entries& hints) {
  if (type == MPI_UNDEFINED) return shared_thing::nothing;
  if (type == MPI_COMM_TYPE_SHARED || type == MPI_COMM_TYPE_HW_UNGUIDED) return shared_thing::host;
  if (type != MPI_COMM_TYPE_HW_GUIDED && type != MPI_COMM_TYPE_RESOURCE_GUIDED) {
    fail(MPI_ERR_ARG, "the split type %d is none of the standard's MPI_COMM_TYPE_ constants", type);
  }
  if (const std::string* resource = hints.find("mpi_hw_resource_type")) {
    const bool host = *resource == "mpi_shared_memory" || *resource == host_resource;
    return host ? shared_thing::host : shared_thing::nothing;
  }
  const std::string* set = hints.find("mpi_pset_name");
  if (set == nullptr || type != MPI_COMM_TYPE_RESOURCE_GUIDED) return shared_thing::nothing;
  if (*set == "mpi://SELF") return shared_thing::process;
  return *set == "mpi://WORLD" ? shared_thing::job : shared_thing::nothing;
}

}  // namespace

void mpi_comm_split_type(call_site site, const comm_object& parent, int type, int key,
                         MPI_Info info, MPI_Comm& handle) {
  const shared_thing shared = thing_named_by(type, hints_of(info));
  int colour = shared == shared_thing::process ? parent.native.rank() : 0;
  if (shared == shared_thing::nothing) colour = -1;
  // No process of the remote group is known to share anything.
  if (parent.native.is_inter() && shared != shared_thing::job) colour = -1;
  communicator willing;
  run(split(parent.native, colour, key, willing), site);
  communicator made = willing;
  if (willing && shared == shared_thing::host) run(split_by_host(willing, key, made), site);
  // An unguided split gives a strict subset, or nothing.
  if (type == MPI_COMM_TYPE_HW_UNGUIDED && made && made.size() == parent.native.size()) made = {};
  handle = publish_comm(parent, std::move(made));
  if (handle != MPI_COMM_NULL && shared == shared_thing::host && type != MPI_COMM_TYPE_SHARED) {
    comm_of(handle).hints.set("mpi_hw_resource_type", "mpi_shared_memory");
  }
}

void mpi_get_hw_resource_info(MPI_Info& info) {
  the_job();
  info_entries resources;
  resources.set(host_resource, "true");
  info = publish_info(std::move(resources));
}

}  // namespace onward::mpi
