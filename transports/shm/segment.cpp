#include "shm/segment.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cassert>
#include <cerrno>

#include "support/notes.hpp"

namespace onward::detail::shm {
namespace {

std::uint64_t whole_pages(std::uint64_t size) noexcept {
  static const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  return (size + page - 1) / page * page;
}

std::uint64_t squared(int ranks) noexcept {
  return static_cast<std::uint64_t>(ranks) * static_cast<std::uint64_t>(ranks);
}

}  // namespace

std::uint64_t segment::mailbox_offset(int ranks, int reader) noexcept {
  return whole_pages(sizeof(header) + static_cast<std::uint64_t>(ranks) * sizeof(rank_record)) +
         static_cast<std::uint64_t>(reader) * whole_pages(mailbox::footprint(ranks));
}

std::uint64_t segment::ring_offset(int ranks, std::uint64_t index) noexcept {
  return front_size(ranks) + index * whole_pages(ring_view::footprint(data_size_for(ranks)));
}

std::uint64_t segment::pair_offset(int ranks, int lower, int higher) noexcept {
  const std::uint64_t index = (squared(higher) - higher) / 2 + lower;
  return ring_offset(ranks, squared(ranks)) +
         index * whole_pages(pair_memory::footprint(data_size_for(ranks)));
}

unique_fd segment::create(int ranks, const host_facts& facts) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const std::uint64_t size = std::min<std::uint64_t>(limit.rlim_cur, std::uint64_t{1} << 60U);
  const std::uint64_t least = bitmap_offset(ranks) + whole_pages(1);
  if (size < least) {
    errno = EFBIG;
    throw_system_failure("shared memory needs a file of " + std::to_string(least / 1024) + " KiB");
  }
  unique_fd file(::memfd_create("onward", MFD_CLOEXEC));
  if (!file || ::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::pwrite(file.get(), &facts, sizeof facts, offsetof(header, facts)) != sizeof facts) {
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
  records_ = reinterpret_cast<rank_record*>(header_ + 1);
  lay_out_blocks();
}

/// A unit is a page if the file is small. In a file of no limit it is far more than most blocks
/// need, which wastes only offsets.
void segment::lay_out_blocks() {
  constexpr std::uint64_t most_units = std::uint64_t{1} << 22U;
  struct stat status {};
  if (::fstat(file_.get(), &status) != 0) throw_system_failure("cannot map shared memory");
  const std::uint64_t room = status.st_size - bitmap_offset(ranks_);
  unit_size_ = whole_pages((room + most_units - 1) / most_units);
  const std::uint64_t bitmap_size =
      whole_pages(block_allocator::words_for(room / unit_size_) * sizeof(block_allocator::word));
  bitmap_ = map(bitmap_offset(ranks_), bitmap_size);
  if (!bitmap_) throw_system_failure("cannot map shared memory");
  blocks_begin_ = bitmap_offset(ranks_) + bitmap_size;
  blocks_ = {reinterpret_cast<block_allocator::word*>(bitmap_.data()),
             (room - bitmap_size) / unit_size_};
}

std::size_t segment::units_for(std::size_t size) const noexcept {
  return size == 0 ? 1 : (size - 1) / unit_size_ + 1;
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
  const std::optional<std::size_t> first = blocks_.take(units_for(size));
  return first ? std::optional(blocks_begin_ + *first * unit_size_) : std::nullopt;
}

mapping segment::map(std::uint64_t block, std::size_t size) const noexcept {
  return mapping::shared(file_.get(), block, size);
}

void segment::release(std::uint64_t block, std::size_t size) noexcept {
  assert(block >= blocks_begin_ && (block - blocks_begin_) % unit_size_ == 0);
  const std::size_t count = units_for(size);
  // Only the hole makes the units zeros again, so without it they stay taken.
  if (::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  static_cast<off_t>(block), static_cast<off_t>(count * unit_size_)) == 0) {
    blocks_.give_back((block - blocks_begin_) / unit_size_, count);
  }
}

}  // namespace onward::detail::shm
