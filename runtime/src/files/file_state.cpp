#include "files/file_state.hpp"

#include <algorithm>

namespace onward::detail {

namespace {

/// Locks all that an access could touch.
range_lock lock_access(const file_state& target, short type, std::uint64_t position,
                       std::size_t size) {
  std::uint64_t begin = UINT64_MAX;
  std::uint64_t end = 0;
  target.view.for_each_run(position, size, [&](std::uint64_t offset, std::size_t run) {
    begin = std::min(begin, offset);
    end = std::max(end, offset + run);
  });
  return {target.file, type, begin, end};
}

}  // namespace

std::size_t file_state::read(std::uint64_t position, const mutable_buffer& data) {
  if (!atomic || data.size == 0) return read_through(file, view, position, data);
  const std::lock_guard threads(atomic_access_);
  const range_lock lock = lock_access(*this, F_RDLCK, position, data.size);
  file.check(lock.failure(), "lock");
  return read_through(file, view, position, data);
}

int file_state::write(std::uint64_t position, const const_buffer& data) {
  if (data.size == 0) return 0;
  unsynced = true;
  if (!atomic) return write_through(file, view, position, data);
  const std::lock_guard threads(atomic_access_);
  const range_lock lock = lock_access(*this, F_WRLCK, position, data.size);
  return lock.failure() != 0 ? lock.failure() : write_through(file, view, position, data);
}

file_worker& file_state::worker() {
  const std::lock_guard exclusive(worker_creation_);
  return worker_ ? *worker_ : worker_.emplace(engine_of(comm));
}

void file_state::quiesce() {
  const std::lock_guard exclusive(worker_creation_);
  if (worker_) worker_->wait_until_idle();
}

}  // namespace onward::detail
