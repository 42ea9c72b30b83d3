#include "check/buffers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <functional>
#include <string_view>
#include <utility>

#include "support/hash.hpp"

namespace onward::detail::check {
namespace {

/// Whether an allocator may have given it a mapping of its own.
bool is_large(std::span<const range> memory) noexcept {
  constexpr std::uint64_t least = 1U << 16U;
  return memory.back().end - memory.front().begin >= least;
}

bool is_mapped(std::uint64_t address) noexcept {
  unsigned char resident = 0;
  return ::mincore(reinterpret_cast<void*>(address - address % ::getpagesize()), 1, &resident) ==
             0 ||
         errno != ENOMEM;
}

}  // namespace

std::uint64_t fingerprint(std::span<const range> memory) noexcept {
  std::uint64_t hash = 0;
  if (!memory.empty() && is_large(memory) && !is_mapped(memory.back().end - 1)) return hash;
  for (const auto& [begin, end] : memory) {
    hash = mix(hash, std::hash<std::string_view>()(
                         {reinterpret_cast<const char*>(begin), std::size_t{end - begin}}));
  }
  return hash;
}

// Programs post receives for more than their memory holds, so this stays within the first page.
landing::landing(std::span<const range> memory) noexcept : large_(is_large(memory)) {
  const auto [begin, end] = memory.front();
  front_ = reinterpret_cast<const unsigned char*>(begin);
  size_ = std::min<std::size_t>({most, end - begin, 4096 - begin % 4096});
  std::memcpy(seen_.data(), front_, size_);
}

// The transfer may be writing meanwhile. Each byte then has its old value or its new one.
void landing::observe() noexcept {
  disturbed_ = disturbed_ || (large_ && !is_mapped(reinterpret_cast<std::uintptr_t>(front_)));
  if (disturbed_) return;
  if (std::memcmp(seen_.data(), front_, size_) == 0) return;
  for (std::size_t i = 0; i != size_; ++i) {
    const unsigned char now = __atomic_load_n(front_ + i, __ATOMIC_RELAXED);
    if (std::exchange(seen_[i], now) == now) continue;
    disturbed_ = disturbed_ || changed_[i];
    changed_[i] = true;
  }
}

}  // namespace onward::detail::check
