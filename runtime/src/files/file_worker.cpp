#include "files/file_worker.hpp"

#include <sys/eventfd.h>

#include "engine/engine.hpp"
#include "files/file_state.hpp"
#include "support/notes.hpp"
#include "support/threads.hpp"

namespace onward {

file_transfer::file_transfer(detail::file_state& target, bool writes, std::uint64_t position,
                             const mutable_buffer& data, call_site site)
    : operation(detail::engine_of(target.comm), detail::operation_kind::outside, site),
      file_(&target),
      data_(data),
      position_(position),
      writes_(writes) {
  // Below this, the page cache answers sooner than another thread wakes.
  constexpr std::size_t least_for_worker = std::size_t{32} << 10U;
  target.view.check_range(position, data.size);
  if (data.size >= least_for_worker) worker_ = &target.worker();
}

void file_transfer::start() noexcept {
  if (worker_ == nullptr) perform();
  const detail::engine::guard hold(*engine_);
  if (worker_ == nullptr) return finish();
  detail::engine::begin(*this);
  worker_->submit(*this);
}

void file_transfer::perform() noexcept {
  try {
    if (writes_) {
      error_number_ = file_->write(position_, data_);
      moved_ = error_number_ == 0 ? data_.size : 0;
    } else {
      moved_ = file_->read(position_, data_);
    }
  } catch (const std::system_error& failure) {
    error_number_ = failure.code().value();
  } catch (const std::bad_alloc&) {
    error_number_ = ENOMEM;
  }
}

void file_transfer::finish() noexcept {
  engine_->complete(*this, error_number_ != 0 ? errc::internal : errc{});
}

error file_transfer::error() const {
  return file_->file.error_of(error_number_, writes_ ? "write" : "read");
}

namespace detail {

file_worker::file_worker(engine& owner)
    : engine_(owner), bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!bell_) throw_system_failure("cannot make an eventfd for file transfers");
  busy_ = false;
  const engine::guard hold(engine_);
  engine_.add_source(*this);
  try {
    thread_ = start_service_thread("onward-file", [this] { serve(); });
  } catch (...) {
    engine_.remove_source(*this);
    throw;
  }
}

file_worker::~file_worker() {
  {
    const std::lock_guard exclusive(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
  const engine::guard hold(engine_);
  poll();
  engine_.remove_source(*this);
}

void file_worker::submit(file_transfer& transfer) noexcept {
  ++outstanding_;
  ++engine_.outside_waits;
  busy_ = true;
  {
    const std::lock_guard exclusive(mutex_);
    waiting_.push_back(transfer);
  }
  changed_.notify_all();
}

void file_worker::wait_until_idle() {
  std::unique_lock exclusive(mutex_);
  changed_.wait(exclusive, [&] { return waiting_.empty(); });
}

bool file_worker::poll() noexcept {
  if (!any_finished_.load(std::memory_order_acquire)) return false;
  const std::lock_guard exclusive(mutex_);
  for (; !finished_.empty(); --outstanding_, --engine_.outside_waits) {
    finished_.pop_front().finish();
  }
  busy_ = outstanding_ != 0;
  any_finished_ = false;
  eventfd_t rings = 0;
  ::eventfd_read(bell_.get(), &rings);
  return true;
}

void file_worker::serve() {
  std::unique_lock exclusive(mutex_);
  for (;;) {
    changed_.wait(exclusive, [&] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    file_transfer& transfer = waiting_.front();
    exclusive.unlock();
    transfer.perform();
    exclusive.lock();
    finished_.push_back(waiting_.pop_front());
    any_finished_ = true;
    ::eventfd_write(bell_.get(), 1);
    changed_.notify_all();
  }
}

}  // namespace detail
}  // namespace onward
