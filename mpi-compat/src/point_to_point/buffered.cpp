#include "point_to_point/buffered.hpp"

#include <cstdint>
#include <vector>

#include <onward/routine.hpp>

#include "point_to_point/envelope.hpp"

namespace onward::mpi {
namespace {

/// Never destroyed, for at exit a pending send could wait for ever.
send_buffer& process_buffer() {
  static auto* const only = new send_buffer;
  return *only;
}

}  // namespace

class send_buffer::message {
 public:
  message(const envelope& e, call_site site)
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
  send_operation send;  // After its bytes, as it must end before they do.
  /// A flush or a request waits for it, and reports how it ends.
  bool awaited = false;
};

namespace {

/// It is done from the start. Only a cancellation makes it wait, to learn whether that succeeded.
class buffered_request final : public request_extension {
 public:
  explicit buffered_request(std::shared_ptr<send_buffer::message> sent) noexcept
      : sent_(std::move(sent)) {}

  void cancel(request_slot& slot) override {
    const critical_section guard;
    if (sent_->awaited) return;
    sent_->awaited = asked_ = true;
    slot.pending = &sent_->send;
    sent_->send.cancel();
  }

  void conclude(MPI_Status* status) override {
    const bool withdrawn = asked_ && sent_->send.error_code() == errc::cancelled;
    set_status(status, 0, MPI_ANY_SOURCE, MPI_ANY_TAG, withdrawn);
    if (asked_ && !withdrawn && sent_->send.failed()) throw_error_of(sent_->send);
  }

 private:
  std::shared_ptr<send_buffer::message> sent_;
  bool asked_ = false;
};

send_buffer& buffer_for(comm_object& comm) {
  if (comm.buffer.attached()) return comm.buffer;
  return comm.session && comm.session->buffer.attached() ? comm.session->buffer : process_buffer();
}

}  // namespace

/// An operation can have only one awaiter. So a flush awaits the flush before it, and only the
/// messages that are newer.
class send_buffer::flushing {
 public:
  std::shared_ptr<flushing> earlier;
  std::vector<std::shared_ptr<message>> messages;
  routine work = await_all(the_job().self(), *this);

 private:
  static routine await_all(const communicator& /*self*/, flushing& parts) {
    if (parts.earlier) co_await parts.earlier->work;
    for (const std::shared_ptr<message>& each : parts.messages) co_await each->send;
  }
};

send_buffer::message_list& send_buffer::orphans() {
  static auto* const all = new message_list;
  return *all;
}

send_buffer::~send_buffer() {
  if (in_flight_.empty()) return;
  const critical_section guard;
  orphans().splice(orphans().end(), in_flight_);
  orphans().remove_if([](const auto& each) { return each->send.done(); });
}

/// Without `thorough`, stops at the first message that is still on its way.
void send_buffer::reclaim(bool thorough) {
  for (auto at = in_flight_.begin(); at != in_flight_.end();) {
    if (!(*at)->send.done()) {
      if (!thorough) return;
      ++at;
      continue;
    }
    const std::shared_ptr<message> left = std::move(*at);
    at = in_flight_.erase(at);
    room_ += left->cost();
    if (failed_unexpectedly(left->send) && !left->awaited) throw_error_of(left->send);
  }
}

bool send_buffer::reserve(std::size_t cost) {
  const critical_section guard;
  if (!attached_)
    fail(MPI_ERR_BUFFER, "a buffered send needs a buffer; call MPI_Buffer_attach first");
  reclaim(false);
  if (room_ < cost) reclaim(true);
  if (room_ < cost) return false;
  room_ -= cost;
  return true;
}

bool send_buffer::attached() const noexcept {
  const critical_section guard;
  return attached_;
}

void send_buffer::attach(void* address, MPI_Count size) {
  the_job();
  const critical_section guard;
  if (attached_) fail(MPI_ERR_BUFFER, "a buffer is attached already; detach it first");
  const bool automatic = address == MPI_BUFFER_AUTOMATIC;
  if (!automatic && size < 0)
    fail(MPI_ERR_ARG, "the size %lld is negative", static_cast<long long>(size));
  if (address == nullptr && size != 0) fail(MPI_ERR_BUFFER, "the buffer is a null pointer");
  attached_ = true;
  address_ = address;
  size_ = automatic ? 0 : size;
  room_ = automatic ? PTRDIFF_MAX : size;
}

void send_buffer::detach(void*& address, MPI_Count& size, call_site site) {
  {
    const critical_section guard;
    attached_ = false;
    address = std::exchange(address_, nullptr);
    size = std::exchange(size_, 0);
  }
  flush({call_shape::blocking, {site.text}}, nullptr);
}

void send_buffer::flush(const call_form& form, annotated* scope) {
  struct body final : request_body {
    operation* start() override { return &shared->work; }
    std::shared_ptr<flushing> shared = std::make_shared<flushing>();
  };
  auto made = std::make_unique<body>();
  flushing& parts = *made->shared;
  {
    const critical_section guard;
    parts.earlier = std::exchange(latest_flush_, made->shared).lock();
    if (parts.earlier && parts.earlier->work.done()) parts.earlier.reset();
    for (const std::shared_ptr<message>& each : in_flight_) {
      if (!std::exchange(each->awaited, true)) parts.messages.push_back(each);
    }
    parts.work.set_site(form.site);
    parts.work.start();
  }
  if (!form.blocking()) {
    *form.request = start_request(scope, std::move(made));
    return;
  }
  parts.work.wait();
  const critical_section guard;
  reclaim(true);
  if (parts.work.failed()) throw_error_of(parts.work);
}

std::shared_ptr<send_buffer::message> send_buffer::send(const envelope& e, call_site site) {
  auto copied = std::make_shared<message>(e, site);
  if (!reserve(copied->cost())) {
    the_job().poll();
    if (!reserve(copied->cost())) {
      fail(MPI_ERR_BUFFER,
           "the message needs %zu bytes with MPI_BSEND_OVERHEAD, which the attached buffer of %lld "
           "does not have free; attach a larger one",
           copied->cost(), static_cast<long long>(size_));
    }
  }
  copied->send.start();
  const critical_section guard;
  return in_flight_.emplace_back(std::move(copied));
}

request_slot& start_buffered(const envelope& e, call_site site) {
  if (e.nobody) return new_request();
  const auto extension = make_ref<buffered_request>(buffer_for(e.comm).send(e, site));
  request_slot& slot = new_request();
  slot.form = request::form_t::extended;
  slot.scope = ref<annotated>(e.comm);
  slot.extension = extension;
  return slot;
}

void mpi_buffer_attach(void* address, MPI_Count size) { process_buffer().attach(address, size); }

void mpi_buffer_detach(call_site site, void*& address, MPI_Count& size) {
  process_buffer().detach(address, size, site);
}

void mpi_buffer_flush(const call_form& form) { process_buffer().flush(form, nullptr); }

template <class Owner>
void mpi_attach_buffer(Owner& owner, void* address, MPI_Count size) {
  owner.buffer.attach(address, size);
}

template <class Owner>
void mpi_detach_buffer(call_site site, Owner& owner, void*& address, MPI_Count& size) {
  owner.buffer.detach(address, size, site);
}

template <class Owner>
void mpi_flush_buffer(const call_form& form, Owner& owner) {
  owner.buffer.flush(form, &owner);
}

void mpi_bsend(const call_form& form, const void* buffer, MPI_Count count, MPI_Datatype type,
               int to, int tag, comm_object& comm) {
  const envelope e = outgoing(buffer, count, type, to, tag, comm);
  if (form.shape == call_shape::persistent) {
    *form.request = prepare_transfer(e, transfer_mode::buffered, form.site);
  } else if (!form.blocking()) {
    *form.request = handle_of_request(start_buffered(e, form.site));
  } else if (!e.nobody) {
    buffer_for(comm).send(e, form.site);
  }
}

}  // namespace onward::mpi
