// Buffered sends. The attached buffer sets how much may be in flight, but the copies are on the
// heap, so the room never fragments.

#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "core/entry.hpp"
#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

class buffered_message {
 public:
  buffered_message(const envelope& e, call_site site)
      : size_(e.data.size),
        bytes_(std::make_unique_for_overwrite<std::byte[]>(size_)),
        send(e.comm.native.send({bytes_.get(), size_}, e.rank, e.tag, {}, site)) {
    if (size_ != 0) copy(e.data, {bytes_.get(), size_});
  }

  [[nodiscard]] std::size_t cost() const noexcept { return size_ + MPI_BSEND_OVERHEAD; }

 private:
  std::size_t size_;
  std::unique_ptr<std::byte[]> bytes_;

 public:
  send_operation send;  // Last, as it must end before its bytes do.
};

struct attached_buffer {
  bool attached = false;
  void* address = nullptr;
  MPI_Count size = 0;
  std::size_t room = 0;
  std::list<buffered_message> in_flight;

  /// Without `thorough`, stops at the first message that is still on its way.
  void reclaim(bool thorough) {
    for (auto at = in_flight.begin(); at != in_flight.end();) {
      if (!at->send.done()) {
        if (!thorough) return;
        ++at;
        continue;
      }
      const std::optional<error> fault =
          at->send.failed() ? std::optional(at->send.error()) : std::nullopt;
      room += at->cost();
      at = in_flight.erase(at);
      if (fault) throw error(*fault);
    }
  }
};

/// Never destroyed, for at exit a pending send could wait for ever.
attached_buffer& bsend_buffer() {
  static auto* const only = new attached_buffer;
  return *only;
}

bool reserve_room(std::size_t cost) {
  const critical_section guard;
  attached_buffer& buffer = bsend_buffer();
  if (!buffer.attached) {
    fail(MPI_ERR_BUFFER, "a buffered send needs a buffer; call MPI_Buffer_attach first");
  }
  buffer.reclaim(false);
  if (buffer.room < cost) buffer.reclaim(true);
  if (buffer.room < cost) return false;
  buffer.room -= cost;
  return true;
}

}  // namespace

void send_buffered(const envelope& e, call_site site) {
  if (e.nobody) return;
  std::list<buffered_message> one;
  buffered_message& message = one.emplace_back(e, site);
  if (!reserve_room(message.cost())) {
    the_job().poll();
    if (!reserve_room(message.cost())) {
      fail(MPI_ERR_BUFFER,
           "the message needs %zu bytes with MPI_BSEND_OVERHEAD, which the attached buffer of %lld "
           "does not have free; attach a larger one",
           message.cost(), static_cast<long long>(bsend_buffer().size));
    }
  }
  message.send.start();
  const critical_section guard;
  bsend_buffer().in_flight.splice(bsend_buffer().in_flight.end(), one);
}

void mpi_buffer_attach(void* address, MPI_Count size) {
  the_job();
  const critical_section guard;
  attached_buffer& buffer = bsend_buffer();
  if (buffer.attached) fail(MPI_ERR_BUFFER, "a buffer is attached already; detach it first");

  if (address == MPI_BUFFER_AUTOMATIC) {
    buffer = {true, address, 0, SIZE_MAX, {}};
    return;
  }

  if (size < 0) fail(MPI_ERR_ARG, "the size %lld is negative", static_cast<long long>(size));
  if (address == nullptr && size != 0) fail(MPI_ERR_BUFFER, "the buffer is a null pointer");
  buffer = {true, address, size, static_cast<std::size_t>(size), {}};
}

void mpi_buffer_detach(call_site site, void*& address_out, MPI_Count& size_out) {
  the_job();
  attached_buffer detached;
  {
    const critical_section guard;
    std::swap(detached, bsend_buffer());
  }
  address_out = detached.address;
  size_out = detached.size;
  for (buffered_message& message : detached.in_flight) {
    operation* const awaited = &message.send;
    wait_all({&awaited, 1}, site);
  }
  detached.reclaim(true);
}

void mpi_bsend(const call_form& form, const void* buffer, MPI_Count count, MPI_Datatype type,
               int to, int tag, comm_object& comm) {
  const envelope e = outgoing(buffer, count, type, to, tag, comm);
  if (form.shape == call_shape::persistent) {
    *form.request = prepare_transfer(e, transfer_mode::buffered, form.site);
    return;
  }
  send_buffered(e, form.site);
  if (!form.blocking()) *form.request = finished_request(comm);
}

}  // namespace onward::mpi
