#include "files/file_access.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <vector>

#include <onward/collectives.hpp>

namespace onward::detail {

namespace {

/// Reads runs that lie close together with one system call, holes included. Writes cannot do the
/// same without locks, as the holes are other ranks' to write.
class sieving_reader {
 public:
  sieving_reader(const open_file& file, std::byte* to) noexcept : file_(file), to_(to) {}

  void add(std::uint64_t offset, std::size_t size) {
    // Reading a hole of this size costs about as much as a system call.
    constexpr std::size_t widest_hole = 4096;
    constexpr std::size_t widest_span = std::size_t{256} << 10U;
    if (!runs_.empty() && (offset < end() || offset - end() > widest_hole ||
                           offset + size - runs_.front().offset > widest_span)) {
      flush();
    }
    if (!at_end_) runs_.push_back({offset, size});
  }

  /// How many bytes came before the end of the file.
  std::size_t finish() {
    if (!runs_.empty()) flush();
    return done_;
  }

 private:
  struct file_run {
    std::uint64_t offset;
    std::size_t size;
  };

  [[nodiscard]] std::uint64_t end() const { return runs_.back().offset + runs_.back().size; }

  void flush() {
    const std::uint64_t begin = runs_.front().offset;
    const std::size_t span = end() - begin;
    std::size_t got = 0;
    if (runs_.size() == 1) {
      got = file_.read(begin, to_ + done_, span);
      done_ += got;
    } else {
      sieve_.resize(std::max(sieve_.size(), span));
      got = file_.read(begin, sieve_.data(), span);
      for (const file_run& run : runs_) {
        const std::size_t at = run.offset - begin;
        if (at >= got) break;
        const std::size_t size = std::min(run.size, got - at);
        std::memcpy(to_ + done_, &sieve_[at], size);
        done_ += size;
      }
    }
    at_end_ = got < span;
    runs_.clear();
  }

  const open_file& file_;
  std::byte* to_;
  std::size_t done_ = 0;
  bool at_end_ = false;
  std::vector<file_run> runs_;
  std::vector<std::byte> sieve_;
};

std::size_t read_packed(const open_file& file, const file_view& view, std::uint64_t position,
                        std::byte* to, std::size_t size) {
  sieving_reader reader(file, to);
  view.for_each_run(position, size,
                    [&](std::uint64_t offset, std::size_t run) { reader.add(offset, run); });
  return reader.finish();
}

int write_packed(const open_file& file, const file_view& view, std::uint64_t position,
                 const std::byte* from, std::size_t size) {
  int failure = 0;
  view.for_each_run(position, size, [&](std::uint64_t offset, std::size_t run) {
    if (failure == 0) failure = file.write(offset, from, run);
    from += run;
  });
  return failure;
}

std::unique_ptr<std::byte[]> stage_for(std::size_t size) {
  return std::make_unique_for_overwrite<std::byte[]>(std::min(size, file_stage_size));
}

}  // namespace

int open_file::open(int flags, unsigned permissions) {
  int opened = -1;
  const int failure =
      errno_of([&] { return opened = ::open(path.c_str(), flags | O_CLOEXEC, permissions); });
  if (failure != 0) return failure;
  fd.reset(opened);
  struct stat facts {};
  return ::fstat(opened, &facts) == 0 && S_ISDIR(facts.st_mode) ? EISDIR : 0;
}

std::size_t open_file::read(std::uint64_t offset, std::byte* to, std::size_t size) const {
  std::size_t done = 0;
  while (done < size) {
    const ssize_t got =
        ::pread(fd.get(), to + done, size - done, static_cast<off_t>(offset + done));
    if (got == 0) break;
    if (got > 0) {
      done += got;
    } else if (errno != EINTR) {
      check(errno, "read");
    }
  }
  return done;
}

int open_file::write(std::uint64_t offset, const std::byte* from, std::size_t size) const noexcept {
  for (std::size_t done = 0; done < size;) {
    const ssize_t put =
        ::pwrite(fd.get(), from + done, size - done, static_cast<off_t>(offset + done));
    if (put == 0) return ENOSPC;
    if (put > 0) {
      done += put;
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

error open_file::error_of(int error_number, const char* operation, int peer) const {
  const std::error_code code(error_number, std::generic_category());
  return {code, operation, peer, "'" + path + "': " + code.message()};
}

void open_file::check_together(const communicator& comm, int error_number, const char* operation,
                               call_site site) const {
  struct {
    std::int32_t error_number;
    std::int32_t rank;
  } worst{error_number, comm.rank()};
  const mutable_buffer buffer{&worst, sizeof worst};
  blocking::allreduce(comm, buffer, buffer, {reduce_op::maximum_location, scalar_type::int32_int32},
                      site);
  check(error_number, operation);
  check(worst.error_number, operation, worst.rank);
}

range_lock::range_lock(const open_file& file, short type, std::uint64_t begin,
                       std::uint64_t end) noexcept
    : fd_(file.fd.get()) {
  range_.l_type = type;
  range_.l_whence = SEEK_SET;
  range_.l_start = static_cast<off_t>(begin);
  range_.l_len = static_cast<off_t>(end - begin);
  failure_ = errno_of([&] { return ::fcntl(fd_, F_OFD_SETLKW, &range_); });
}

range_lock::~range_lock() {
  range_.l_type = F_UNLCK;
  ::fcntl(fd_, F_OFD_SETLK, &range_);
}

void file_view::check_range(std::uint64_t position, std::size_t size) const {
  if (size == 0) return;
  const auto refuse = [](const char* cause) {
    throw error(errc::invalid_argument, "file access", error::no_peer, cause);
  };
  if (pattern.size() == 0) refuse("this rank's view holds no bytes");
  std::int64_t end = 0;
  if (__builtin_add_overflow(position, size, &end) ||
      __builtin_mul_overflow((end - 1) / pattern.size(), pattern.extent(), &end) ||
      __builtin_add_overflow(end, pattern.true_lower_bound() + pattern.true_extent(), &end) ||
      __builtin_add_overflow(end, origin, &end)) {
    refuse("the offset in the file does not fit in 63 bits");
  }
}

std::uint64_t file_view::offset_of(std::uint64_t position) const {
  std::uint64_t found = origin;
  if (pattern.size() == 0) return found;
  check_range(position, 1);
  for_each_run(position, 1, [&](std::uint64_t offset, std::size_t) { found = offset; });
  return found;
}

std::uint64_t file_view::first_position_from(std::uint64_t offset, std::uint64_t low,
                                             std::uint64_t high) const {
  while (low < high) {
    const std::uint64_t middle = low + (high - low) / 2;
    if (offset_of(middle) < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::size_t read_through(const open_file& file, const file_view& view, std::uint64_t position,
                         const mutable_buffer& data) {
  if (data.shape == nullptr) {
    return read_packed(file, view, position, static_cast<std::byte*>(data.data), data.size);
  }
  const auto stage = stage_for(data.size);
  std::size_t done = 0;
  for (bool more = true; more && done < data.size;) {
    const std::size_t wanted = std::min(file_stage_size, data.size - done);
    const std::size_t got = read_packed(file, view, position + done, stage.get(), wanted);
    unpack(data, done, stage.get(), got);
    done += got;
    more = got == wanted;
  }
  return done;
}

int write_through(const open_file& file, const file_view& view, std::uint64_t position,
                  const const_buffer& data) {
  if (data.shape == nullptr) {
    return write_packed(file, view, position, static_cast<const std::byte*>(data.data), data.size);
  }
  const auto stage = stage_for(data.size);
  int failure = 0;
  for (std::size_t done = 0; failure == 0 && done < data.size; done += file_stage_size) {
    const std::size_t size = std::min(file_stage_size, data.size - done);
    pack(data, done, stage.get(), size);
    failure = write_packed(file, view, position + done, stage.get(), size);
  }
  return failure;
}

}  // namespace onward::detail
