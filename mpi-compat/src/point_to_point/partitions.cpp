#include <optional>

#include <onward/partitioned.hpp>

#include "core/errors.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

/// `End` is the runtime's sender or receiver.
template <class End>
class partitioned_request final : public request_body {
 public:
  partitioned_request(const envelope& e, int partitions, call_site site)
      : what_(e), type_(e.type), partitions_(partitions) {
    if (!e.nobody) end.emplace(e.comm.native, e.data, partitions, e.rank, e.tag, site);
  }

  operation* start() override {
    if (!end) return nullptr;
    work.reset();
    work.emplace(end->transfer()).start();
    return &*work;
  }
  void complete(MPI_Status& status) override {
    if constexpr (std::is_same_v<End, partitioned_receive>) {
      end ? set_status(&status, what_.data.size, what_.rank, what_.tag)
          : set_status_from_nobody(&status);
    }
  }

  void check(int partition) const {
    if (partition >= 0 && partition < partitions_) return;
    fail(MPI_ERR_ARG, "there is no partition %d; the request has %d", partition, partitions_);
  }

 private:
  envelope what_;  // The request's scope keeps its communicator alive.
  ref<const datatype_object> type_;
  int partitions_;

 public:
  std::optional<End> end;  // Empty if the other side is MPI_PROC_NULL.
  std::optional<routine> work;
};

MPI_Count elements_in_all(int partitions, MPI_Count count) {
  if (partitions < 0) fail(MPI_ERR_ARG, "the number of partitions, %d, is negative", partitions);
  return static_cast<MPI_Count>(bytes_in(count, partitions));
}

/// Calls use(request, active), whose failures go to the request's own communicator.
template <class End, class Use>
void with_partitioned(MPI_Request handle, const char* maker, Use use) {
  const request_slot& slot = request_of(handle);
  try {
    auto* const body =
        dynamic_cast<partitioned_request<End>*>(slot.extension ? slot.extension->body() : nullptr);
    if (body == nullptr) fail(MPI_ERR_REQUEST, "the request did not come from %s", maker);
    use(*body, slot.extension->active != nullptr);
  } catch (const std::exception&) {
    throw request_failure(current_failure(), slot.scope);
  }
}

}  // namespace

void mpi_psend_init(call_site site, const void* buffer, int partitions, MPI_Count count,
                    MPI_Datatype type, int to, int tag, comm_object& comm, MPI_Info info,
                    MPI_Request& handle) {
  hints_of(info);
  const envelope e = outgoing(buffer, elements_in_all(partitions, count), type, to, tag, comm);
  handle = persistent_request(
      comm, std::make_unique<partitioned_request<partitioned_send>>(e, partitions, site));
}

void mpi_precv_init(call_site site, void* buffer, int partitions, MPI_Count count,
                    MPI_Datatype type, int from, int tag, comm_object& comm, MPI_Info info,
                    MPI_Request& handle) {
  hints_of(info);
  if (from == MPI_ANY_SOURCE) fail(MPI_ERR_RANK, "a partitioned receive must name its source");
  if (tag == MPI_ANY_TAG) fail(MPI_ERR_TAG, "a partitioned receive must name its tag");
  const envelope e = incoming(buffer, elements_in_all(partitions, count), type, from, tag, comm);
  handle = persistent_request(
      comm, std::make_unique<partitioned_request<partitioned_receive>>(e, partitions, site));
}

void mpi_pready_range(int first, int last, MPI_Request handle) {
  with_partitioned<partitioned_send>(handle, "MPI_Psend_init", [&](auto& request, bool active) {
    if (!active) fail(MPI_ERR_REQUEST, "the request is not active; call MPI_Start first");
    request.check(first);
    request.check(last);
    if (first > last) fail(MPI_ERR_ARG, "the range from %d to %d is backwards", first, last);
    if (request.end) request.end->ready(first, last + 1);
  });
}

void mpi_pready(int partition, MPI_Request handle) {
  mpi_pready_range(partition, partition, handle);
}

void mpi_pready_list(int count, const int* partitions, MPI_Request handle) {
  for (const int partition : array_argument(partitions, count, "array_of_partitions"))
    mpi_pready(partition, handle);
}

void mpi_parrived(MPI_Request handle, int partition, int& flag) {
  flag = 1;
  if (handle == MPI_REQUEST_NULL) return;
  with_partitioned<partitioned_receive>(handle, "MPI_Precv_init", [&](auto& request, bool active) {
    request.check(partition);
    if (!active || !request.end || request.end->arrived(partition)) return;
    the_job().poll();
    if (request.work->done() && request.work->failed()) throw_error_of(*request.work);
    flag = request.end->arrived(partition);
  });
}

}  // namespace onward::mpi
