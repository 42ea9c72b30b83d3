#include "shm/segment.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cerrno>

#include "support/notes.hpp"

namespace onward::detail::shm {
namespace {

std::uint64_t whole_pages(std::uint64_t size) noexcept {
  static const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return (size + page - 1) / page * page;
}

std::uint64_t pairs(int ranks) noexcept {
  return static_cast<std::uint64_t>(ranks) * static_cast<std::uint64_t>(ranks);
}

}  // namespace

/// Rings shrink as ranks multiply, since every pair may come to use one.
std::uint32_t segment::data_size_for(int ranks) noexcept {
  const std::uint32_t kibibytes = ranks <= 16 ? 256 : ranks <= 64 ? 64 : 32;
  return kibibytes * 1024;
}

std::uint64_t segment::front_size(int ranks) noexcept {
  return whole_pages(sizeof(header) + static_cast<std::uint64_t>(ranks) * sizeof(rank_board) +
                     pairs(ranks) * sizeof(std::uint32_t));
}

std::uint64_t segment::ring_offset(int ranks, std::uint64_t index) noexcept {
  return front_size(ranks) + index * whole_pages(ring_view::footprint(data_size_for(ranks)));
}

std::uint64_t segment::pair_offset(int ranks, int lower, int higher) noexcept {
  const std::uint64_t index = (pairs(higher) - higher) / 2 + lower;
  return ring_offset(ranks, pairs(ranks)) +
         index * whole_pages(pair_memory::footprint(data_size_for(ranks)));
}

unique_fd segment::create(int ranks, bool senders_fence) {
  // Offsets are so plentiful that no block ever needs the place of an earlier one.
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const std::uint64_t size = std::min<std::uint64_t>(limit.rlim_cur, std::uint64_t{1} << 60U);
  const std::uint64_t blocks_begin = pair_offset(ranks, 0, ranks);
  if (size < blocks_begin) {
    errno = EFBIG;
    throw_system_failure("shared memory needs a file of " + std::to_string(blocks_begin / 1024) +
                         " KiB");
  }
  unique_fd file(::memfd_create("onward", MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    throw_system_failure("cannot create shared memory");
  }
  const header first{blocks_begin, size, senders_fence};
  if (::pwrite(file.get(), &first, sizeof first, 0) != sizeof first) {
    throw_system_failure("cannot create shared memory");
  }
  return file;
}

segment::segment(unique_fd file, int ranks)
    : file_(std::move(file)),
      ranks_(ranks),
      front_(mapping::shared(file_.get(), 0, front_size(ranks))) {
  if (!front_) throw_system_failure("cannot map shared memory");
  header_ = reinterpret_cast<header*>(front_.data());
  boards_ = reinterpret_cast<rank_board*>(header_ + 1);
  writer_lists_ = reinterpret_cast<std::atomic<std::uint32_t>*>(boards_ + ranks);
}

mapping segment::map_ring(int writer, int reader) const noexcept {
  const std::uint64_t index = static_cast<std::uint64_t>(reader) * ranks_ + writer;
  return map(ring_offset(ranks_, index), ring_view::footprint(ring_data_size()));
}

mapping segment::map_pair(int one, int other) const noexcept {
  return map(pair_offset(ranks_, std::min(one, other), std::max(one, other)),
             pair_memory::footprint(ring_data_size()));
}

std::optional<std::uint64_t> segment::allocate(std::size_t size) noexcept {
  // The file reserves nothing, so refuse here what could only end with the kernel killing a rank.
  struct sysinfo host {};
  if (::sysinfo(&host) == 0 && size / host.mem_unit > host.totalram + host.totalswap) return {};
  const std::uint64_t length = whole_pages(std::max<std::size_t>(size, 1));
  const std::uint64_t block = header_->blocks_end.fetch_add(length, std::memory_order_relaxed);
  return block + length <= header_->file_size ? std::optional(block) : std::nullopt;
}

mapping segment::map(std::uint64_t block, std::size_t size) const noexcept {
  return mapping::shared(file_.get(), block, size);
}

void segment::release(std::uint64_t block, std::size_t size) const noexcept {
  ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(block),
              static_cast<off_t>(whole_pages(size)));
}

}  // namespace onward::detail::shm
