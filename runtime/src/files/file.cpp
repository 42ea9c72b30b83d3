#include <onward/file.hpp>

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>

#include <onward/collectives.hpp>
#include <onward/task.hpp>

#include "collectives/record.hpp"
#include "files/file_state.hpp"

namespace onward {

using detail::errno_of;
using detail::file_state;

namespace {

/// The program may change its directory before the file is removed.
std::string absolute_path(const std::string& path) {
  char directory[PATH_MAX];
  if (path.starts_with('/') || ::getcwd(directory, sizeof directory) == nullptr) return path;
  return std::string(directory) + '/' + path;
}

int flush_file(file_state& target) {
  target.quiesce();
  if (!target.unsynced.exchange(false)) return 0;
  const int failure = errno_of([&] { return ::fdatasync(target.file.fd.get()); });
  return failure == EINVAL ? 0 : failure;  // A device such as /dev/null has nothing to flush.
}

/// Rank 0 makes the call, after every rank's earlier accesses and before any later one.
template <class Call>
void on_first_rank(const file_state& target, const char* operation, call_site site, Call call) {
  blocking::barrier(target.comm, site);
  target.file.check_together(target.comm, target.comm.rank() == 0 ? call() : 0, operation, site);
}

}  // namespace

file::file(const communicator& comm, const std::string& path, int flags, unsigned permissions,
           call_site site)
    : state_(std::make_unique<file_state>()) {
  file_state& s = *state_;
  run(duplicate_for(detail::context_owner::file, comm, s.comm, site));
  s.comm.set_name(path);
  s.file.path = path;
  s.absolute_path = absolute_path(path);
  // One rank creates it: O_EXCL can succeed only once, and many creators load a metadata server.
  constexpr int once = O_CREAT | O_EXCL | O_TRUNC;
  if ((flags & once) != 0) {
    on_first_rank(s, "open", site, [&] { return s.file.open(flags, permissions); });
  }
  s.file.check_together(s.comm, s.file.fd ? 0 : s.file.open(flags & ~once, permissions), "open",
                        site);
  s.shared.emplace(s.comm, s.absolute_path, site);
  detail::end_opening(s.comm);
}

file::~file() = default;

void file::close(bool remove, call_site site) {
  file_state& s = *state_;
  s.quiesce();
  int failure = remove ? 0 : flush_file(s);
  if (::close(s.file.fd.release()) != 0 && failure == 0 && errno != EINTR) failure = errno;
  blocking::barrier(s.comm, site);
  s.shared->remove_file();
  s.file.check_together(s.comm, failure, "close", site);
  if (!remove) return;
  on_first_rank(s, "remove", site,
                [&] { return errno_of([&] { return ::unlink(s.absolute_path.c_str()); }); });
}

const communicator& file::ranks() const noexcept { return state_->comm; }

void file::set_view(std::uint64_t origin, const layout& pattern) {
  if (pattern.size() != 0 && (pattern.true_lower_bound() < 0 || pattern.extent() <= 0)) {
    throw error(errc::invalid_argument, "set_view", error::no_peer,
                "a view's pattern needs a positive extent, and no negative offset");
  }
  state_->quiesce();
  state_->view = {origin, pattern};
}

std::uint64_t file::offset_of(std::uint64_t position) const {
  return state_->view.offset_of(position);
}

std::uint64_t file::end_position() const {
  const detail::file_view& view = state_->view;
  const std::uint64_t end = size();
  if (end <= view.origin || view.pattern.size() == 0) return 0;
  const std::uint64_t patterns = (end - view.origin) / view.pattern.extent() + 1;
  return view.first_position_from(end, 0, patterns * view.pattern.size());
}

std::size_t file::read(std::uint64_t position, const mutable_buffer& data) const {
  state_->view.check_range(position, data.size);
  return state_->read(position, data);
}

void file::write(std::uint64_t position, const const_buffer& data) {
  state_->view.check_range(position, data.size);
  state_->file.check(state_->write(position, data), "write");
}

file_transfer file::async_read(std::uint64_t position, const mutable_buffer& data,
                               call_site site) const {
  return {*state_, false, position, data, site};
}

file_transfer file::async_write(std::uint64_t position, const const_buffer& data, call_site site) {
  return {*state_, true, position, {const_cast<void*>(data.data), data.size, data.shape}, site};
}

void file::write_together(std::uint64_t position, const const_buffer& data, call_site site) {
  file_state& s = *state_;
  s.view.check_range(position, data.size);
  s.unsynced = true;
  const int failure = s.atomic || s.comm.size() == 1
                          ? s.write(position, data)
                          : write_through_together(s.comm, s.file, s.view, position, data, site);
  s.file.check_together(s.comm, failure, "write", site);
}

void file::set_atomic(bool atomic) noexcept { state_->atomic = atomic; }
bool file::atomic() const noexcept { return state_->atomic; }

std::uint64_t file::claim(std::size_t size) { return state_->shared->claim(size); }

std::uint64_t file::claim_in_order(std::size_t size, call_site site) {
  return state_->shared->claim_in_order(size, site);
}

void file::seek_shared(std::uint64_t position, call_site site) {
  state_->shared->seek(position, site);
}

std::uint64_t file::size() const {
  struct stat facts {};
  state_->file.check(errno_of([&] { return ::fstat(state_->file.fd.get(), &facts); }), "size");
  return facts.st_size;
}

void file::resize(std::uint64_t size, call_site site) {
  on_first_rank(*state_, "resize", site, [&] {
    state_->unsynced = true;
    return errno_of([&] { return ::ftruncate(state_->file.fd.get(), static_cast<off_t>(size)); });
  });
}

void file::reserve(std::uint64_t size, call_site site) {
  on_first_rank(*state_, "reserve", site, [&] {
    state_->unsynced = true;
    return size == 0 ? 0 : ::posix_fallocate(state_->file.fd.get(), 0, static_cast<off_t>(size));
  });
}

void file::sync(call_site site) {
  state_->file.check_together(state_->comm, flush_file(*state_), "sync", site);
}

}  // namespace onward
