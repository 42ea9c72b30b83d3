#pragma once

// One rank's reads and writes through a view.

#include <fcntl.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <string>

#include <onward/communicator.hpp>
#include <onward/layout.hpp>

#include "support/unique_fd.hpp"

namespace onward::detail {

/// Repeats a system call that a signal interrupted. Returns 0, or the errno of its failure.
template <class Call>
int errno_of(Call call) {
  while (call() < 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

/// An open file, with the name that its errors give.
struct open_file {
  unique_fd fd;
  std::string path;

  /// Returns 0, or the errno of the failure.
  [[nodiscard]] int open(int flags, unsigned permissions);
  /// Returns less than `size` only at the end of the file.
  std::size_t read(std::uint64_t offset, std::byte* to, std::size_t size) const;
  /// Returns 0, or the errno of the failure.
  [[nodiscard]] int write(std::uint64_t offset, const std::byte* from,
                          std::size_t size) const noexcept;

  /// `peer` is the rank that it happened to, if another.
  [[nodiscard]] error error_of(int error_number, const char* operation,
                               int peer = error::no_peer) const;
  void check(int error_number, const char* operation, int peer = error::no_peer) const {
    if (error_number != 0) throw error_of(error_number, operation, peer);
  }
  /// Collective: throws on every rank unless `error_number` is 0 on every rank.
  void check_together(const communicator& comm, int error_number, const char* operation,
                      call_site site) const;
};

/// Keeps other ranks, but not this one's threads, out of a range of a file. A holder waits only
/// for the file system, so taking it needs no progress from anyone.
class range_lock {
 public:
  range_lock(const open_file& file, short type, std::uint64_t begin, std::uint64_t end) noexcept;
  ~range_lock();
  range_lock(const range_lock&) = delete;
  range_lock& operator=(const range_lock&) = delete;

  /// 0, or the errno with which it was refused.
  [[nodiscard]] int failure() const noexcept { return failure_; }

 private:
  int fd_;
  int failure_;
  struct flock range_ {};
};

struct file_view {
  std::uint64_t origin = 0;
  layout pattern = layout::bytes(1);

  /// Throws unless positions [position, position + size) all have offsets that a file can have.
  void check_range(std::uint64_t position, std::size_t size) const;
  [[nodiscard]] std::uint64_t offset_of(std::uint64_t position) const;
  /// The first position in [low, high) that lies at `offset` or beyond, or else `high`. Offsets
  /// must rise with positions there.
  [[nodiscard]] std::uint64_t first_position_from(std::uint64_t offset, std::uint64_t low,
                                                  std::uint64_t high) const;

  /// Calls visit(offset, size) for the runs of the file that hold those positions.
  template <class Visitor>
  void for_each_run(std::uint64_t position, std::size_t size, Visitor visit) const {
    pattern.for_each_run(position, size,
                         [&](layout::run run) { visit(origin + run.offset, run.size); });
  }
};

/// How much is staged in memory at a time.
inline constexpr std::size_t file_stage_size = std::size_t{4} << 20U;

std::size_t read_through(const open_file& file, const file_view& view, std::uint64_t position,
                         const mutable_buffer& data);
/// Returns 0, or the errno of the failure.
[[nodiscard]] int write_through(const open_file& file, const file_view& view,
                                std::uint64_t position, const const_buffer& data);

/// The collective form of write_through(). A failure may be that of another rank's data.
[[nodiscard]] int write_through_together(const communicator& comm, const open_file& file,
                                         const file_view& view, std::uint64_t position,
                                         const const_buffer& data, call_site site);

}  // namespace onward::detail
