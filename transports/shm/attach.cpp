#include "shm/attach.hpp"

#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <string>
#include <utility>

#include "observe/thresholds.hpp"

namespace onward::detail::shm {
namespace {

using process_copier = decltype(::process_vm_readv)*;

constexpr std::size_t ranges_in_a_call = 128;

/// One system call, for the guard and then the data. A write puts the same nonce there again.
attach_result copy_guarded(process_copier copy, const process_identity& other,
                           std::span<const peer_range> ranges,
                           std::span<std::byte> local) noexcept {
  std::uint64_t nonce = other.nonce;
  const iovec here[] = {{&nonce, sizeof nonce}, {local.data(), local.size()}};
  iovec there[1 + ranges_in_a_call];
  there[0] = {reinterpret_cast<void*>(other.guard_address), sizeof nonce};
  std::size_t used = 1;
  for (std::uint64_t end = 0; const peer_range& range : ranges) {
    // The kernel pins the pages of each afresh, so neighbours are joined.
    if (used == 1 || range.address != end)
      there[used++] = {reinterpret_cast<void*>(range.address), 0};
    there[used - 1].iov_len += range.size;
    end = range.address + range.size;
  }
  const ssize_t count = copy(other.pid, here, 2, there, used, 0);
  if (count < static_cast<ssize_t>(sizeof nonce) || nonce != other.nonce) {
    return attach_result::refused;
  }
  return count - sizeof nonce == local.size() ? attach_result::copied : attach_result::bad_page;
}

/// A program has most likely just written the end, and will read the front first.
attach_result copy_from_the_end(process_copier copy, const process_identity& other,
                                std::uint64_t address, std::span<std::byte> local) noexcept {
  attach_result result = attach_result::copied;
  for (std::size_t left = local.size(); left != 0 && result == attach_result::copied;) {
    const std::size_t size = std::min(left, threshold::attach_piece);
    left -= size;
    const peer_range piece{address + left, size};
    result = copy_guarded(copy, other, {&piece, 1}, local.subspan(left, size));
  }
  return result;
}

attach_result copy_ranges(process_copier copy, const process_identity& other,
                          std::span<const peer_range> ranges, std::span<std::byte> local) noexcept {
  attach_result result = attach_result::copied;
  while (!ranges.empty() && result == attach_result::copied) {
    std::size_t count = 1;
    std::size_t size = ranges.front().size;
    while (count != std::min(ranges.size(), ranges_in_a_call) &&
           size + ranges[count].size <= threshold::attach_piece) {
      size += ranges[count++].size;
    }
    result = count == 1 ? copy_from_the_end(copy, other, ranges.front().address, local.first(size))
                        : copy_guarded(copy, other, ranges.first(count), local.first(size));
    ranges = ranges.subspan(count);
    local = local.subspan(size);
  }
  return result;
}

/// An address between 32 and 64 TiB, where Linux puts neither programs nor their mappings.
void* secluded_address(std::uint64_t random) noexcept {
  constexpr std::uint64_t start = std::uint64_t{1} << 45U;
  constexpr std::uint64_t largest_page = std::uint64_t{64} << 10U;
  return reinterpret_cast<void*>(start + random % start / largest_page * largest_page);
}

}  // namespace

lineage own_lineage() {
  lineage found{};
  std::int32_t next = ::getppid();
  for (std::size_t i = 0; i != found.size() && next > 1; ++i) {
    found[i] = std::exchange(next, 0);
    std::ifstream status("/proc/" + std::to_string(found[i]) + "/status");
    for (std::string line; next == 0 && std::getline(status, line);) {
      if (line.starts_with("PPid:")) next = std::stoi(line.substr(line.find(':') + 1));
    }
  }
  return found;
}

std::int32_t common_ancestor(std::span<const lineage> all) noexcept {
  for (const std::int32_t pid : all.front()) {
    const auto has_it = [pid](const lineage& one) { return std::ranges::count(one, pid) != 0; };
    if (std::ranges::all_of(all, has_it)) return pid;
  }
  return 0;
}

attach_offer::attach_offer(std::int32_t ancestor) noexcept {
  struct {
    std::uint64_t place;
    std::uint64_t nonce;
  } random{};
  if (::getrandom(&random, sizeof random, 0) != sizeof random) return;
  guard_ = mapping::anonymous(sizeof random.nonce, secluded_address(random.place));
  // A child that this process forks could come to have its number.
  if (!guard_ || ::madvise(guard_.data(), guard_.size(), MADV_DONTFORK) != 0) return;
  std::memcpy(guard_.data(), &random.nonce, sizeof random.nonce);
  const pid_t tracer = ancestor != 0 ? ancestor : ::getppid();
  if (tracer > 1) ::prctl(PR_SET_PTRACER, tracer, 0, 0, 0);
  identity_ = {::getpid(), reinterpret_cast<std::uintptr_t>(guard_.data()), random.nonce};
}

bool can_attach(const process_identity& other) noexcept {
  return other.pid != 0 && copy_guarded(::process_vm_readv, other, {}, {}) == attach_result::copied;
}

attach_result write_to_process(const process_identity& other, std::uint64_t address,
                               bytes data) noexcept {
  return copy_from_the_end(::process_vm_writev, other, address,
                           {const_cast<std::byte*>(data.data()), data.size()});
}

attach_result read_from_process(const process_identity& other, std::uint64_t address,
                                std::span<std::byte> to) noexcept {
  return copy_from_the_end(::process_vm_readv, other, address, to);
}

attach_result write_to_process(const process_identity& other, std::span<const peer_range> ranges,
                               bytes data) noexcept {
  return copy_ranges(::process_vm_writev, other, ranges,
                     {const_cast<std::byte*>(data.data()), data.size()});
}

attach_result read_from_process(const process_identity& other, std::span<const peer_range> ranges,
                                std::span<std::byte> to) noexcept {
  return copy_ranges(::process_vm_readv, other, ranges, to);
}

}  // namespace onward::detail::shm
