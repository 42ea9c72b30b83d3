// User-level failure mitigation, as Open MPI and MPICH have it.

#include <onward/recovery.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/request.hpp"

namespace onward::mpi {
namespace {

MPI_Group first_failed(const communicator& comm, std::size_t count) {
  std::vector<int> failed = failed_ranks(comm);
  if (failed.size() > count) failed.resize(count);
  for (int& each : failed)
    each = (comm.is_inter() ? comm.remote_group() : comm.group()).members()[each];
  return publish_group(process_group(std::move(failed)));
}

void report_agreement(const agreement& reached, int& flags) {
  flags = static_cast<int>(reached.flags);
  if (!reached.new_failure) return;
  fail(MPIX_ERR_PROC_FAILED,
       "the ranks agree, but one has failed, and not all had acknowledged that");
}

}  // namespace

void mpi_comm_revoke(const comm_object& comm) { revoke(comm.native); }

void mpi_comm_is_revoked(const comm_object& comm, int& flag) {
  the_job().poll();
  flag = is_revoked(comm.native) ? 1 : 0;
}

void mpi_comm_get_failed(const comm_object& comm, MPI_Group& group) {
  the_job().poll();
  group = first_failed(comm.native, SIZE_MAX);
}

void mpi_comm_ack_failed(const comm_object& comm, int count, int& acknowledged) {
  acknowledged = acknowledge_failures(comm.native, static_cast<int>(checked_count(count)));
}

void mpi_comm_failure_ack(const comm_object& comm) {
  the_job().poll();
  acknowledge_failures(comm.native);
}

void mpi_comm_failure_get_acked(const comm_object& comm, MPI_Group& group) {
  group = first_failed(comm.native, acknowledge_failures(comm.native, 0));
}

void mpi_comm_agree(const call_form& form, comm_object& comm, int& flags) {
  auto reached = std::make_unique<agreement>();
  routine work = agree(comm.native, static_cast<std::uint32_t>(flags), *reached);
  if (form.blocking()) {
    run(work, form.site);
    return report_agreement(*reached, flags);
  }
  *form.request = start_request(
      comm, std::move(work), form.site,
      [&flags, reached = std::move(reached)](MPI_Status&) { report_agreement(*reached, flags); });
}

void mpi_comm_shrink(const call_form& form, comm_object& comm, MPI_Comm& result) {
  auto made = std::make_unique<communicator>();
  routine work = shrink(comm.native, *made);
  if (form.blocking()) {
    run(work, form.site);
    result = publish_comm(comm, *made);
    return;
  }
  // Until then it has its parent's message space, so that using it too early does not crash.
  result = publish_comm(comm, comm.native);
  *form.request = start_request(comm, std::move(work), form.site,
                                [child = ref(comm_of(result)),
                                 made = std::move(made)](MPI_Status&) { child->native = *made; });
}

}  // namespace onward::mpi
