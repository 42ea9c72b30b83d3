#include "check/buffers.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <string_view>

#include "support/hash.hpp"

namespace onward::detail::check {

std::uint64_t fingerprint(std::span<const range> memory) noexcept {
  std::uint64_t hash = 0;
  for (const auto& [begin, end] : memory) {
    hash = mix(hash, std::hash<std::string_view>()(
                         {reinterpret_cast<const char*>(begin), std::size_t{end - begin}}));
  }
  return hash;
}

// Programs post receives for more than their memory holds, so this stays within the first page.
landing::landing(range first) noexcept
    : front_(reinterpret_cast<const unsigned char*>(first.begin)),
      size_(std::min<std::size_t>({most, first.end - first.begin, 4096 - first.begin % 4096})) {
  std::memcpy(seen_.data(), front_, size_);
}

// The transfer may be writing meanwhile. Each byte then has its old value or its new one.
void landing::observe() noexcept {
  if (std::memcmp(seen_.data(), front_, size_) == 0) return;
  for (std::size_t i = 0; i != size_; ++i) {
    const unsigned char now = __atomic_load_n(front_ + i, __ATOMIC_RELAXED);
    if (std::exchange(seen_[i], now) == now) continue;
    disturbed_ = disturbed_ || changed_[i];
    changed_[i] = true;
  }
}

}  // namespace onward::detail::check
